"""Lay out whole Docs and their entities for the document-level network."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from spacy.tokens import Doc

from ..facts import Entities, FactAnnotation
from ..nn.batch import UNTYPED, Scheme, pieces_per_batch
from ..nn.documents import Documents, Facts, Passages, Salience
from ..sentences import sentence_ranges
from .given import SpanIndex
from .windows import Window, group_by_size, pack_windows


@dataclass(frozen=True)
class _Passage:
    window: Window
    sentences: list[int]  # by word
    mentions: list[tuple[int, int, int]]  # the first word, the end, and the mention's row


class Layout:
    """One Doc's windows, and where its mentions lie in them."""

    def __init__(self, doc: Doc, entities: Entities, windows: Iterable[Window]) -> None:
        self.entities = entities
        given = SpanIndex(span for group in entities.groups.values() for span in group)
        spans = sorted(given.spans, key=lambda span: span.start)
        starts = [span.start for span in spans]
        longest = max(map(len, spans), default=0)
        sentence_starts = [start for start, _ in given.join(sentence_ranges(doc))]
        self.passages = []
        for window in windows:
            tokens = window.tokens
            rows = range(bisect_left(starts, tokens[0] - longest), bisect_right(starts, tokens[-1]))
            if mentions := [(*words, row) for row in rows if (words := window.locate(spans[row]))]:
                sentences = [bisect_right(sentence_starts, token) for token in tokens]
                self.passages.append(_Passage(window, sentences, mentions))
        self.n_windows = Counter(row for each in self.passages for *_, row in each.mentions)
        # An entity of nothing but whitespace is in no window.
        self.names = list(dict.fromkeys(spans[row].id_ for row in sorted(self.n_windows)))
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.mention_entities = {row: self.numbers[spans[row].id_] for row in self.n_windows}
        self.n_pieces = sum(len(each.window.ids) for each in self.passages)
        self.salience = self._measure_salience(sentence_starts)

    def _measure_salience(self, sentence_starts: list[int]) -> list[Salience]:
        groups = [(self.entities.type_of(name), self.entities.groups[name]) for name in self.names]
        most = Counter[str]()
        for kind, spans in groups:
            most[kind] = max(most[kind], len(spans))
        rows = []
        for kind, spans in groups:
            sentences = [bisect_right(sentence_starts, span.start) for span in spans]
            before, after = min(sentences) - 1, len(sentence_starts) - max(sentences)
            rows.append(Salience(len(spans), 10 * len(spans) // most[kind], before, after))
        return rows


def group_layouts(layouts: Sequence[Layout], device: torch.device) -> Iterator[list[int]]:
    """Group the rows of Docs that have a pair, by length. A long Doc is alone."""
    rows = (row for row, layout in enumerate(layouts) if len(layout.names) > 1)
    return group_by_size(rows, lambda row: layouts[row].n_pieces, pieces_per_batch(device))


def pack_documents(layouts: Sequence[Layout], scheme: Scheme, device: torch.device) -> Documents:
    sizes = [len(layout.names) for layout in layouts]
    passages = [
        (passage, layout, first)
        for layout, first in zip(layouts, accumulate(sizes, initial=0), strict=False)
        for passage in layout.passages
    ]
    parts = []
    for group in group_by_size(
        passages, lambda each: len(each[0].window.ids), pieces_per_batch(device)
    ):
        sentences: list[int] = []
        spans, entities, shares = [], [], []
        for passage, layout, first in group:
            for start, end, row in passage.mentions:
                spans.append((len(sentences) + start, len(sentences) + end))
                entities.append(first + layout.mention_entities[row])
                shares.append(1 / layout.n_windows[row])
            sentences += passage.sentences
        columns = (
            torch.tensor(each, device=device) for each in (sentences, spans, entities, shares)
        )
        parts.append(Passages(pack_windows([each[0].window for each in group], device), *columns))
    indices = {name: index for index, name in enumerate(scheme.type_names)}
    types = [
        indices.get(each.entities.type_of(name), UNTYPED) for each in layouts for name in each.names
    ]
    salience = [row for layout in layouts for row in layout.salience]
    return Documents(
        parts, *(torch.tensor(each, device=device) for each in (types, sizes, salience))
    )


def pack_facts(
    docs: Iterable[tuple[Layout, FactAnnotation]], scheme: Scheme, device: torch.device
) -> Facts:
    rows, partial = [], list[bool]()
    for layout, annotation in docs:
        pairs = [(*pair, -1) for pair in annotation.unrelated]
        pairs += [
            (each.head, each.tail, scheme.labels.index(each.label)) for each in annotation.relations
        ]
        for head, tail, label in pairs:
            ends = [layout.numbers[span.id_] for span in (head, tail) if span.id_ in layout.numbers]
            if len(set(ends)) == 2:
                rows.append((len(partial) + ends[0], len(partial) + ends[1], label))
        partial += [annotation.pairs_partial] * len(layout.names)
    table = torch.tensor(rows, dtype=torch.long, device=device).view(len(rows), 3)
    is_fact = table[:, 2] >= 0
    return Facts(table[is_fact], table[~is_fact, :2], torch.tensor(partial, device=device))
