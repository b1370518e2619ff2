"""Read text and JSON with errors that name the place, and write files whole or not at all."""

import errno
import json
import os
from collections.abc import Iterable, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from .errors import GptreError

ENCODING = "utf-8-sig"  # UTF-8, with or without a byte order mark
_COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def explain_read_errors(name: object) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise GptreError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        reason = getattr(error, "strerror", None) or error
        raise GptreError(f"{name} cannot be read: {reason}. Check the path and the file.") from None


@contextmanager
def explain_full_disk(path: Path) -> Iterator[None]:
    """The system's own error names no file."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise GptreError(
            f"{path} cannot be written: {error.strerror}. Free some space and run this again."
        ) from None


def file_suffix(path: Path) -> str:
    """In lower case, and looking past that of a compression."""
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def open_text(path: Path) -> IO[str]:
    compression = _COMPRESSIONS.get(path.suffix.lower())
    return (compression.open if compression else open)(path, "rt", encoding=ENCODING)


def read_lines(path: Path) -> Iterator[str]:
    with explain_read_errors(path), open_text(path) as file:
        yield from file


def parse_json(text: str, name: object, *, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise GptreError(
            f"{name}, line {first_line + error.lineno - 1}: not valid JSON "
            f"({error.msg}, column {error.colno}). Correct the syntax there."
        ) from None
    except RecursionError:
        raise GptreError(f"{name}: the JSON is nested too deeply to be a corpus.") from None


def parse_json_lines(lines: Iterable[str], name: object) -> Iterator[tuple[int, Any]]:
    """Yield the number and value of each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, parse_json(line.rstrip(), name, first_line=number)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    taken = {path.resolve(): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise GptreError(
                f"{path} is also {taken[path.resolve()]}, and would be overwritten. "
                "Choose another output."
            )
        taken[path.resolve()] = "another output"


def write_text(path: Path, text: str) -> None:
    with side_file(path) as side:
        side.write_text(text, encoding="utf-8", errors="replace")


def write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        with side_file(folder / name) as side:
            side.write_bytes(content)


@contextmanager
def side_file(path: Path) -> Iterator[Path]:
    """Yield a name to write to, which becomes `path` only if the block succeeds."""
    if path.is_dir():
        raise GptreError(f"{path} is a folder. Name a file to write to.")
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        yield path
        return
    path = path.resolve()
    side = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with explain_full_disk(path):
            yield side
            with side.open("ab") as file:
                os.fsync(file.fileno())  # else a power cut could leave the name without the data
        side.replace(path)
    finally:
        side.unlink(missing_ok=True)
