"""An encoded corpus: the ids of all its documents, end to end in one HDF5 array."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tables

from ..errors import GptreError
from .hdf5 import Format
from .vocabulary import Vocabulary

STORE = Format("store", 1, "pretrain encode")
# A checksum finds damage inside the file. Compression would make a window ten times slower.
_FILTERS = tables.Filters(fletcher32=True)


@dataclass(frozen=True)
class Counts:
    documents: int = 0
    sentences: int = 0
    tokens: int = 0
    pieces: int = 0  # without the end of each document

    def __add__(self, other: Counts) -> Counts:
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Encoded:
    """Some documents."""

    names: list[str]
    lengths: list[int]
    ids: np.ndarray
    counts: Counts


def write_store(parts: Iterable[Encoded], path: Path, vocabulary: Vocabulary) -> Counts:
    about: dict[str, Any] = {"vocabulary": vocabulary.digest, "vocabulary_name": vocabulary.name}
    atom = tables.UInt16Atom() if vocabulary.size <= 2**16 else tables.UInt32Atom()
    counts = Counts()
    with STORE.create(path, about) as file:
        ids = file.create_earray("/", "ids", atom, (0,), chunkshape=(8192,), filters=_FILTERS)
        lengths = file.create_earray("/", "lengths", tables.Int64Atom(), (0,), filters=_FILTERS)
        names = file.create_vlarray("/", "names", tables.VLStringAtom())
        for part in parts:
            ids.append(part.ids)
            lengths.append(part.lengths)
            for name in part.names:
                names.append(name.encode())
            counts += part.counts
        about["counts"] = asdict(counts)
    return counts


class Store:
    """It holds no open file, so it can be sent to another process."""

    def __init__(self, path: Path, vocabulary: Vocabulary) -> None:
        self.path = path
        with STORE.read(path) as (file, about):
            self.lengths: np.ndarray = file.root.lengths.read()
        if about["vocabulary"] != vocabulary.digest:
            raise GptreError(
                f"{path} was encoded with the vocabulary that was in {about['vocabulary_name']}, "
                f"and {vocabulary.name} has other pieces. Use that one, or encode the corpus "
                f"again with --vocab {vocabulary.name}."
            )
        self.counts = Counts(**about["counts"])
        self._starts = self.lengths.cumsum() - self.lengths

    def read(self, windows: Iterable[Sequence[int]]) -> list[np.ndarray]:
        """Each window is a document's number, an offset in it and a length."""
        with STORE.read(self.path) as (file, _):
            ids = file.root.ids
            return [
                ids.read(start := self._starts[document] + offset, start + length).astype(np.int64)
                for document, offset, length in windows
            ]

    def names(self, documents: Iterable[int]) -> list[str]:
        with STORE.read(self.path) as (file, _):
            return [file.root.names[document].decode() for document in documents]
