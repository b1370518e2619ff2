"""Score a pipeline on examples, and analyse each of its relation components."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.scorer import Scorer
from spacy.training import Example

from ..annotation import Annotation
from ..corpora.examples import make_corpus, read_references
from ..corpora.labels import read_label_names
from ..relations import get_relations
from ..scoring.analysis import Analysis, Mistake
from ..scoring.episodes import Protocol
from ..scoring.seen import SeenEntities
from .documents import DocumentClassifier
from .fewshot import FewShotClassifier
from .learning import RelationPipe
from .loading import relation_pipes, run_components

_LOWEST_CANDIDATE = 0.001  # low enough for top-k scores, without listing every label of every pair
_DOCS_FOR_BIAS = 25


@dataclass(frozen=True)
class ComponentResult:
    name: str
    thresholds: dict[str, float]
    scores: dict[str, Any]
    analysis: dict[str, Any]
    mistakes: list[Mistake]


def evaluate_pipeline(
    nlp: Language, examples: Sequence[Example], train: Path | None = None
) -> tuple[dict[str, Any], list[ComponentResult]]:
    """Return the scores of all components, as `nlp.evaluate` does, and a closer look at ours.

    One pass gives both the predictions and the candidates under the threshold.
    """
    seen = _read_seen(nlp, train) if train else None
    references = [example.reference for example in examples]
    docs = [example.predicted for example in examples]
    results = []
    for name, pipe in nlp.pipeline:
        if not isinstance(pipe, RelationPipe):
            docs = run_components(nlp, [name], docs)
            continue
        thresholds = pipe.thresholds(pipe.threshold)
        top_k = not isinstance(pipe, DocumentClassifier)
        lowest = _LOWEST_CANDIDATE if top_k else Analysis.LOWEST_THRESHOLD
        findings = pipe.find(docs, min([lowest, *thresholds.values()]))
        kept = [found.above(thresholds) for found in findings]
        pipe.set_annotations(docs, kept)
        analysis = Analysis(pipe.bundle.scheme.symmetric, seen, top_k=top_k)
        for reference, doc, found in zip(references, docs, findings, strict=True):
            predicted = get_relations(doc, name)
            candidates = found.relations(top_k=pipe.top_k, source=name)
            analysis.add(reference, pipe.annotation(reference), predicted, candidates)
        scores = pipe.score(list(map(Example, docs, references, strict=True)), seen=seen)
        figures = analysis.to_json()
        if isinstance(pipe, DocumentClassifier):
            figures["structure_bias"] = pipe.mean_bias(docs[:_DOCS_FOR_BIAS])
        results.append(ComponentResult(name, thresholds, scores, figures, analysis.mistakes))
    return Scorer(nlp, seen=seen).score(list(map(Example, docs, references, strict=True))), results


def _read_seen(nlp: Language, train: Path) -> SeenEntities:
    grouping = (pipe for pipe in relation_pipes(nlp) if isinstance(pipe, DocumentClassifier))
    annotate = next((pipe.annotation for pipe in grouping), Annotation.from_doc)
    return SeenEntities(annotate(example.reference) for example in make_corpus(train, True)(nlp))


def evaluate_episodes(
    pipe: FewShotClassifier,
    protocols: Sequence[Protocol],
    data: Path,
    train: Path | None,
    label_names: Path | None,
) -> list[dict[str, Any]]:
    names = read_label_names(label_names) if label_names else {}
    nlp = pipe.embedder.nlp
    episodes = pipe.episodes(
        read_references(data, nlp), read_references(train, nlp) if train else (), names
    )
    return list(map(episodes.score, protocols))
