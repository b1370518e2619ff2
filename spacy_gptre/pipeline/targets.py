"""Turn the annotation of gold Docs into a network's training targets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch

from ..annotation import Annotation
from ..nn.batch import ANY_TYPE, Gold, Scheme
from ..relations import extent
from .given import SpanIndex, Words, pack_entities
from .windows import Window

RULED_OUT = "`type_pairs` rules out their entity types"


def widen_scheme(scheme: Scheme, annotations: Iterable[Annotation]) -> Scheme:
    """Extend `scheme` until it covers these annotations."""
    labels: set[str] = set()
    types: set[str] = set()
    longest, nested = scheme.max_span_length, scheme.nested
    for annotation in annotations:
        labels.update(relation.label for relation in annotation.relations)
        for span in annotation.mentions.values():
            types.add(span.label_)
            longest = max(longest, len(span))
        nested = nested or annotation.has_overlap
    return replace(
        scheme,
        labels=(*scheme.labels, *sorted(labels.difference(scheme.labels))),
        entity_types=(*scheme.entity_types, *sorted(types - {"", *scheme.entity_types})),
        max_span_length=longest,
        nested=nested,
    )


class DocTargets:
    """One Doc's annotation, indexed so that a window finds its share quickly."""

    def __init__(self, annotation: Annotation) -> None:
        self.annotation = annotation
        self.entities = SpanIndex(annotation.mentions.values())
        rows = {extent(span): row for row, span in enumerate(self.entities.spans)}
        self._tails: dict[int, list[tuple[int, str | None]]] = defaultdict(list)
        links = [(each.head, each.tail, each.label) for each in annotation.relations]
        for head, tail, label in [*links, *((*pair, None) for pair in annotation.unrelated)]:
            self._tails[rows[extent(head)]].append((rows[extent(tail)], label))

    def within(self, window: Window) -> tuple[dict[Words, str], list[tuple]]:
        """Return the window's entities with their types, and its pairs.

        A pair is (head words, tail words, label or None, an id that is unique in the Doc).
        """
        located = self.entities.within(window)
        pairs = [
            (words, located[tail], label, (head, tail, label))
            for head, words in located.items()
            for tail, label in self._tails.get(head, ())
            if located.get(tail, words) != words
        ]
        return {words: self.entities.spans[row].label_ for row, words in located.items()}, pairs


def pack_gold(
    windows: Sequence[Window], targets: Sequence[DocTargets], scheme: Scheme, device: torch.device
) -> Gold:
    located, relations, unrelated = [], [], []
    n_entities = 0
    for window in windows:
        entities, pairs = targets[window.doc_index].within(window)
        located.append(entities.items())
        rows = {words: n_entities + row for row, words in enumerate(entities)}
        for head, tail, label, _ in pairs:
            if label is None:
                unrelated.append((rows[head], rows[tail]))
            else:
                relations.append((rows[head], rows[tail], scheme.labels.index(label)))
        n_entities += len(entities)

    def indices(values: list, width: int) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=device).view(len(values), width)

    docs = [targets[window.doc_index].annotation for window in windows]
    return Gold(
        **vars(pack_entities(windows, located, scheme, device)),
        relations=indices(relations, 3),
        unrelated=indices(unrelated, 2),
        pairs_partial=torch.tensor([doc.pairs_partial for doc in docs], device=device),
        spans_partial=torch.tensor([doc.spans_partial for doc in docs], device=device),
    )


def count_unreachable(
    windows: Iterable[Window], targets: DocTargets, scheme: Scheme, *, finds_entities: bool
) -> tuple[int, int]:
    """Count the Doc's relations that no window could yield, then those that types rule out."""
    in_reach, allowed = set(), set()
    for window in windows:
        types, pairs = targets.within(window)
        for head, tail, label, identity in pairs:
            length = max(head[1] - head[0], tail[1] - tail[0])
            if label and not (finds_entities and length > scheme.max_span_length):
                in_reach.add(identity)
                if types_fit(scheme, label, [types[head], types[tail]]):
                    allowed.add(identity)
    return len(targets.annotation.relations) - len(in_reach), len(in_reach) - len(allowed)


def types_fit(scheme: Scheme, label: str, types: list[str]) -> bool:
    orders = [types, types[::-1]] if label in scheme.symmetric else [types]
    return label not in scheme.type_pairs or any(
        head in (ANY_TYPE, order[0]) and tail in (ANY_TYPE, order[1])
        for head, tail in scheme.type_pairs[label]
        for order in orders
    )
