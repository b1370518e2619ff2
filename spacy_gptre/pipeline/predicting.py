"""How every component goes from Docs to relations."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab
from thinc.api import Model

from ..annotation import GIVEN_KEY
from ..errors import GptreError
from ..nn.batch import Batch, Scheme, pieces_per_batch
from ..nn.precision import Precision
from ..nn.transformer import GPTransformer
from ..relations import replace_relations
from ..sentences import sentence_ranges
from .constraints import Constraints, check_names
from .findings import Findings, collect_classified, collect_extracted
from .given import SpanIndex, pack_entities
from .shared import SharedStates
from .starting_point import StartingPoint
from .weights import WeightsPipe
from .windows import Window, cut_windows, group_by_size, pack_windows

Threshold = float | dict[str, float] | None
SpanGetter = Callable[[list[Doc]], list[list[Span]]]

_BUFFERED_TOKENS = 50_000  # enough to sort windows by length, and bounded for any stream


@dataclass(frozen=True)
class Context:
    """How much text the transformer reads at once. Sizes are in wordpieces."""

    window: int
    overlap: int
    get_spans: SpanGetter | None  # None reads sentences

    def __post_init__(self) -> None:
        if self.window < 8 or not 0 <= self.overlap <= self.window // 2:
            raise GptreError(
                f"window = {self.window} and overlap = {self.overlap} do not work. Choose a "
                "window of at least 8 wordpieces, and an overlap of at most half of it."
            )


class PredictingPipe(WeightsPipe):
    # Where users restrict a label's entity types.
    type_settings: tuple[str, ...] = ("type_pairs",)

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        starting_point: StartingPoint,
        context: Context,
        constraints: Constraints,
        threshold: Threshold,
        top_k: int | None,
        precision: Precision,
        spans_key: str | None,
        scorer: Callable[..., dict[str, Any]] | None,
    ) -> None:
        super().__init__(vocab, model, name, starting_point)
        if top_k is not None and top_k < 1:
            raise GptreError(f"top_k = {top_k} allows no label. Choose 1 or more, or null for all.")
        self.context = context
        self.constraints = constraints
        self.threshold = threshold
        self.top_k = top_k
        self.precision = precision
        self.spans_key = spans_key
        self.scorer = scorer
        self._process_id = os.getpid()

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in _buffer(stream, batch_size):
            try:
                self.set_annotations(docs, self.predict(docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def predict(self, docs: Iterable[Doc]) -> list[Findings]:
        return self.find(list(docs), self.threshold)

    def set_annotations(self, docs: Iterable[Doc], findings: Iterable[Findings]) -> None:
        for doc, found in zip(docs, findings, strict=True):
            replace_relations(doc, self.name, found.relations(top_k=self.top_k, source=self.name))

    def find(self, docs: Sequence[Doc], threshold: Threshold) -> list[Findings]:
        """Predict with another threshold than the component's own."""
        self._prepare_to_predict()
        return self._find(docs, torch.tensor(list(self.thresholds(threshold).values())))

    def _find(self, docs: Sequence[Doc], thresholds: torch.Tensor) -> list[Findings]:
        scheme, device = self.bundle.scheme, self.bundle.network.device
        shared = SharedStates(self._tok2vec, docs) if self._tok2vec else None
        findings, given = [], {}
        to_search: list[Window] = []
        to_classify: list[Window] = []
        for index, doc in enumerate(docs):
            spans = self._entities_to_label(doc)
            if spans is None:
                findings.append(Findings(doc))
                to_search += self._windows(doc, index, None)
            else:
                given[index] = SpanIndex(spans)
                findings.append(Findings.of_given(doc, given[index]))
                if (thresholds < 1).any():  # else only entities are wanted
                    to_classify += self._windows(doc, index, given[index])
        for windows, batch in self._batches(to_search, shared):
            found = self.model.predict((batch, None, thresholds, self.precision))
            collect_extracted(found, windows, scheme, findings)
        for windows, batch in self._batches(to_classify, shared):
            indexes = [given[window.doc_index] for window in windows]
            located = (
                [(words, index.spans[row].label_) for row, words in index.within(window).items()]
                for window, index in zip(windows, indexes, strict=True)
            )
            entities = pack_entities(windows, located, scheme, device)
            relations = self.model.predict((batch, entities, thresholds, self.precision))
            collect_classified(relations, windows, indexes, scheme, findings)
        return findings

    def thresholds(self, setting: Threshold) -> dict[str, float]:
        """One threshold for each label; the tuned one wherever `setting` gives none."""
        bundle = self.bundle
        values = dict.fromkeys(bundle.scheme.labels, bundle.threshold)
        if isinstance(setting, dict):
            check_names(setting, bundle.scheme.labels, "threshold")
            values |= setting
        elif setting is not None:
            values = dict.fromkeys(values, setting)
        if not all(0 <= value <= 1 for value in values.values()):
            raise GptreError(f"threshold = {setting} is out of range. Scores lie between 0 and 1.")
        return {label: float(value) for label, value in values.items()}

    def _entities_to_label(self, doc: Doc) -> Iterable[Span] | None:
        """None means that they must be found."""
        return doc.spans[GIVEN_KEY] if GIVEN_KEY in doc.spans else self._given_entities(doc)

    def _given_entities(self, doc: Doc) -> Iterable[Span] | None:
        return None

    def _valid_types(self) -> Sequence[str]:
        """The entity types that `type_pairs` may name."""
        return self.entity_types

    def _check_types(self) -> None:
        check_names(self.bundle.scheme.type_names, self._valid_types(), *self.type_settings)

    def _prepare_to_predict(self) -> None:
        if os.getpid() != self._process_id:
            torch.set_num_threads(1)  # a forked child hangs in its parent's thread pool
        self._check_trained()
        self._set_scheme(self.bundle.scheme)
        self._check_types()

    def _check_trained(self) -> None:
        if not self.bundle.trained:
            raise GptreError(
                f"The component '{self.name}' is not trained, so it cannot predict. Train it with "
                "`spacy train`, or leave out `backbone`, `weights` and `model` to use the starter. "
                "Trained `weights` need the same `model` settings that they were trained with."
            )

    def _set_scheme(self, scheme: Scheme) -> None:
        self._resize(self.constraints.apply(scheme))

    def _windows(self, doc: Doc, doc_index: int, given: SpanIndex | None) -> Iterable[Window]:
        """With `given` entities, only the windows that hold a pair of them."""
        if given and len(given.spans) < 2:
            return ()
        context = self.context
        if context.get_spans is None:
            ranges = sentence_ranges(doc)
            ranges = given.join(ranges) if given else ranges
        else:
            ranges = [(span.start, span.end) for span in context.get_spans([doc])[0]]
        windows = self._cut(doc, ranges, doc_index)
        return (window for window in windows if not given or len(given.within(window)) > 1)

    def _cut(self, doc: Doc, ranges: list[tuple[int, int]], doc_index: int) -> Iterable[Window]:
        size, network = self.context.window, self.bundle.network
        if isinstance(network.encoder, GPTransformer):
            size = min(size, network.encoder.config.n_positions - network.head.n_inserted)
        overlap = min(self.context.overlap, size // 2)
        return cut_windows(
            doc, ranges, self.bundle.wordpieces, doc_index=doc_index, size=size, overlap=overlap
        )

    def _batches(
        self, windows: Iterable[Window], shared: SharedStates | None
    ) -> Iterator[tuple[list[Window], Batch]]:
        device = self.bundle.network.device
        for group in group_by_size(windows, lambda each: len(each.ids), pieces_per_batch(device)):
            batch = pack_windows(group, device)
            yield group, replace(batch, states=shared.select(group)) if shared else batch


def _buffer(stream: Iterable[Doc], max_docs: int) -> Iterator[list[Any]]:
    docs: list[Doc] = []
    n_tokens = 0
    for doc in stream:
        docs.append(doc)
        n_tokens += len(doc)
        if len(docs) >= max_docs or n_tokens >= _BUFFERED_TOKENS:
            yield docs
            docs, n_tokens = [], 0
    if docs:
        yield docs
