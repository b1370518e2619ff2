"""Read CSV as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import GptreError
from ..files import read_lines

_SEPARATORS = ",;\t|"


def read_table(path: Path, key: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and filled cells. The header is the first row that has `key`.

    Column names come in lower case, with underscores for spaces.
    """
    lines = list(read_lines(path))
    start, separator = _find_header(lines, key, path)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        names = list(map(column_name, next(reader)))
        for name in filter(None, names):
            if names.count(name) > 1:
                raise GptreError(f"{path} has two columns named {name!r}. Rename or join them.")
        number = start + reader.line_num + 1
        for row in reader:
            cells = {index: cell.strip() for index, cell in enumerate(row) if cell.strip()}
            if any(index >= len(names) or not names[index] for index in cells):
                raise GptreError(
                    f"{path}, line {number}: a cell has no column name above it. Name that "
                    f"column, or put a text that holds {separator!r} in double quotes."
                )
            if cells:
                yield number, {names[index]: cell for index, cell in cells.items()}
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise GptreError(
            f"{path}, line {number}: not valid CSV ({error}). Put the whole cell in double "
            "quotes, and double any inside it."
        ) from None


def column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _find_header(lines: list[str], key: str, path: Path) -> tuple[int, str]:
    for index, line in enumerate(lines):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            if key in (column_name(cell).strip('"') for cell in line.split(separator)):
                return index, separator
    raise GptreError(f"{path} has no header with a column named {key!r}. Add one above the rows.")
