"""The starter's labels, and how Wikidata's properties map onto them."""

import csv
from pathlib import Path

ASSETS = Path(__file__).parents[2] / "assets" / "starter"

with (ASSETS / "labels.tsv").open(encoding="utf-8") as _file:
    _ROWS = list(csv.DictReader(_file, delimiter="\t"))

MEANINGS = {row["label"]: row["meaning"] for row in _ROWS}
SYMMETRIC = tuple(row["label"] for row in _ROWS if row["inverse"] == row["property"])
# From a property to its label, and whether head and tail change places.
PROPERTIES = {row["inverse"]: (row["label"], True) for row in _ROWS if row["inverse"]} | {
    row["property"]: (row["label"], False) for row in _ROWS
}
