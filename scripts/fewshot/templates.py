"""Sentences made from the model-labelled wordings in assets/fewshot.

In Wikipedia's relations, the entities' types nearly give the label away. Here many relations
join the same types, so only the wording tells them, and their direction, apart.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..starter.written import Sentence, run_together

ASSETS = Path(__file__).parents[2] / "assets" / "fewshot"
_VERB_FRAMES = (
    "@1 {past} @2",
    "@1 {past} @2",
    "@1 has {participle} @2",
    "@1 reportedly {past} @2",
    "@2 was {participle} by @1",
    "@2 has been {participle} by @1",
    "@2, {participle} by @1, was in the news",
    "much was written about @1, having {participle} @2",
)
# Each adds words, or an entity that is in no relation.
_SETTINGS = (
    *4 * ["{}"],
    "{} last year",
    "according to the report, {}",
    "it emerged on Monday that {}",
    "{}, several sources confirmed",
    "few people remember that {}, although it was no secret at the time",
    "{}, said PER",
    "PER told reporters that {}",
    "{}, according to COMPANY",
    "a newspaper in CITY revealed that {}",
)
_JOINTS = (", while", ", and", ", but", ";", " after")


@dataclass(frozen=True)
class Template:
    label: str
    symmetric: bool
    types: tuple[str, str]
    description: str
    wordings: list[str]


def read_templates() -> Iterator[Template]:
    for line in _lines("relations.txt"):
        signature, description, *wordings = line.split(" | ")
        label, head, tail = signature.split()
        yield Template(label.rstrip("="), label.endswith("="), (head, tail), description, wordings)


def read_names() -> dict[str, list[str]]:
    rows = (line.split(": ") for line in _lines("names.txt"))
    return {kind: names.split(", ") for kind, names in rows}


def write_sentence(
    template: Template, others: Sequence[Template], names: dict[str, list[str]], rng: random.Random
) -> Sentence:
    """A fifth go on with a second fact, from `others`."""
    sentence = _clause(template, rng.choice(_SETTINGS), names, rng)
    if rng.random() < 0.2:
        first = Sentence(sentence.marked + rng.choice(_JOINTS), sentence.facts)
        sentence = run_together([first, _clause(rng.choice(others), "{}", names, rng)])
    start = sentence.marked.startswith("[") + 1
    return Sentence(f"{sentence.marked[:start].upper()}{sentence.marked[start:]}.", sentence.facts)


def _clause(
    template: Template, setting: str, names: dict[str, list[str]], rng: random.Random
) -> Sentence:
    wording = rng.choice(template.wordings)
    if "@1" not in wording:
        verb, space, particle = wording.partition(" ")
        forms = [form + space + particle for form in verb.split("/")]
        wording = rng.choice(_VERB_FRAMES).format(past=forms[0], participle=forms[-1])
    for kind in ("PER", "COMPANY", "CITY"):
        setting = setting.replace(kind, f"[{rng.choice(names[kind])}|{kind}]")
    text = setting.format(wording)
    order = sorted(["@1", "@2"], key=text.index)
    n_before = text[: text.index("@")].count("[")
    head = rng.choice(names[template.types[0]])
    tail = rng.choice([name for name in names[template.types[1]] if name != head])
    for slot, name, kind in zip(("@1", "@2"), (head, tail), template.types, strict=True):
        text = text.replace(slot, f"[{name}|{kind}]")
    fact = (n_before + order.index("@1"), template.label, n_before + order.index("@2"))
    return Sentence(text, [fact])


def _lines(name: str) -> list[str]:
    lines = (ASSETS / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]
