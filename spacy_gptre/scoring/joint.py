"""The scores of `gpt_joint_re`: entities, strict relations and relations by boundaries only."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from statistics import fmean
from typing import Any

from spacy.scorer import PRFScore
from spacy.training import Example
from spacy.util import registry

from ..annotation import Annotation
from ..relations import SPANS_KEY, get_relations
from .matching import Verdicts, judge_entities, judge_relations

KINDS = ("entity", "strict", "boundary")
# A weight of 0 gives a column in the training log, and None leaves it out.
SCORE_WEIGHTS: dict[str, float | None] = {
    f"joint_{kind}_{name}": None
    for kind in KINDS
    for name in ("micro_p", "micro_r", "micro_f", "macro_p", "macro_r", "macro_f", "per_label")
} | {"joint_entity_micro_f": 0.0, "joint_strict_micro_f": 1.0, "joint_boundary_micro_f": 0.0}


@registry.scorers("spacy_gptre.joint_scorer.v1")
def make_joint_scorer() -> Callable[..., dict[str, Any]]:
    return score_joint


def score_joint(
    examples: Iterable[Example],
    *,
    source: str | None = None,
    spans_key: str = SPANS_KEY,
    symmetric: Collection[str] = (),
) -> dict[str, Any]:
    """Score the relations that the pipe `source` wrote, or with None all of them."""
    verdicts = {kind: Verdicts() for kind in KINDS}
    for example in examples:
        gold = Annotation.from_doc(example.reference, spans_key)
        doc = example.predicted
        relations = [each for each in get_relations(doc) if source in (None, each.source)]
        verdicts["entity"].extend(judge_entities(doc.spans.get(spans_key, ()), gold))
        verdicts["strict"].extend(judge_relations(relations, gold, symmetric, strict=True))
        verdicts["boundary"].extend(judge_relations(relations, gold, symmetric, strict=False))
    return {
        f"joint_{kind}_{name}": value
        for kind in KINDS
        for name, value in summarise(verdicts[kind]).items()
    }


def summarise(verdicts: Verdicts, threshold: float = 0.0) -> dict[str, Any]:
    """Macro scores average over the labels that are in the gold data or were predicted."""
    counts: dict[str, PRFScore] = defaultdict(PRFScore)
    for label in verdicts.gold:
        counts[label].fn += 1
    for label, score, right in verdicts.predicted:
        if score >= threshold:
            counts[label] += PRFScore(tp=1, fn=-1) if right else PRFScore(fp=1)
    per_label = {
        label: {**counts[label].to_dict(), "support": counts[label].tp + counts[label].fn}
        for label in sorted(counts)
    }
    summary: dict[str, Any] = {"per_label": per_label}
    for name, micro in sum(counts.values(), PRFScore()).to_dict().items():
        summary[f"micro_{name}"] = micro
        # Never None: spaCy would drop the score's weight for the rest of the run.
        summary[f"macro_{name}"] = fmean([each[name] for each in per_label.values()] or [0.0])
    return summary
