"""Give readable names to labels such as Wikidata's `P19`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import TypeAdapter

from ..files import parse_json, read_lines
from .record import Record, reading


def rename_labels(records: Iterable[Record], names_file: Path) -> Iterator[Record]:
    """Use FewRel's `pid2name.json`, DocRED's `rel_info.json` or a file like them, in snake_case."""
    data = parse_json("".join(read_lines(names_file)), names_file)
    with reading(str(names_file)):
        entries = TypeAdapter(dict[str, str | tuple[str, str]]).validate_python(data)
    names = {
        label: "_".join(re.findall(r"\w+", (entry if isinstance(entry, str) else entry[0]).lower()))
        for label, entry in entries.items()
    }
    for record in records:
        for link in record.relations:
            link.label = names.get(link.label) or link.label
        yield record
