"""Entities that a component is given, instead of finding them."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from spacy.tokens import Span

from ..nn.batch import UNTYPED, Entities, Scheme
from .windows import Window

Words = tuple[int, int]  # a range of a window's words


class SpanIndex:
    """A Doc's entities in text order, indexed so that a window finds its share quickly."""

    def __init__(self, spans: Iterable[Span]) -> None:
        found = sorted(((_without_spaces(span), span) for span in spans), key=lambda each: each[0])
        self.spans = [span for _, span in found]
        self._starts = [start for (start, _), _ in found]
        self._ends = [end for (_, end), _ in found]

    def within(self, window: Window) -> dict[int, Words]:
        """Locate the entities that lie wholly in the window, by their row in `spans`."""
        first, last = window.tokens[0], window.tokens[-1]
        rows = range(bisect_left(self._starts, first), bisect_left(self._starts, last + 1))
        return {
            row: words
            for row in rows
            if self._ends[row] <= last + 1 and (words := window.locate(self.spans[row]))
        }

    def join(self, sentences: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """Join sentences whose border lies inside an entity, as in "Yahoo! Japan"."""
        inside = {
            token
            for start, end in zip(self._starts, self._ends, strict=True)
            for token in range(start + 1, end)
        }
        borders = {border for sentence in sentences for border in sentence}
        return list(pairwise(sorted(borders - inside)))


def pack_entities(
    windows: Sequence[Window],
    entities: Iterable[Iterable[tuple[Words, str]]],
    scheme: Scheme,
    device: torch.device,
) -> Entities:
    """`entities` holds, for each window, the place and type of each of its entities."""
    indices = {name: index for index, name in enumerate(scheme.type_names)}
    rows = []
    n_words = 0
    for window, located in zip(windows, entities, strict=True):
        rows += [
            (n_words + start, n_words + end, indices.get(name, UNTYPED))
            for (start, end), name in located
        ]
        n_words += len(window.tokens)
    table = torch.tensor(rows, dtype=torch.long, device=device).view(len(rows), 3)
    return Entities(table[:, :2].contiguous(), table[:, 2].contiguous())


def _without_spaces(span: Span) -> tuple[int, int]:
    """Tokens of whitespace at its edges must not push a span out of its sentence."""
    words = [token.i for token in span if not token.is_space] or [span.start]
    return words[0], words[-1] + 1
