"""Look closely at one component's predictions: by threshold, length and novelty, and each error."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from spacy.tokens import Doc, Span

from ..annotation import Annotation
from ..relations import Relation
from ..sentences import sentence_ranges
from .matching import Verdicts, judge_relations
from .outcomes import Outcome, compare
from .ranking import Ranks, rank_gold, top_k_accuracy
from .scorers import summarise
from .seen import SeenEntities

_THRESHOLDS = [step / 20 for step in range(1, 20)]
_CONTEXT = 200  # characters shown around a pair, at most
_CUT = "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True)
class Mistake:
    document: int  # counted from 1
    text: str
    outcome: Outcome  # its offsets count from the start of `text`


class Analysis:
    """Relations are judged by their spans, label and direction, without entity types."""

    LOWEST_THRESHOLD = _THRESHOLDS[0]

    def __init__(
        self, symmetric: Collection[str], seen: SeenEntities | None = None, *, top_k: bool = True
    ) -> None:
        """top_k: whether to rank the candidates within each sentence."""
        self._top_k = top_k
        self.mistakes: list[Mistake] = []
        self._symmetric = symmetric
        self._seen = seen
        self._n_documents = 0
        self._candidates, self._unseen = Verdicts(), Verdicts()
        self._ranks: list[Ranks] = []
        self._unseen_ranks: list[Ranks] = []
        self._confusion: Counter[tuple[str | None, str | None, bool]] = Counter()
        self._by_length: dict[tuple[int, int], list[bool]] = defaultdict(list)

    def add(
        self,
        reference: Doc,
        gold: Annotation,
        predicted: list[Relation],
        candidates: list[Relation],
    ) -> None:
        """`candidates` are the predictions together with those under the threshold."""
        self._n_documents += 1
        symmetric = self._symmetric
        predicted, candidates = gold.align(predicted), gold.align(candidates)
        self._candidates.extend(judge_relations(candidates, gold, symmetric, strict=False))
        if self._top_k:
            ranks = list(rank_gold(candidates, gold.relations, reference, symmetric))
            self._ranks += ranks
            if seen := self._seen:
                pairs = zip(ranks, gold.relations, strict=True)
                self._unseen_ranks += [each for each, relation in pairs if seen.are_new(relation)]
        if self._seen:
            self._add_unseen(self._seen, gold, predicted)
        self._confusion.update((label, None, False) for label in gold.unplaced)
        sentences = [reference[start:end] for start, end in sentence_ranges(reference)]
        starts = [sentence.start_char for sentence in sentences]
        text = reference.text
        for outcome in compare(predicted, gold, symmetric):
            start, end = outcome.pair[0][0], max(end for _, end in outcome.pair)
            first, last = (sentences[bisect_right(starts, each) - 1] for each in (start, end - 1))
            length = last.end - first.start
            self._by_length[_length_group(length)].append(outcome.is_right)
            labels = [each and each.label for each in (outcome.gold, outcome.predicted)]
            is_reversed = labels[0] == labels[1] and not outcome.is_right
            self._confusion[labels[0], labels[1], is_reversed] += 1
            if not outcome.is_right:
                shown, pair = _excerpt(text, outcome.pair, first.start_char, last.end_char)
                self.mistakes.append(Mistake(self._n_documents, shown, replace(outcome, pair=pair)))

    def to_json(self) -> dict[str, Any]:
        curve = {threshold: summarise(self._candidates, threshold) for threshold in _THRESHOLDS}
        result = {
            **self._ranked(self._ranks),
            "by_threshold": [
                {"threshold": threshold, **{name: scores[f"micro_{name}"] for name in "prf"}}
                for threshold, scores in curve.items()
            ],
            "by_length": [
                {
                    "tokens": list(tokens),
                    "accuracy": fmean(right),
                    "count": len(right),
                }
                for tokens, right in sorted(self._by_length.items())
            ],
            "confusion": [
                {"gold": gold, "predicted": predicted, "reversed": is_reversed, "count": count}
                for (gold, predicted, is_reversed), count in self._confusion.most_common()
            ],
        }
        if not self._seen:
            return result
        return result | {"unseen": summarise(self._unseen) | self._ranked(self._unseen_ranks)}

    def _ranked(self, ranks: list[Ranks]) -> dict[str, Any]:
        return {"top_k": top_k_accuracy(ranks)} if self._top_k else {}

    def _add_unseen(self, seen: SeenEntities, gold: Annotation, predicted: list[Relation]) -> None:
        def in_gold(span: Span) -> Span:
            """A predicted span lacks the knowledge-base id that its gold twin may have."""
            return gold.mentions.get((span.start_char, span.end_char), span)

        novel = [
            relation
            for relation in predicted
            if seen.are_new(
                replace(relation, head=in_gold(relation.head), tail=in_gold(relation.tail))
            )
        ]
        relations = list(filter(seen.are_new, gold.relations))
        self._unseen.extend(
            judge_relations(
                novel,
                replace(gold, relations=relations, unplaced=[]),
                self._symmetric,
                strict=False,
            )
        )


def _length_group(length: int) -> tuple[int, int]:
    """Steps of 10 tokens up to 100, then of 100 up to 1,000, and so on."""
    step = 10 ** max(1, len(str(length - 1)) - 1)
    below = (length - 1) // step * step
    return below + 1, below + step


def _excerpt(
    text: str, pair: tuple[tuple[int, int], ...], start: int, end: int
) -> tuple[str, tuple[tuple[int, int], ...]]:
    """Cut these characters down to those near the pair. Return them, and its place in them."""
    first, second = pair
    left = max(start, first[0] - _CONTEXT)
    right = min(end, max(first[1], second[1]) + _CONTEXT)
    before, after = _CUT * (left > start), _CUT * (right < end)
    shifts = 2 * [len(before) - left]
    shown = text[left : min(right, first[1] + _CONTEXT)]
    resume = max(left + len(shown), second[0] - _CONTEXT)
    if resume > left + len(shown):
        shown += f" {_CUT} "
        shifts[1] = len(before) + len(shown) - resume
    moved = tuple((a + shift, b + shift) for (a, b), shift in zip(pair, shifts, strict=True))
    return before + shown + text[resume:right] + after, moved
