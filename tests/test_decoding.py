from itertools import combinations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_gptre.nn.exhaustive_head import search_triples
from spacy_gptre.nn.span_pair_head import CANDIDATE_THRESHOLD, select_spans

from .helpers import EXHAUSTIVE, TEXT, train

seeds = st.integers(0, 10_000)


def all_spans(n_words, longest=3):
    return [
        (start, end) for start, end in combinations(range(n_words + 1), 2) if end - start <= longest
    ]


def touch(one, other):
    return one[0] < other[1] and other[0] < one[1]


def brute_force(spans, logit, floors, allow_overlap, filter_intersecting):
    """The thesis's procedure: score every triple, sort, then filter."""
    candidates = [
        (logit(head, tail, label), head, tail, label)
        for head, tail, label in product(range(len(spans)), range(len(spans)), range(len(floors)))
        if head != tail and (allow_overlap or not touch(spans[head], spans[tail]))
    ]
    kept = []
    for value, head, tail, label in sorted(candidates, reverse=True):
        intersects = filter_intersecting and any(
            label == other and touch(spans[head], spans[one]) and touch(spans[tail], spans[two])
            for one, two, other, _ in kept
        )
        if value >= floors[label] and not intersects:
            kept.append((head, tail, label, value))
    return kept


@given(
    seeds,
    st.integers(1, 6),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
    st.sampled_from([-np.inf, 0, 1.5]),
)
def test_fast_search_equals_brute_force(seed, n_words, n_labels, allow_overlap, filtering, floor):
    rng = np.random.default_rng(seed)
    spans = all_spans(n_words)
    as_head, as_tail = rng.normal(size=(2, len(spans), n_labels))
    floors = floor + rng.normal(size=n_labels)
    found = search_triples(
        np.array(spans),
        as_head,
        as_tail,
        floors,
        allow_overlap=allow_overlap,
        filter_intersecting=filtering,
    )

    def logit(head, tail, label):
        return as_head[head, label] + as_tail[tail, label]

    assert list(found) == brute_force(spans, logit, floors, allow_overlap, filtering)


def test_exhaustive_scores_follow_the_thesis_formula(checkpoints):
    nlp = train(
        checkpoints["openai-gpt"], steps=3, model=EXHAUSTIVE, precision="float32", threshold=0
    )
    network = nlp.get_pipe("gpt_joint_re").bundle.network
    seen = {}
    network.encoder.register_forward_hook(lambda _, inputs, states: seen.update(states=states))
    doc = nlp(TEXT)
    states = seen["states"]  # the start marker, one piece for each word, and the end marker
    assert len(states) == len(doc) + 2
    assert doc._.relations
    for relation in doc._.relations:
        sums = [
            states[span.start + 1 : span.end + 1].sum(0) for span in (relation.head, relation.tail)
        ]
        row = network.head.scheme.labels.index(relation.label)
        logit = network.head.weight.data[row].flatten() @ torch.cat([*sums, states[-1]])
        assert relation.score == pytest.approx(
            (logit + network.head.bias.data[row]).sigmoid().item(), abs=1e-5
        )


@given(seeds, st.integers(1, 8), st.booleans())
def test_selected_spans_never_cross(seed, n_words, nested):
    spans = all_spans(n_words, longest=4)
    certainty = np.random.default_rng(seed).random(len(spans)) ** 2
    rows = select_spans(torch.tensor(spans), torch.tensor(certainty), nested=nested).tolist()
    for one, other in combinations(rows, 2):
        words = [set(range(*spans[row])) for row in (one, other)]
        assert words[0].isdisjoint(words[1]) or (
            nested and (words[0] < words[1] or words[1] < words[0])
        )
    for row in set(range(len(spans))) - set(rows):
        beaten = any(
            touch(spans[row], spans[other]) and certainty[other] > certainty[row] for other in rows
        )
        assert beaten or certainty[row] < CANDIDATE_THRESHOLD
