"""Plain-text tables for a terminal."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import IO, Any

from ..corpora import Record

# Rows are printed as they come, so widths cannot depend on later rows. Long cells are not cut.
_RELATION_COLUMNS = {"head": 26, "label": 24, "tail": 26, "score": 5, "document": 0}


def write_table(records: Iterable[Record], file: IO[str]) -> None:
    widths = list(_RELATION_COLUMNS.values())
    header = _row(list(_RELATION_COLUMNS), widths)
    for record in records:
        file.write(header)  # only now, so that an error at start-up prints nothing else
        header = ""
        document = "" if record.id is None else record.id
        for link in record.relations:
            cells = [link.head.text, link.label, link.tail.text, f"{link.score:.2f}", document]
            file.write(_row(cells, widths))
        file.flush()


def format_table(rows: Sequence[Sequence[Any]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "".join(_row(row, widths) for row in rows)


def _row(cells: Sequence[Any], widths: Sequence[int]) -> str:
    padded = (_printable(str(cell)).ljust(width) for cell, width in zip(cells, widths, strict=True))
    return "  ".join(padded).rstrip() + "\n"


def _printable(text: str) -> str:
    """Keep a cell on one line."""
    indent = text[: len(text) - len(text.lstrip(" "))]
    return indent + without_controls(" ".join(text.split()))


def without_controls(text: str) -> str:
    """Keep control characters from steering the terminal."""
    return "".join(
        "\ufffd" if unicodedata.category(each) in ("Cc", "Cs") and each not in "\n\t" else each
        for each in text
    )
