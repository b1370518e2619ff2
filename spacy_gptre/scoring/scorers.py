"""The components' scorers: entities, strict relations and relations by boundaries only."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from statistics import fmean
from typing import Any

from spacy.scorer import PRFScore
from spacy.training import Example
from spacy.util import registry

from ..annotation import Annotation
from ..relations import SPANS_KEY, Relation, get_relations
from .matching import NO_TYPE, Verdicts, judge_entities, judge_relations
from .outcomes import class_macro_f, compare, semeval_macro_f

_Case = tuple[Example, Annotation, list[Relation]]


@registry.scorers("spacy_gptre.joint_scorer.v1")
def make_joint_scorer() -> Callable[..., dict[str, Any]]:
    return score_joint


@registry.scorers("spacy_gptre.relcls_scorer.v1")
def make_classifier_scorer() -> Callable[..., dict[str, Any]]:
    return score_classifier


@registry.scorers("spacy_gptre.fewshot_scorer.v1")
def make_fewshot_scorer() -> Callable[..., dict[str, Any]]:
    return partial(score_classifier, prefix="fewshot")


def score_joint(
    examples: Iterable[Example],
    *,
    source: str | None = None,
    spans_key: str = SPANS_KEY,
    symmetric: Collection[str] = (),
) -> dict[str, Any]:
    """Score the relations that the pipe `source` wrote, or with None all of them."""
    cases = list(_cases(examples, source, spans_key))
    entities = Verdicts()
    for example, gold, _ in cases:
        entities.extend(judge_entities(example.predicted.spans.get(spans_key, ()), gold))
    if set(entities.gold) == {NO_TYPE}:  # the model's own types would each add a score of zero
        entities.predicted = [(NO_TYPE, score, right) for _, score, right in entities.predicted]
    scores = prefixed("entity", summarise(entities)) | _relation_scores(cases, symmetric)
    return prefixed("joint", scores)


def score_classifier(
    examples: Iterable[Example],
    *,
    source: str | None = None,
    spans_key: str = SPANS_KEY,
    symmetric: Collection[str] = (),
    prefix: str = "relcls",
) -> dict[str, Any]:
    """Beside the relation scores, give those of benchmarks that want one answer for each pair."""
    cases = list(_cases(examples, source, spans_key))
    answers = [
        (outcome.gold, outcome.predicted)
        for _, gold, relations in cases
        for outcome in compare(relations, gold, symmetric, best_only=True)
    ]
    scores = _relation_scores(cases, symmetric) | {
        "pair_accuracy": fmean([gold == predicted for gold, predicted in answers] or [0]),
        "pair_macro_f": class_macro_f(answers),
        "semeval_f": semeval_macro_f(answers),
    }
    return prefixed(prefix, scores)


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


def _cases(examples: Iterable[Example], source: str | None, spans_key: str) -> Iterator[_Case]:
    for example in examples:
        found = get_relations(example.predicted, source)
        yield example, Annotation.from_doc(example.reference, spans_key), found


def _relation_scores(cases: list[_Case], symmetric: Collection[str]) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    for kind in ("strict", "boundary"):
        verdicts = Verdicts()
        for _, gold, relations in cases:
            verdicts.extend(judge_relations(relations, gold, symmetric, strict=kind == "strict"))
        scores |= prefixed(kind, summarise(verdicts))
    return scores


def prefixed(prefix: str, scores: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in scores.items()}


# A weight of 0 gives a column in the training log, and None leaves it out.
JOINT_WEIGHTS = dict.fromkeys(score_joint([])) | {
    "joint_entity_micro_f": 0.0,
    "joint_strict_micro_f": 1.0,
    "joint_boundary_micro_f": 0.0,
}
CLASSIFIER_WEIGHTS = dict.fromkeys(score_classifier([])) | {
    "relcls_strict_micro_p": 0.0,
    "relcls_strict_micro_r": 0.0,
    "relcls_strict_micro_f": 1.0,
}
EPISODE_SCORE = "fewshot_episode_accuracy"
FEWSHOT_WEIGHTS = dict.fromkeys(score_classifier([], prefix="fewshot")) | {
    "fewshot_strict_micro_f": 1.0,
    EPISODE_SCORE: 0.0,
}
