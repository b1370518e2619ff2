"""Turn the annotation of gold Docs into a network's training targets."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch

from ..annotation import Annotation
from ..nn.batch import UNTYPED, Gold, Scheme
from ..relations import extent
from .windows import Window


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
        self.pairs_partial = annotation.pairs_partial
        self.spans_partial = annotation.spans_partial
        self._mentions = [annotation.mentions[key] for key in sorted(annotation.mentions)]
        self._starts, self._ends = [], []
        for span in self._mentions:
            # Tokens of whitespace at its edges must not push a span out of its sentence.
            words = [token.i for token in span if not token.is_space] or [span.start]
            self._starts.append(words[0])
            self._ends.append(words[-1] + 1)
        rows = {extent(span): row for row, span in enumerate(self._mentions)}
        self._tails: dict[int, list[tuple[int, str | None]]] = defaultdict(list)
        links = [(each.head, each.tail, each.label) for each in annotation.relations]
        for head, tail, label in [*links, *((*pair, None) for pair in annotation.unrelated)]:
            self._tails[rows[extent(head)]].append((rows[extent(tail)], label))

    def within(self, window: Window) -> tuple[dict[tuple[int, int], str], list[tuple]]:
        """Return the window's entities with their types, and its pairs.

        A pair is (head words, tail words, label or None, an id that is unique in the Doc).
        """
        first, last = window.tokens[0], window.tokens[-1]
        located = {}
        for row in range(bisect_left(self._starts, first), bisect_left(self._starts, last + 1)):
            if self._ends[row] <= last + 1 and (words := window.locate(self._mentions[row])):
                located[row] = words
        pairs = [
            (words, located[tail], label, (head, tail, label))
            for head, words in located.items()
            for tail, label in self._tails.get(head, ())
            if located.get(tail, words) != words
        ]
        return {words: self._mentions[row].label_ for row, words in located.items()}, pairs


def pack_gold(
    windows: Sequence[Window], targets: Sequence[DocTargets], scheme: Scheme, device: torch.device
) -> Gold:
    spans: list[tuple[int, int]] = []
    types, relations, unrelated = [], [], []
    n_words = 0
    for window in windows:
        entities, pairs = targets[window.doc_index].within(window)
        rows = {words: len(spans) + row for row, words in enumerate(entities)}
        spans += [(n_words + start, n_words + end) for start, end in entities]
        types += [
            scheme.entity_types.index(name) if name else UNTYPED for name in entities.values()
        ]
        for head, tail, label, _ in pairs:
            if label is None:
                unrelated.append((rows[head], rows[tail]))
            else:
                relations.append((rows[head], rows[tail], scheme.labels.index(label)))
        n_words += len(window.tokens)

    def indices(values: list, *shape: int) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=device).view(len(values), *shape)

    docs = [targets[window.doc_index] for window in windows]
    return Gold(
        spans=indices(spans, 2),
        types=indices(types),
        relations=indices(relations, 3),
        unrelated=indices(unrelated, 2),
        pairs_partial=torch.tensor([doc.pairs_partial for doc in docs], device=device),
        spans_partial=torch.tensor([doc.spans_partial for doc in docs], device=device),
    )


def count_reachable(windows: Iterable[Window], targets: DocTargets, max_span_length: int) -> int:
    """Count the Doc's relations that some window could yield."""
    return len(
        {
            identity
            for window in windows
            for head, tail, label, identity in targets.within(window)[1]
            if label and max(head[1] - head[0], tail[1] - tail[0]) <= max_span_length
        }
    )
