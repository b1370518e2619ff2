"""The model-labelled sentences in assets/starter, and variations on them.

A line reads `[Ada Lund|PER] lives in [Oslo|CITY]. => 1 residence 2`.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spacy_gptre.corpora.record import Link, Mention, Record

from .labels import ASSETS

_MARK = re.compile(r"\[([^\[\]|]+)\|(\w+)\]")
# The files' types are finer than DocRED's, so that a swapped name still fits its sentence.
_COARSE = {
    "COMPANY": "ORG",
    "SCHOOL": "ORG",
    "TEAM": "ORG",
    "CITY": "LOC",
    "COUNTRY": "LOC",
    "WORK": "MISC",
    "PRODUCT": "MISC",
}
_SWAPPED = ("PER", "COMPANY", "SCHOOL", "TEAM", "CITY", "COUNTRY", "WORK", "PRODUCT")


@dataclass(frozen=True)
class Sentence:
    marked: str
    facts: list[tuple[int, str, int]]  # the ends count the marked spans from 0

    def to_record(self) -> Record:
        entities = []
        removed = 0
        for match in _MARK.finditer(self.marked):
            name, kind = match.groups()
            start = match.start() - removed
            entities.append(
                Mention(start=start, end=start + len(name), label=_COARSE.get(kind, kind))
            )
            removed += len(match[0]) - len(name)
        text = _MARK.sub(r"\1", self.marked)
        links = [
            Link(head=entities[head], label=label, tail=entities[tail])
            for head, label, tail in self.facts
        ]
        return Record(text=text, entities=entities, relations=links, sentences=[(0, len(text))])


def read_training_sentences() -> list[Sentence]:
    return [each for path in sorted(ASSETS.glob("written/*.txt")) for each in read_sentences(path)]


def read_sentences(path: Path) -> list[Sentence]:
    sentences = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            marked, facts = line.split(" =>")
            triples = (fact.split() for fact in facts.split(";") if fact.strip())
            sentences.append(
                Sentence(
                    marked, [(int(head) - 1, label, int(tail) - 1) for head, label, tail in triples]
                )
            )
    return sentences


def collect_names(sentences: Iterable[Sentence]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for sentence in sentences:
        for name, kind in _MARK.findall(sentence.marked):
            names[kind].append(name)
    return names


def swap_names(sentence: Sentence, names: dict[str, list[str]], rng: random.Random) -> Sentence:
    """With other names, only the wording can tell the model what is related."""
    swaps = {
        name: rng.choice(names[kind])
        for name, kind in _MARK.findall(sentence.marked)
        if kind in _SWAPPED
    }
    marked = _MARK.sub(
        lambda match: f"[{swaps.get(match[1], match[1])}|{match[2]}]", sentence.marked
    )
    return Sentence(marked.removesuffix(".") if rng.random() < 0.15 else marked, sentence.facts)


def run_together(sentences: Sequence[Sentence]) -> Sentence:
    """Join sentences without their full stops, as in lists, headlines and transcripts."""
    facts = []
    n_spans = 0
    for sentence in sentences:
        facts += [(n_spans + head, label, n_spans + tail) for head, label, tail in sentence.facts]
        n_spans += len(_MARK.findall(sentence.marked))
    return Sentence(" ".join(sentence.marked.removesuffix(".") for sentence in sentences), facts)
