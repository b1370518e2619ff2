"""Split five relations of FewRelDe, five times, into the sizes of Eberts (2019), section 3.3."""

import random
from pathlib import Path

import spacy
import typer

from spacy_gptre.corpora import Record, read_records, write_records

# FewRelDe has only the first two of the thesis's relations.
LABELS = {
    "P27": "country_of_citizenship",
    "P84": "architect",
    "P102": "member_of_political_party",
    "P118": "league",
    "P177": "crosses",
}
PARTS = {"train": slice(30), "test": slice(30, 40), "dev": slice(40, None)}  # of each relation
N_SPLITS = 5


def main(data: Path, output: Path) -> None:
    by_label: dict[str, list[Record]] = {label: [] for label in LABELS.values()}
    for record in read_records(data / "de_fewrelde" / "fewrelde.json"):
        if label := LABELS.get(record.relations[0].label):
            record.relations[0].label = label
            by_label[label].append(record)
    nlp = spacy.blank("de")
    for seed in range(N_SPLITS):
        rng = random.Random(seed)
        shuffled = [rng.sample(records, len(records)) for records in by_label.values()]
        for name, part in PARTS.items():
            records = [record for own in shuffled for record in own[part]]
            write_records(records, output / str(seed) / f"{name}.spacy", nlp)


if __name__ == "__main__":
    typer.run(main)
