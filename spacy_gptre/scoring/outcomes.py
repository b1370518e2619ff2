"""Set what was predicted for each pair of spans against what is annotated for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from spacy.scorer import PRFScore

from ..annotation import Annotation
from ..relations import Relation


class Class(NamedTuple):
    label: str
    forward: bool  # whether the head comes first in the text


@dataclass(frozen=True)
class Outcome:
    """One decision on a pair. None on either side means no relation."""

    pair: tuple[tuple[int, int], ...]  # both spans' character offsets, in text order
    gold: Class | None
    predicted: Class | None
    score: float | None

    @property
    def is_right(self) -> bool:
        return self.gold == self.predicted


def compare(
    relations: Iterable[Relation],
    gold: Annotation,
    symmetric: Collection[str],
    *,
    best_only: bool = False,
) -> list[Outcome]:
    """Cover each gold relation, each pair marked unrelated, and each prediction that is judged.

    best_only: a pair gives as many answers as it has gold relations, and at least one.
    """

    def classify(relation: Relation) -> tuple[tuple, Class]:
        head, tail = gold.place(relation.head), gold.place(relation.tail)
        forward = head < tail or relation.label in symmetric
        return tuple(sorted((head, tail))), Class(relation.label, forward)

    unrelated = {(gold.place(head), gold.place(tail)) for head, tail in gold.unrelated}
    expected: dict[tuple, set[Class]] = {tuple(sorted(pair)): set() for pair in unrelated}
    for pair, name in map(classify, gold.relations):
        expected.setdefault(pair, set()).add(name)
    found: dict[tuple, dict[Class, float]] = defaultdict(dict)
    for relation in sorted(relations, key=lambda relation: -relation.score):
        pair, name = classify(relation)
        denied = (gold.place(relation.head), gold.place(relation.tail)) in unrelated
        if not gold.pairs_partial or denied or expected.get(pair):
            found[pair].setdefault(name, relation.score)

    outcomes = []
    for pair in sorted({*expected, *found}):
        right, scores = expected.get(pair, set()), found[pair]
        answers = list(scores)[: max(1, len(right)) if best_only else None]
        matches: list[tuple] = [(name, name) for name in answers if name in right]
        matches += zip_longest(
            sorted(right.difference(answers)), (name for name in answers if name not in right)
        )
        outcomes += [
            Outcome((pair[0][:2], pair[1][:2]), name, answer, scores.get(answer))
            for name, answer in matches or [(None, None)]
        ]
    return outcomes


def semeval_macro_f(answers: Sequence[tuple[Class | None, Class | None]]) -> float:
    """The official score of SemEval-2010 Task 8, from each pair's gold and predicted class.

    It averages over the gold data's labels. Both directions of a label count together, and an
    answer in the wrong direction is wrong.
    """
    counts: dict[str, PRFScore] = {gold.label: PRFScore() for gold, _ in answers if gold}
    for gold, predicted in answers:
        if gold:
            counts[gold.label] += PRFScore(tp=1) if gold == predicted else PRFScore(fn=1)
        if predicted and predicted != gold and predicted.label in counts:
            counts[predicted.label].fp += 1
    return fmean([each.fscore for each in counts.values()] or [0.0])


def class_macro_f(answers: Sequence[tuple[Class | None, Class | None]]) -> float:
    """Average F1 with each direction of a label, and no relation, as a class of its own."""
    counts: dict[Class | None, PRFScore] = defaultdict(PRFScore)
    for gold, predicted in answers:
        if gold == predicted:
            counts[gold].tp += 1
        else:
            counts[gold].fn += 1
            counts[predicted].fp += 1
    return fmean([each.fscore for each in counts.values()] or [0.0])
