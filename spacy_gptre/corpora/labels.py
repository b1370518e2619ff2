"""Check the spelling of a corpus's labels, and give readable names to those such as `P19`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import TypeAdapter

from ..errors import GptreError
from ..files import parse_json, read_lines
from .record import Record, reading


class Spellings:
    """Refuses two spellings of one label, which would split its examples between them."""

    def __init__(self, name: object) -> None:
        self._name = name
        self._first: dict[tuple[str, str], tuple[str, str]] = {}

    def check(self, kind: str, label: str, place: str) -> None:
        folded = unicodedata.normalize("NFKC", label).casefold().removesuffix(".") or label
        spelling, earlier = self._first.setdefault((kind, folded), (label, place))
        if spelling != label:
            raise GptreError(
                f"{self._name}, {place}: the {kind} {label!r} is spelt {spelling!r} in "
                f"{earlier}. Use one spelling, or names that clearly differ."
            )


def check_spelling(records: Iterable[Record], name: str) -> Iterator[Record]:
    spellings = Spellings(name)
    for number, record in enumerate(records, 1):
        for link in record.relations:
            spellings.check("label", link.label, f"record {number}")
        for mention in record.mentions():
            spellings.check("entity type", mention.label, f"record {number}")
        yield record


def read_label_names(path: Path) -> dict[str, tuple[str, str]]:
    """Map each label to a name in snake_case, and a description that may be empty.

    The file is FewRel's `pid2name.json`, DocRED's `rel_info.json` or one like them.
    """
    data = parse_json("".join(read_lines(path)), path)
    with reading(str(path)):
        entries = TypeAdapter(dict[str, str | tuple[str, str]]).validate_python(data)
    names = {}
    for label, entry in entries.items():
        name, description = (entry, "") if isinstance(entry, str) else entry
        names[label] = ("_".join(re.findall(r"\w+", name.lower())) or label, description)
    return names


def rename_labels(records: Iterable[Record], names_file: Path) -> Iterator[Record]:
    names = read_label_names(names_file)
    for record in records:
        for link in record.relations:
            link.label = names.get(link.label, [link.label])[0]
        record.unplaced = [
            (head, names.get(label, [label])[0], tail) for head, label, tail in record.unplaced
        ]
        yield record
