"""The layout of the GDA corpus: a folder with abstracts.txt, anns.txt and labels.csv."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import GptreError
from ..files import read_lines
from .pubtator import Abstract, split_cells
from .record import Record, reading
from .tables import read_table

LABEL = "associated_with"  # from the gene to the disease
_FILES = ("abstracts.txt", "anns.txt", "labels.csv")


def recognises(path: Path) -> bool:
    """`path` is the folder or one of its three files."""
    folder = path.parent if path.name in _FILES else path
    return sum((folder / name).is_file() for name in _FILES) > 1


def read(path: Path) -> Iterator[Record]:
    texts, mentions, labels = ((path if path.is_dir() else path.parent) / name for name in _FILES)
    abstracts = _read_abstracts(texts)

    def abstract_of(identity: str) -> Abstract:
        if identity not in abstracts:
            raise ValueError(f"{texts.name} has no abstract with the id {identity!r}")
        return abstracts[identity]

    for number, line in enumerate(read_lines(mentions), 1):
        if line.strip():
            identity, *cells = split_cells(line)
            with reading(f"{mentions}, line {number}"):
                abstract_of(identity).add_mention(cells)
    for number, row in read_table(labels, "pmid"):
        with reading(f"{labels}, line {number}"):
            if not {"pmid", "geneid", "diseaseid"} <= set(row) or row.get("label") not in (
                "0",
                "1",
            ):
                raise ValueError("a row needs a pmid, a geneId, a diseaseId and a label of 1 or 0")
            label = LABEL if row["label"] == "1" else "no_relation"
            abstract_of(row["pmid"]).facts.append((row["geneid"], label, row["diseaseid"]))
    return (abstract.to_record() for abstract in abstracts.values())


def _read_abstracts(path: Path) -> dict[str, Abstract]:
    """A record is a line with its id, one with its title, and usually one with its abstract."""
    records: dict[str, list[str]] = {}
    lines: list[str] = []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip().isdecimal():
            if line.strip() in records:
                raise GptreError(f"{path}, line {number}: this id comes twice. Remove one record.")
            lines = records[line.strip()] = []
        elif line.strip():
            if not records:
                raise GptreError(
                    f"{path}, line {number}: a text needs a line with its id above it."
                )
            lines.append(line.removesuffix("\n"))
    if not records:
        raise GptreError(f"{path} holds no records. Check that it is the right file.")
    return {identity: Abstract(identity, " ".join(each)) for identity, each in records.items()}
