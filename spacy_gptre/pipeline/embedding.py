"""Turn examples and label texts into the vectors that a few-shot head compares pairs with."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import cast

import torch
from spacy.language import Language
from spacy.tokens import Doc, Span
from torch import Tensor

from ..corpora.docs import tokenize
from ..corpora.record import Mention, Record
from ..lessons import Lesson
from ..markup import MarkedText, refusal
from ..nn.batch import Batch, pieces_per_batch
from ..nn.fewshot_head import Examples, FewShotHead, Support
from ..nn.network import Network
from ..nn.precision import Precision
from ..relations import Relation, extent
from .given import SpanIndex, Words, pack_entities
from .windows import Window, group_by_size, pack_windows

Placed = tuple[Window, Words, Words]  # a pair's window, head and tail


class Embedder:
    """Holds the vectors of one state of the weights, so that each example is encoded once."""

    def __init__(
        self,
        nlp: Language,
        network: Network,
        cut: Callable[[Doc, list[tuple[int, int]], int], Iterable[Window]],
        precision: Precision,
    ) -> None:
        """cut: maps a Doc, ranges of its tokens and its index to windows."""
        self.nlp, self.network, self.cut, self.precision = nlp, network, cut, precision
        self._examples: dict[MarkedText, Tensor] = {}
        self._texts: dict[str, Tensor] = {}

    @property
    def head(self) -> FewShotHead:
        return cast(FewShotHead, self.network.head)

    def place(self, example: MarkedText) -> Placed | None:
        """Find the window that prediction would judge this pair in, if any holds both ends."""
        ends = [Mention(start=start, end=end) for start, end in (example.head, example.tail)]
        doc = tokenize(Record(text=example.text, entities=ends), self.nlp)
        head, tail = (cast(Span, doc.char_span(each.start, each.end)) for each in ends)
        index = SpanIndex([head, tail])
        for window in self.cut(doc, [(0, len(doc))], 0):
            located = index.within(window).values()
            if len(set(located)) == 2 and window.owns(min(located)[0], max(e for _, e in located)):
                return window, cast(Words, window.locate(head)), cast(Words, window.locate(tail))
        return None

    def place_relation(self, relation: Relation) -> tuple[MarkedText, Placed] | None:
        """Return None if its ends are one span, or share no window."""
        if extent(relation.head) == extent(relation.tail):
            return None
        example = MarkedText.from_relation(relation)
        placed = self.place(example)
        return (example, placed) if placed else None

    def require(self, example: MarkedText) -> Placed:
        if placed := self.place(example):
            return placed
        raise refusal(
            str(example),
            "has its head and tail too far apart to be read together",
            "Shorten the text between them, or raise the setting `window`.",
        )

    def embed_pairs(self, placed: Sequence[Placed]) -> Tensor:
        """Return (n_pairs, width)."""
        device = self.network.device
        vectors = torch.empty(len(placed), self.head.width, device=device)
        windows = (replace(window, doc_index=row) for row, (window, _, _) in enumerate(placed))
        for group in group_by_size(windows, lambda each: len(each.ids), pieces_per_batch(device)):
            rows = [window.doc_index for window in group]
            located = ([(words, "") for words in placed[row][1:]] for row in rows)
            entities = pack_entities(group, located, self.head.scheme, device)
            pairs = torch.arange(2 * len(group), device=device).view(-1, 2)
            with self.network.predicting(self.precision):
                batch = pack_windows(group, device)
                found = self.head.embed_pairs(self.network.encoder, batch, entities, pairs)
            vectors[rows] = found
        return vectors

    def pack_texts(self, texts: Iterable[tuple[int, str]]) -> tuple[Batch | None, Tensor]:
        """Return the windows of these numbered texts, and each window's number."""
        docs = [
            (number, self.nlp.make_doc(text)) for number, text in texts if self.head.reads_texts
        ]
        windows = [each for number, doc in docs for each in self.cut(doc, [(0, len(doc))], number)]
        device = self.network.device
        numbers = torch.tensor(
            [each.doc_index for each in windows], dtype=torch.long, device=device
        )
        return pack_windows(windows, device) if windows else None, numbers

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return (n_texts, width), with zeros for an empty text."""
        for text in texts:
            if text not in self._texts:
                batch, numbers = self.pack_texts([(0, text)])
                vector = torch.zeros(self.head.width, device=self.network.device)
                if batch:
                    with self.network.predicting(self.precision):
                        (vector,) = self.head.embed_texts(self.network.encoder, batch, numbers, 1)
                self._texts[text] = vector
        return self._stack([self._texts[text] for text in texts])

    def support(self, lessons: Sequence[Lesson]) -> Support:
        wanted = dict.fromkeys(
            each for lesson in lessons for each in lesson.examples + lesson.counter_examples
        )
        new = [each for each in wanted if each not in self._examples]
        self._examples |= zip(new, self.embed_pairs(list(map(self.require, new))), strict=True)
        self._examples = {each: self._examples[each] for each in wanted}
        texts = [lesson.text for lesson in lessons]
        self._texts = {text: self._texts[text] for text in texts if text in self._texts}
        counter_examples = self._gather([lesson.counter_examples for lesson in lessons])
        return Support(
            self._gather([lesson.examples for lesson in lessons]),
            self.embed_texts(texts),
            counter_examples if len(counter_examples.labels) else None,
        )

    def _gather(self, groups: Sequence[Sequence[MarkedText]]) -> Examples:
        vectors = self._stack([self._examples[each] for group in groups for each in group])
        sizes = torch.tensor(list(map(len, groups)), device=vectors.device)
        return Examples(vectors, torch.repeat_interleave(sizes))

    def _stack(self, vectors: list[Tensor]) -> Tensor:
        empty = torch.empty(0, self.head.width, device=self.network.device)
        return torch.stack(vectors) if vectors else empty
