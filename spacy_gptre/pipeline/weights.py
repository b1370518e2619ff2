"""How every component loads, holds and saves its weights."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self, cast

import srsly
from spacy.pipeline import TrainablePipe
from spacy.vocab import Vocab
from thinc.api import Model
from thinc.util import get_torch_default_device

from ..errors import GptreError
from ..files import write_files
from ..nn.batch import Scheme
from ..nn.head import HeadSpec, SharedEncoder
from .bundle import Bundle, reading_weights
from .constraints import check_names
from .shared import measure_width
from .shim import NetworkShim
from .starting_point import StartingPoint

_TOK2VEC_FILE = "tok2vec.bin"
_loading = threading.Lock()


class WeightsPipe(TrainablePipe):
    """The factory loads nothing, because it also runs before `from_disk` and `initialize`.

    Weights that neither of those has supplied are loaded on first use.
    """

    def __init__(
        self, vocab: Vocab, model: Model, name: str, starting_point: StartingPoint
    ) -> None:
        super().__init__(vocab, model, name)
        self.starting_point = starting_point
        self._bundle: Bundle | None = None

    @property
    def bundle(self) -> Bundle:
        with _loading:
            if self._bundle is None:
                self._adopt(self._load_start())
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
    def entity_types(self) -> tuple[str, ...]:
        return self.bundle.scheme.entity_types

    @property
    def backbone(self) -> str:
        """The backbone's hub name or folder; empty with a shared encoder."""
        return self.bundle.backbone

    def explain(self, label: str) -> str:
        """Say what a label means, and which way it points."""
        check_names([label], self.bundle.scheme.labels, "label")
        arrow = "<->" if label in self.bundle.scheme.symmetric else "->"
        meaning = self.bundle.meanings.get(label, f"{{head}} {arrow} {{tail}}")
        return meaning.replace("{head}", "HEAD").replace("{tail}", "TAIL")

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_files(self._to_files(), Path(path))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._from_files(lambda name: Path(path, name).read_bytes(), str(path))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self._to_files())

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._from_files(srsly.msgpack_loads(bytes_data).__getitem__, "the given bytes")

    @property
    def _head_spec(self) -> HeadSpec:
        return self.model.attrs["head_spec"]

    @property
    def _shim(self) -> NetworkShim:
        return cast(NetworkShim, self.model.shims[0])

    @property
    def _tok2vec(self) -> Model | None:
        return self.model.maybe_get_ref("tok2vec")

    def _load_start(self) -> Bundle:
        start, spec = self.starting_point, self._head_spec
        if self._tok2vec is None:
            return start.load(spec, self.name, self._shim.tuning)
        return start.load_head(spec, self.name, measure_width(self._tok2vec, self.vocab))

    def _to_files(self) -> dict[str, bytes]:
        files = self.bundle.to_files()
        return files | {_TOK2VEC_FILE: self._tok2vec.to_bytes()} if self._tok2vec else files

    def _from_files(self, read: Callable[[str], bytes], place: str) -> Self:
        self._adopt(Bundle.from_files(read, self._head_spec, place))
        if self._tok2vec:
            with reading_weights(place):
                self._tok2vec.from_bytes(read(_TOK2VEC_FILE))
        return self

    def _adopt(self, bundle: Bundle) -> None:
        if isinstance(bundle.network.encoder, SharedEncoder) != (self._tok2vec is not None):
            raise GptreError(
                f"The weights of '{self.name}' and its `model` disagree on whether a `tok2vec` "
                "reads the text. Use the `model` settings that they were trained with, "
                "or set weights = null."
            )
        self._shim.attach(bundle.network.to(get_torch_default_device()))
        self._bundle = bundle

    def _resize(self, scheme: Scheme) -> None:
        network = self.bundle.network
        head = network.head
        network.set_scheme(scheme)
        if network.head is not head:
            self._shim.attach(network)
