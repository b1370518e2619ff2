"""HDF5 files that say what they hold and in which version, and are written whole or not at all."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tables

from ..errors import GptreError, check_version
from ..files import side_file


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    command: str  # that writes it

    @contextmanager
    def create(self, path: Path, about: dict[str, Any]) -> Iterator[tables.File]:
        """`about` is stored when the block ends, so the block may add to it."""
        with side_file(path) as side:
            side.touch()  # for the system's own message, where that is not allowed
            try:
                with warnings.catch_warnings(action="ignore"), tables.open_file(side, "w") as file:
                    yield file
                    header = json.dumps({"format": self.name, "version": self.version, **about})
                    file.create_array("/", "about", np.frombuffer(header.encode(), np.uint8))
                with _open(side) as file:  # PyTables does not report a failure of its last write
                    _read_about(file)
            except tables.HDF5ExtError, tables.NoSuchNodeError:
                raise GptreError(
                    f"{path} cannot be written, most likely because the disk is full. "
                    "Free some space and run this again."
                ) from None

    @contextmanager
    def read(self, path: Path) -> Iterator[tuple[tables.File, dict[str, Any]]]:
        if not path.is_file():
            raise GptreError(f"{path} does not exist. Write it with `spacy-gptre {self.command}`.")
        try:
            with _open(path) as file:
                about = _read_about(file)
                if about.get("format") != self.name:
                    raise GptreError(
                        f"{path} is not a file that `spacy-gptre {self.command}` wrote."
                    )
                check_version(about.get("version"), self.version, what=str(path))
                yield file, about
        except tables.HDF5ExtError, tables.NoSuchNodeError, json.JSONDecodeError:
            raise GptreError(
                f"{path} is cut off or damaged, or is another kind of file. "
                f"Copy it again, or write it with `spacy-gptre {self.command}`."
            ) from None


def _open(path: Path) -> tables.File:
    with warnings.catch_warnings(action="ignore"):  # HDF5's traces, before an error that we explain
        return tables.open_file(path, allow_pickle=False)


def _read_about(file: tables.File) -> dict[str, Any]:
    return json.loads(file.root.about.read().tobytes())
