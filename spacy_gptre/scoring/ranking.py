"""The top-k scores of Eberts (2019), section 6.3. They ignore entity types."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from statistics import fmean

from spacy.tokens import Doc, Span

from ..relations import Relation
from ..sentences import sentence_ranges

TOP_K = (1, 3, 5, 10)
Ranks = dict[str, int]  # by setting: how many candidates beat the first one that is right

# Whether a predicted span is good enough, from its tokens and the gold span's.
_SETTINGS: dict[str, Callable[[set[int], set[int]], bool] | None] = {
    "plain": None,  # only the label counts
    "inside": lambda found, gold: found <= gold,
    "jaccard": lambda found, gold: 2 * len(found & gold) >= len(found | gold),
    "strict": lambda found, gold: found == gold,
}


def rank_gold(
    candidates: Iterable[Relation],
    gold: Iterable[Relation],
    reference: Doc,
    symmetric: Collection[str],
) -> Iterator[Ranks]:
    """Rank each gold relation among the candidates whose head is in the same sentence."""
    offsets = [token.idx for token in reference]
    sentence_starts = [offsets[start] for start, _ in sentence_ranges(reference)]

    def sentence(relation: Relation) -> int:
        return bisect_right(sentence_starts, relation.head.start_char)

    def tokens(span: Span) -> set[int]:
        """Counted in the reference's tokens, whichever Doc the span is from."""
        first = bisect_right(offsets, span.start_char) - 1
        return set(range(first, bisect_left(offsets, span.end_char)))

    best: dict[int, list[Relation]] = defaultdict(list)
    for relation in sorted(candidates, key=lambda relation: -relation.score):
        best[sentence(relation)].append(relation)
    for expected in gold:
        ranks: Ranks = {}
        head, tail = tokens(expected.head), tokens(expected.tail)
        orders = [(head, tail), (tail, head)] if expected.label in symmetric else [(head, tail)]
        for rank, found in enumerate(best[sentence(expected)][: max(TOP_K)]):
            if found.label != expected.label:
                continue
            for setting, fits in _SETTINGS.items():
                if fits is None or any(
                    fits(tokens(found.head), one) and fits(tokens(found.tail), other)
                    for one, other in orders
                ):
                    ranks.setdefault(setting, rank)
        yield ranks


def top_k_accuracy(ranks: Collection[Ranks]) -> dict[str, dict[str, float]]:
    """By setting and k: the share of gold relations among their sentence's k best candidates."""
    return {
        setting: {str(k): fmean([each.get(setting, k) < k for each in ranks] or [0]) for k in TOP_K}
        for setting in _SETTINGS
    }
