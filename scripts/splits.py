"""Split SemEval and FewRel as Eberts (2019) does, and hold a tenth of training out as dev."""

import random
from collections import defaultdict
from pathlib import Path

import spacy
import typer

from spacy_gptre.corpora import Record, read_records, write_records
from spacy_gptre.corpora.labels import rename_labels

from .fetch import locate

app = typer.Typer(add_completion=False)


@app.command()
def semeval(data: Path, output: Path, other: bool = True) -> None:
    """--no-other leaves out the sentences labelled Other, as joint extraction does."""
    train, test = (
        [
            each
            for each in read_records(data / "semeval2010_task8" / name)
            if other or each.relations
        ]
        for name in ("TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT")
    )
    _write(train, test, output)


@app.command()
def fewrel(data: Path, output: Path) -> None:
    """Join the 80 public relations, and test on a seventh of each: 100 of 700 in the full files."""
    by_label: dict[str, list[Record]] = defaultdict(list)
    for name in ("fewrel/train_wiki.json", "fewrel/val_wiki.json"):
        for record in rename_labels(
            read_records(locate(data, name)), data / "fewrel/pid2name.json"
        ):
            by_label[record.relations[0].label].append(record)
    train, test = [], []
    for records in by_label.values():
        random.Random(0).shuffle(records)
        test += records[: len(records) // 7]
        train += records[len(records) // 7 :]
    _write(train, test, output)


def _write(train: list[Record], test: list[Record], output: Path) -> None:
    random.Random(0).shuffle(train)
    n_dev = len(train) // 10
    parts = {"train": train[n_dev:], "dev": train[:n_dev], "train-and-dev": train, "test": test}
    nlp = spacy.blank("en")
    for name, records in parts.items():
        write_records(records, output / f"{name}.spacy", nlp)
        print(f"{name}: {len(records):,} sentences")


if __name__ == "__main__":
    app()
