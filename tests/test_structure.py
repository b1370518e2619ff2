from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_gptre.nn.documents import PairNumbers
from spacy_gptre.nn.structure import PAIR_TYPES, TRANSFORMATIONS, Structure

from .document_helpers import DOCUMENT
from .helpers import make_nlp

# Words, sentence starts, and mentions with their entity. Some overlap, and one has two entities.
TEXTS = [
    (
        "Ida met Bo Xy , Ida . Then Bo left Tarn . Nothing happened",
        {0, 7, 12},
        [
            (0, 1, "a"),
            (2, 4, "b"),
            (3, 4, "c"),
            (5, 6, "a"),
            (8, 9, "b"),
            (10, 11, "c"),
            (10, 11, "a"),
        ],
    ),
    ("Kelmo hired Bo", {0}, [(0, 1, "a"), (2, 3, "b")]),
]


def prepare(backbone, **model):
    """Return the pipe with random bias terms, its input, and each piece's sentence and entities."""
    nlp = make_nlp(backbone, "gpt_doc_re", model=DOCUMENT | model, spans_key="mentions")
    pipe = nlp.get_pipe("gpt_doc_re")
    torch.manual_seed(0)
    for parameter in pipe.bundle.network.eval().head.reader.structure.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    docs, pieces = [], []
    for text, starts, mentions in reversed(TEXTS):  # windows are sorted by length
        words = text.split()
        doc = Doc(nlp.vocab, words, sent_starts=[index in starts for index in range(len(words))])
        doc.spans["mentions"] = [Span(doc, a, b, kb_id=name) for a, b, name in mentions]
        docs.append(doc)
        inner = [
            (sum(each <= i for each in starts), {name for a, b, name in mentions if a <= i < b})
            for i, word in enumerate(words)
            for _ in pipe.bundle.wordpieces(word)
        ]
        pieces.append([(None, set()), *inner, (None, set())])
    ((_, documents),) = pipe._pack([pipe._lay_out(doc, pipe.entities(doc)) for doc in docs])
    return pipe, docs, documents.parts[0], pieces


def pair_type(one, other):
    place = "intra" if one[0] == other[0] else "inter"
    if one[1] and other[1]:
        return f"{place}+{'coref' if one[1] & other[1] else 'relate'}"
    return "intraNE" if (one[1] or other[1]) and place == "intra" else None


def naive_bias(weights, head, query, key):
    bias = 0
    if "biaffine" in weights:
        bias = bias + query @ weights["biaffine"][head] @ key
    if "query" in weights:
        bias = bias + query @ weights["query"][head, :, 0]
    if "key" in weights:
        bias = bias + weights["key"][head, 0] @ key
    return bias + weights["prior"][head, 0, 0] if "prior" in weights else bias


@pytest.mark.parametrize(
    ("transformation", "without"),
    [(form, []) for form in ("biaffine", "decomposed")]
    + [("biaffine", [name]) for name in (*PAIR_TYPES, "biaffine", "prior")]
    + [("decomposed", names) for names in (["query"], ["key"], ["query", "prior"])],
)
@torch.no_grad()
def test_the_fast_bias_equals_the_formulas(backbone, transformation, without):
    pipe, _, part, pieces = prepare(backbone, transformation=transformation, without=without)
    module = pipe.bundle.network.head.reader.structure
    queries, keys = torch.randn(2, 2, 4, len(pieces[1]), 8)
    expected = torch.zeros(2, 4, len(pieces[1]), len(pieces[1]))
    met = set()
    for window, own in enumerate(pieces):
        for (i, one), (j, other) in product(enumerate(own), repeat=2):
            met.add(name := pair_type(one, other))
            if name and name not in without:
                weights = module.weights(1, PAIR_TYPES.index(name))
                assert set(weights) == set(TRANSFORMATIONS[transformation]) - set(without)
                for head in range(4):
                    query, key = queries[window, head, i], keys[window, head, j]
                    expected[window, head, i, j] = naive_bias(weights, head, query, key) / 8**0.5
    assert met == {*PAIR_TYPES, None}
    mask = part.batch.pieces.bias
    torch.testing.assert_close(module(Structure(part), 1, queries, keys, mask), expected + mask)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize(
    ("model", "is_plain"),
    [
        ({}, False),
        ({"transformation": "none"}, True),
        ({"without": list(PAIR_TYPES)}, True),
        ({"without": ["biaffine", "prior"]}, True),
    ],
)
@torch.no_grad()
def test_with_all_off_the_states_are_the_plain_transformers(checkpoints, family, model, is_plain):
    pipe, _, part, _ = prepare(checkpoints[family], **model)
    network = pipe.bundle.network
    states, _ = network.head.reader.encode(network.encoder, part, Structure(part))
    assert torch.equal(states, network.encoder(part.batch.ids, part.batch.pieces)) == is_plain


def test_the_mean_bias_of_a_prior_is_that_prior(backbone):
    pipe, docs, *_ = prepare(backbone, without=["biaffine", "inter+coref"])
    pipe.precision = "float32"
    module = pipe.bundle.network.head.reader.structure
    means = pipe.mean_bias(docs)
    assert means.pop("inter+coref") == [0, 0]
    for name, by_layer in means.items():
        priors = [module.weights(layer, PAIR_TYPES.index(name))["prior"] for layer in (0, 1)]
        assert by_layer == pytest.approx([each.mean().item() / 8**0.5 for each in priors], abs=1e-5)
    assert pipe.mean_bias(docs[:1])["inter+relate"] == [None, None]


@given(st.lists(st.integers(2, 7), min_size=1, max_size=5))
def test_pair_numbers_cover_each_pair_of_a_document_once(sizes):
    owners = [row for row, size in enumerate(sizes) for _ in range(size)]
    expected = [
        [a, b] for a, b in product(range(len(owners)), repeat=2) if a < b and owners[a] == owners[b]
    ]
    numbering = PairNumbers(torch.tensor(sizes))
    pairs = numbering.pairs(torch.arange(numbering.count))
    assert pairs.tolist() == expected
    assert numbering.of(pairs.flip(1)).tolist() == list(range(len(expected)))
