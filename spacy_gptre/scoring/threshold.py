"""Choose a threshold on development data."""

from collections.abc import Collection, Iterable

from ..annotation import Annotation
from ..relations import Relation
from .matching import Verdicts, judge_relations
from .scorers import summarise

# Coarse, because a development set is small. Of equally good ones the most central wins.
_THRESHOLDS = [step / 20 for step in sorted(range(1, 20), key=lambda step: abs(step - 10))]
LOWEST_THRESHOLD = min(_THRESHOLDS)


def best_threshold(
    predicted: Iterable[list[Relation]], gold: Iterable[Annotation], symmetric: Collection[str]
) -> float:
    """Maximise micro F1 by boundaries: a threshold has no say in entity types."""
    verdicts = Verdicts()
    for relations, annotation in zip(predicted, gold, strict=True):
        verdicts.extend(judge_relations(relations, annotation, symmetric, strict=False))
    return max(_THRESHOLDS, key=lambda threshold: summarise(verdicts, threshold)["micro_f"])
