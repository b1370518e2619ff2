"""Check the spelling of a corpus's labels, and give readable names to those such as `P19`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import TypeAdapter

from ..errors import GptreError
from ..files import parse_json, read_lines
from .record import Record, reading


def check_spelling(records: Iterable[Record], name: str) -> Iterator[Record]:
    """Refuse two spellings of one label, which would split its examples between them."""
    first: dict[tuple[str, str], tuple[str, int]] = {}
    for number, record in enumerate(records, 1):
        labels = [("label", link.label) for link in record.relations]
        labels += [("entity type", mention.label) for mention in record.mentions()]
        for kind, label in labels:
            folded = unicodedata.normalize("NFKC", label).casefold().removesuffix(".") or label
            spelling, earlier = first.setdefault((kind, folded), (label, number))
            if spelling != label:
                raise GptreError(
                    f"{name}, record {number}: the {kind} {label!r} is spelt {spelling!r} in "
                    f"record {earlier}. Use one spelling, or names that clearly differ."
                )
        yield record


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
