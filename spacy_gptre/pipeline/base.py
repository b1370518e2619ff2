"""What every component shares: loading and saving weights, windows and thresholds."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import srsly
import torch
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab
from thinc.api import Model
from thinc.util import get_torch_default_device

from ..errors import GptreError
from ..nn.joint import HeadSpec
from ..nn.precision import Precision
from .bundle import Bundle, write_files
from .sentences import sentence_ranges
from .shim import NetworkShim
from .starting_point import StartingPoint
from .windows import Window, cut_windows, group_windows

Threshold = float | dict[str, float] | None
SpanGetter = Callable[[list[Doc]], list[list[Span]]]

_BUFFERED_TOKENS = 50_000  # enough to sort windows by length, and bounded for any stream
_BATCH_PIECES = {"cpu": 1536, "cuda": 16384}
_loading = threading.Lock()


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


class RelationPipe(TrainablePipe):
    """The factory loads nothing, because it also runs before `from_disk` and `initialize`.

    Weights that neither of those has supplied are loaded on first use.
    """

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        starting_point: StartingPoint,
        context: Context,
        threshold: Threshold,
        top_k: int | None,
        precision: Precision,
    ) -> None:
        super().__init__(vocab, model, name)
        if top_k is not None and top_k < 1:
            raise GptreError(f"top_k = {top_k} allows no label. Choose 1 or more, or null for all.")
        self.starting_point = starting_point
        self.context = context
        self.threshold = threshold
        self.top_k = top_k
        self.precision = precision
        self._bundle: Bundle | None = None
        self._process_id = os.getpid()

    @property
    def bundle(self) -> Bundle:
        with _loading:
            if self._bundle is None:
                self._adopt(self.starting_point.load(self._head_spec, self.name))
        return cast(Bundle, self._bundle)

    @property
    def labels(self) -> tuple[str, ...]:
        if self._bundle is None:
            return self.starting_point.labels(self.name)
        return self._bundle.scheme.labels

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    @property
    def backbone(self) -> str:
        """The backbone's hub name or folder."""
        return self.bundle.backbone

    def explain(self, label: str) -> str:
        """Say what a label means, and which way it points."""
        check_names([label], self.bundle.scheme.labels, "label")
        arrow = "<->" if label in self.bundle.scheme.symmetric else "->"
        meaning = self.bundle.meanings.get(label, f"{{head}} {arrow} {{tail}}")
        return meaning.replace("{head}", "HEAD").replace("{tail}", "TAIL")

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in _buffer(stream, batch_size):
            try:
                self.set_annotations(docs, self.predict(docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def scale_next_step(self, scale: float) -> None:
        """Multiply the optimizer's learning rate by `scale`, for one update."""
        self._shim.next_step_scale = scale

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_files(self.bundle.to_files(), Path(path))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self._adopt(Bundle.from_folder(Path(path), self._head_spec))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self.bundle.to_files())

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        files = srsly.msgpack_loads(bytes_data)
        self._adopt(Bundle.from_files(files.__getitem__, self._head_spec, "the given bytes"))
        return self

    @property
    def _head_spec(self) -> HeadSpec:
        return self.model.attrs["head_spec"]

    @property
    def _shim(self) -> NetworkShim:
        return cast(NetworkShim, self.model.shims[0])

    def _adopt(self, bundle: Bundle) -> None:
        self._shim.attach(bundle.network.to(get_torch_default_device()))
        self._bundle = bundle

    def _prepare_to_predict(self) -> None:
        if os.getpid() != self._process_id:
            torch.set_num_threads(1)  # a forked child hangs in its parent's thread pool
        if not self.bundle.trained:
            raise GptreError(
                f"The component '{self.name}' is not trained, so it cannot predict. Train it with "
                "`spacy train`, or leave out `backbone`, `weights` and `model` to use the starter. "
                "Trained `weights` need the same `model` settings that they were trained with."
            )

    def _thresholds(self, setting: Threshold) -> torch.Tensor:
        """One threshold for each label; the tuned one wherever `setting` gives none."""
        if isinstance(setting, dict):
            check_names(setting, self.labels, "threshold")
            values = [setting.get(label, self.bundle.threshold) for label in self.labels]
        else:
            values = [self.bundle.threshold if setting is None else setting] * len(self.labels)
        if not all(0 <= value <= 1 for value in values):
            raise GptreError(f"threshold = {setting} is out of range. Scores lie between 0 and 1.")
        return torch.tensor(values, dtype=torch.float32)

    def _windows(self, doc: Doc, doc_index: int = 0) -> Iterator[Window]:
        context, bundle = self.context, self.bundle
        if context.get_spans is None:
            ranges = sentence_ranges(doc)
        else:
            ranges = [(span.start, span.end) for span in context.get_spans([doc])[0]]
        size = min(context.window, bundle.network.transformer.config.n_positions)
        overlap = min(context.overlap, size // 2)
        return cut_windows(
            doc, ranges, bundle.wordpieces, doc_index=doc_index, size=size, overlap=overlap
        )

    def _window_groups(self, docs: Sequence[Doc]) -> Iterator[list[Window]]:
        windows = (window for index, doc in enumerate(docs) for window in self._windows(doc, index))
        device = self.bundle.network.device.type
        return group_windows(windows, _BATCH_PIECES.get(device, _BATCH_PIECES["cpu"]))


def check_names(names: Iterable[str], known: Sequence[str], setting: str) -> None:
    for name in names:
        if name not in known:
            raise GptreError(
                f"`{setting}` names {name!r}, which the model does not know. "
                f"Choose from: {', '.join(known) or '(it has none)'}."
            )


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
