"""Our own JSON Lines: one record a line."""

import json
from collections.abc import Iterable, Iterator
from typing import IO

from ..files import parse_json_lines
from ..text import replace_surrogates
from .record import Record, reading


def read(lines: Iterable[str], name: str) -> Iterator[Record]:
    for number, item in parse_json_lines(lines, name):
        with reading(f"{name}, line {number}"):
            record = Record.model_validate(item)
        yield record


def write(records: Iterable[Record], file: IO[str]) -> None:
    for record in records:
        line = replace_surrogates(json.dumps(record.to_json(), ensure_ascii=False))
        for separator in "\x85\u2028\u2029":  # some readers end a line at these
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        print(line, file=file, flush=True)
