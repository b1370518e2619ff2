"""Write extracted relations, one record at a time."""

from collections.abc import Callable, Iterable
from typing import IO

from ..corpora import Record, jsonl
from .table import write_table

Writer = Callable[[Iterable[Record], IO[str]], None]
WRITERS: dict[str, Writer] = {"table": write_table, "jsonl": jsonl.write}
