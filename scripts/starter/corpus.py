"""Write the starter's training and development corpora."""

import random
from pathlib import Path

import spacy
import typer

from spacy_gptre.corpora import Record, read_records, write_records

from ..fetch import locate
from .labels import ASSETS
from .wikipedia import merge_by_text, read_fewrel, read_redocred_dev, split_into_sentences
from .written import (
    collect_names,
    read_sentences,
    read_training_sentences,
    run_together,
    swap_names,
)


def main(data: Path, output: Path, trusted_share: float = 0.5, n_swaps: int = 3) -> None:
    """trusted_share: DocRED misses most facts, so only this share of other pairs is negative."""
    rng = random.Random(0)
    fewrel, fewrel_held_out = read_fewrel(data)
    redocred, redocred_held_out = read_redocred_dev(data)

    def sentences(documents: list[Record], share: float = 1.0) -> list[Record]:
        return [
            each for document in documents for each in split_into_sentences(document, share, rng)
        ]

    docred = list(read_records(locate(data, "redocred/train_annotated.json.gz")))
    train = merge_by_text(fewrel) + sentences(docred, trusted_share) + 2 * sentences(redocred)

    written = read_training_sentences()
    names = collect_names(written)
    people = [
        mention.text or "" for each in docred for mention in each.entities if mention.label == "PER"
    ]
    names["PER"] += rng.sample(people, min(len(people), len(names["PER"])))
    varied = [swap_names(sentence, names, rng) for sentence in n_swaps * written]
    long = [run_together(rng.sample(varied, rng.randint(2, 6))) for _ in range(len(written) // 3)]
    train += [sentence.to_record() for sentence in written + varied + long]

    dev = merge_by_text(fewrel_held_out) + sentences(redocred_held_out)
    dev += [sentence.to_record() for sentence in read_sentences(ASSETS / "plain-dev.txt")]
    # FewRel and DocRED both come from Wikipedia, and share some sentences.
    test = sentences(list(read_records(locate(data, "redocred/test_revised.json"))))
    test += [sentence.to_record() for sentence in read_sentences(ASSETS / "plain-test.txt")]
    reserved = {letters(record) for record in dev + test}
    train = [record for record in train if letters(record) not in reserved]

    for name, records in (("train", train), ("dev", dev)):
        write_records(records, output / f"{name}.spacy", spacy.blank("en"))
        n_relations = sum(len(each.relations) for each in records)
        print(f"{name}: {len(records):,} sentences, {n_relations:,} relations")


def letters(record: Record) -> str:
    return "".join(filter(str.isalnum, record.text.lower()))


if __name__ == "__main__":
    typer.run(main)
