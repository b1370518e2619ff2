"""Write the few-shot encoder's corpora, and its labels' descriptions.

Training has no sentence with a relation of FewRel's val_wiki.json or its inverse property, nor
with one that is held out for dev.
"""

import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import spacy
import typer

from spacy_gptre.corpora import Record, read_records, write_records
from spacy_gptre.corpora.labels import read_label_names

from ..fetch import locate
from ..starter.corpus import letters
from ..starter.labels import MEANINGS, PROPERTIES, SYMMETRIC
from ..starter.wikipedia import merge_by_text, read_fewrel, split_into_sentences
from ..starter.written import collect_names, read_training_sentences, swap_names
from .templates import read_names, read_templates, write_sentence

# Each line's two are easily confused, so that dev is about as hard as new labels are.
HELD_OUT = frozenset(
    """director screenwriter
    developer publisher
    mouth_of_the_watercourse tributary
    platform operating_system
    winner participating_team
    mountain_range located_on_terrain_feature""".split()
)
_HELD_OUT_TEMPLATES = slice(1, None, 16)
_SENTENCES_PER_TEMPLATE = 60
_DEV_SENTENCES = 30  # for each label, from each source


def main(data: Path, output: Path) -> None:
    rng = random.Random(0)
    test = list(read_records(data / "fewrel/val_wiki.json"))
    test_labels = {PROPERTIES[record.relations[0].label][0] for record in test}

    def sentences(name: str, trusted_share: float) -> list[Record]:
        documents = read_records(locate(data, f"redocred/{name}"))
        return [each for one in documents for each in split_into_sentences(one, trusted_share, rng)]

    fewrel = merge_by_text(each for part in read_fewrel(data) for each in part)
    docred, redocred = sentences("train_annotated.json.gz", 0.5), sentences("dev_revised.json", 1)
    written = read_training_sentences()
    names = collect_names(written) | read_names()
    plain = [swap_names(sentence, names, rng).to_record() for sentence in written]
    templates = list(read_templates())
    dev_templates = templates[_HELD_OUT_TEMPLATES]
    made = [
        write_sentence(template, group, names, rng).to_record()
        for group in (dev_templates, [each for each in templates if each not in dev_templates])
        for template in _SENTENCES_PER_TEMPLATE * group
    ]

    held_out = HELD_OUT | {template.label for template in dev_templates}
    reserved = set(map(letters, test))
    train: list[Record] = []
    dev: list[Record] = []
    for source in (fewrel, docred + redocred, plain, made):
        usable = [
            each
            for each in rng.sample(source, len(source))
            if len(each.entities) > 1
            and test_labels.isdisjoint(_labels(each))
            and letters(each) not in reserved
        ]
        train += [each for each in usable if held_out.isdisjoint(_labels(each))]
        dev += _a_few_of_each(usable, held_out)
    for name, records in (("train", train), ("dev", dev)):
        write_records(records, output / f"{name}.spacy", spacy.blank("en"))
        labels = {label for each in records for label in _labels(each)}
        print(f"{name}: {len(records):,} sentences, {len(labels)} labels")

    descriptions = {
        label: meaning.replace("{head}", "the head").replace("{tail}", "the tail")
        for label, meaning in MEANINGS.items()
    }
    wikidata = read_label_names(data / "fewrel/pid2name.json")
    in_fewrel = {label for record in fewrel for label in _labels(record)}
    for property_id, (label, inverted) in PROPERTIES.items():
        if label in in_fewrel and not inverted:
            descriptions[label] = wikidata[property_id][1]
    descriptions |= {each.label: each.description for each in templates}
    symmetric = {*SYMMETRIC, *(each.label for each in templates if each.symmetric)}
    for name, records in (("train", train), ("dev", dev)):
        rows = (
            {"label": label, "description": descriptions[label], "symmetric": label in symmetric}
            for label in sorted({label for each in records for label in _labels(each)})
        )
        (output / f"{name}-labels.jsonl").write_text("\n".join(map(json.dumps, rows)))


def _labels(record: Record) -> set[str]:
    return {link.label for link in record.relations}


def _a_few_of_each(records: Iterable[Record], labels: frozenset[str]) -> Iterator[Record]:
    """Pairs with other labels become unrelated: they have none of these."""
    counts: Counter[str] = Counter()
    for record in records:
        if any(counts[label] < _DEV_SENTENCES for label in labels & _labels(record)):
            counts.update(_labels(record))
            links = [
                link if link.label in labels else link.model_copy(update={"label": "none"})
                for link in record.relations
            ]
            yield Record.model_validate(dict(record) | {"relations": links})


if __name__ == "__main__":
    typer.run(main)
