"""Write the corpora of the document-level workflows."""

import random
from collections.abc import Iterable
from pathlib import Path

import spacy
import typer

from spacy_gptre.corpora import Record, read_records, write_records
from spacy_gptre.errors import GptreError

from ..fetch import locate
from ..starter.wikipedia import read_redocred_dev
from .labels import read_labels
from .rules import apply_rules, count_rules

app = typer.Typer(add_completion=False)
_GDA_URL = "https://bitbucket.org/alexwuhkucs/gda-extraction/get/fd4a7409365e.zip"


@app.command()
def docred(data: Path, output: Path, repeats: int = 3) -> None:
    """Use train_revised.json and train_distant.json if they are in DATA/redocred.

    Without the first, training takes DocRED's own labels as partial, and the revised development
    documents REPEATS times.
    """
    folder, labels = data / "redocred", read_labels(data)

    def named(records: Iterable[Record], *, partial: bool = False) -> list[Record]:
        records = [record for record in records if record.id not in reserved]
        for record in records:
            record.partial, record.meta = partial, {}
            for link in record.relations:
                link.label = labels[link.label][0]
        return records

    reserved: set[int | str | None] = set()
    revised, dev = map(named, read_redocred_dev(data))
    test = named(read_records(folder / "test_revised.json"))
    reserved.update(record.id for record in dev + test)
    if (folder / "train_revised.json").exists():
        train = named(read_records(folder / "train_revised.json")) + revised
    else:
        original = read_records(locate(data, "redocred/train_annotated.json.gz"))
        train, rules = named(original, partial=True), count_rules(revised)
        for record in train:
            apply_rules(record, rules)
        train += repeats * revised
    parts = {"train": train, "dev": dev, "test": test}
    if (folder / "train_distant.json").exists():
        parts["distant"] = named(read_records(folder / "train_distant.json"), partial=True)
    _write(parts, output)


@app.command()
def cdr(data: Path, output: Path) -> None:
    """The development set joins training, less 100 abstracts for tuning."""
    train, dev, test = (
        list(read_records(data / "cdr" / f"CDR_{name}Set.PubTator.txt"))
        for name in ("Training", "Development", "Test")
    )
    random.Random(0).shuffle(dev)
    _write({"train": train + dev[100:], "dev": dev[:100], "test": test}, output)


@app.command()
def gda(data: Path, output: Path) -> None:
    """Hold a fifth of training out as dev. DATA/gda_sample stands in for a missing DATA/gda."""
    folder = next((each for each in (data / "gda", data / "gda_sample") if each.is_dir()), None)
    if folder is None:
        raise GptreError(
            f"{data / 'gda'} is missing. Download {_GDA_URL}, and put its folders training_data "
            "and testing_data there."
        )
    train, test = (list(read_records(folder / name)) for name in ("training_data", "testing_data"))
    random.Random(0).shuffle(train)
    n_dev = max(1, len(train) // 5)
    _write({"train": train[n_dev:], "dev": train[:n_dev], "test": test}, output)


def _write(parts: dict[str, list[Record]], output: Path) -> None:
    nlp = spacy.blank("en")
    for name, records in parts.items():
        write_records(records, output / f"{name}.spacy", nlp)
        n_facts = sum(len(record.relations) + len(record.unplaced) for record in records)
        print(f"{name}: {len(records):,} documents, {n_facts:,} facts")


if __name__ == "__main__":
    try:
        app()
    except GptreError as error:
        raise SystemExit(f"Error: {error}") from None
