"""Cut Docs into windows of wordpieces, and pack windows into batches."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import torch
from spacy.tokens import Doc, Span

from ..nn.batch import Batch
from ..nn.packing import Packing
from .wordpieces import WholeWords, Wordpieces


@dataclass(frozen=True)
class Window:
    """A sentence, or part of a long one. Its words are the tokens that have wordpieces."""

    doc_index: int
    tokens: list[int]  # each word's index in the Doc
    ids: list[int]  # with the start and end pieces
    bounds: list[int]  # where each word starts in `ids`, and where the last one ends
    # How many words it shares with the window before it and the one after it.
    shared_before: int = 0
    shared_after: int = 0

    def locate(self, span: Span) -> tuple[int, int] | None:
        """Return a span's range of words, unless the window holds none of them."""
        start, end = bisect_left(self.tokens, span.start), bisect_left(self.tokens, span.end)
        return (start, end) if start < end else None

    def is_cut(self, start: int, end: int) -> bool:
        """Whether these words touch an edge where the sentence goes on."""
        return (start == 0 and self.shared_before > 0) or (
            end == len(self.tokens) and self.shared_after > 0
        )

    def owns(self, start: int, end: int) -> bool:
        """Whether these words lie more centrally here than in a neighbour that also has them."""
        return self.shared_before <= start + end < 2 * len(self.tokens) - self.shared_after


def cut_windows(
    doc: Doc,
    contexts: Iterable[tuple[int, int]],
    wordpieces: Wordpieces | WholeWords,
    *,
    doc_index: int,
    size: int,
    overlap: int,
) -> Iterator[Window]:
    """Cover each range of tokens with windows of at most `size` pieces."""
    room = size - len(wordpieces.start) - len(wordpieces.end)
    # An entity is made of whole words, so a monstrous one is represented by its two ends.
    half = max(1, room // 8)
    encoded = [wordpieces(token.text) for token in doc]
    for context in contexts:
        tokens = [index for index in range(*context) if encoded[index]]
        words = [encoded[index] for index in tokens]
        words = [word if len(word) <= 2 * half else word[:half] + word[-half:] for word in words]
        offsets = [0, *accumulate(map(len, words))]
        start = previous_end = 0
        while start < len(words):
            end = bisect_right(offsets, offsets[start] + room) - 1
            following = end
            if end < len(words):
                following = max(start + 1, bisect_left(offsets, offsets[end] - overlap))
            shift = len(wordpieces.start) - offsets[start]
            yield Window(
                doc_index,
                tokens[start:end],
                list(chain(wordpieces.start, *words[start:end], wordpieces.end)),
                [offset + shift for offset in offsets[start : end + 1]],
                shared_before=previous_end - start,
                shared_after=end - following,
            )
            start, previous_end = following, end


def group_by_size[T](
    items: Iterable[T], n_pieces: Callable[[T], int], max_pieces: int
) -> Iterator[list[T]]:
    """Group items of similar length, so that attention pads little."""
    group: list[T] = []
    total = 0
    for item in sorted(items, key=n_pieces):
        if group and total + n_pieces(item) > max_pieces:
            yield group
            group, total = [], 0
        group.append(item)
        total += n_pieces(item)
    if group:
        yield group


def pack_windows(windows: Sequence[Window], device: torch.device) -> Batch:
    ids: list[int] = []
    word_pieces: list[tuple[int, int]] = []
    for window in windows:
        bounds = [len(ids) + bound for bound in window.bounds]
        word_pieces += zip(bounds, bounds[1:], strict=False)
        ids += window.ids
    return Batch(
        ids=torch.tensor(ids, device=device),
        pieces=Packing(torch.tensor([len(window.ids) for window in windows], device=device)),
        words=Packing(torch.tensor([len(window.tokens) for window in windows], device=device)),
        word_pieces=torch.tensor(word_pieces, device=device),
    )
