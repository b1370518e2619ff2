"""Add the facts that DocRED leaves out although they follow from those it has.

The rules are counted in fully annotated documents: one fact or a chain of two implies another.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from spacy_gptre.corpora.record import Link, Mention, Record, closest

_MIN_CONFIDENCE = 0.8
_MIN_SUPPORT = 10
Path = tuple[tuple[str, bool], ...]  # each step's label, and whether it runs from head to tail
Rules = dict[Path, list[str]]


def count_rules(documents: Iterable[Record]) -> Rules:
    paths: Counter[Path] = Counter()
    implied: Counter[tuple[Path, str]] = Counter()
    for document in documents:
        labels = _labels_by_pair(document)
        for head, path, tail in set(_paths(document)):
            paths[path] += 1
            implied.update((path, label) for label in labels.get((head, tail), ()))
    rules: Rules = defaultdict(list)
    for (path, label), count in sorted(implied.items()):
        if count >= max(_MIN_SUPPORT, _MIN_CONFIDENCE * paths[path]):
            rules[path].append(label)
    return dict(rules)


def apply_rules(document: Record, rules: Rules) -> None:
    mentions: dict[str, list[Mention]] = defaultdict(list)
    for mention in document.entities:
        mentions[mention.entity_id].append(mention)
    labels = _labels_by_pair(document)
    for head, path, tail in list(_paths(document)):
        for label in rules.get(path, ()):
            if label not in labels[head, tail]:
                labels[head, tail].add(label)
                ends = closest(mentions[head], mentions[tail])
                document.relations.append(Link(head=ends[0], label=label, tail=ends[1]))


def _labels_by_pair(document: Record) -> dict[tuple[str, str], set[str]]:
    labels = defaultdict(set)
    for link in document.relations:
        labels[link.head.entity_id, link.tail.entity_id].add(link.label)
    return labels


def _paths(document: Record) -> Iterator[tuple[str, Path, str]]:
    steps = defaultdict(list)
    for link in document.relations:
        head, tail = link.head.entity_id, link.tail.entity_id
        steps[head].append(((link.label, True), tail))
        steps[tail].append(((link.label, False), head))
    for start, firsts in steps.items():
        for first, middle in firsts:
            yield start, (first,), middle
            yield from ((start, (first, step), end) for step, end in steps[middle] if end != start)
