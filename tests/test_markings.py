"""What each marking feeds the transformer, and how the ablations change its weights."""

import pytest
import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Span

from spacy_gptre import GptreError
from spacy_gptre.nn.markings import MARKINGS
from spacy_gptre.nn.packing import Packing

from .helpers import make_examples, train_classifier

OUR_MARKINGS = ("indicators_mixed", "punctuation_indicators")
WORDS = "ada lund works for norvane and kelmo hired bo".split()
places = st.tuples(st.integers(0, len(WORDS) - 1), st.integers(1, 3)).map(
    lambda place: (place[0], min(sum(place), len(WORDS)))
)


def start(folder, marking, steps=2, **model):
    model |= {"marking": marking}
    settings = {"spans_key": "sc", "threshold": 0, "precision": "float32"}
    return train_classifier(folder, steps=steps, model=model, **settings)


def make_doc(nlp, entities, words=WORDS):
    doc = nlp.make_doc(" ".join(words))
    doc.spans["sc"] = [Span(doc, *entity) for entity in entities]
    return doc


def scores(doc):
    return {
        ((each.head.start, each.head.end), (each.tail.start, each.tail.end), each.label): each.score
        for each in doc._.relations
    }


def encode_naively(bundle, marking, first, second):
    """Follow the thesis for one pair. Each of these words is one piece."""
    encoder, rewriter = bundle.network.encoder, bundle.network.head.marking.rewriter
    pieces = bundle.wordpieces
    ids = [*pieces.start, *(piece for word in WORDS for piece in pieces(word)), *pieces.end]
    assert len(ids) == len(WORDS) + 2
    opening, *words, closing = encoder.embed(torch.tensor(ids))
    inputs = [opening, *words, closing]
    if marking == "entity_indicators":
        inputs = [opening]
        for index, word in enumerate([*words, closing]):
            borders = zip((*first, *second), rewriter.markers, strict=True)
            inputs += [*(marker for border, marker in borders if border == index), word]
    elif marking == "entities_only":
        inputs = [
            opening,
            *words[slice(*first)],
            *rewriter.separator,
            *words[slice(*second)],
            closing,
        ]
    elif marking == "distance_embeddings":
        for table, entity in zip(rewriter.distances, (first, second), strict=True):
            for index in range(len(inputs)):
                distance = min((index - 1 - each for each in range(*entity)), key=abs)
                inputs[index] = inputs[index] + table[len(table) // 2 + distance]
    packing = Packing(torch.tensor([len(inputs)]))
    states = encoder.encode(torch.stack(inputs), packing.position, packing)

    def mean(start=None, end=None):
        rows = states[1:-1][start:end]
        return rows.sum(0) / max(len(rows), 1)

    parts = {
        "mixed": [mean(*first), mean(*second), states[-1]],
        "entity_average": [mean(*first), mean(*second), mean()],
        "segment_average": [
            *(mean(0, first[0]), mean(*first), mean(first[1], second[0])),
            *(mean(*second), mean(max(first[1], second[1]))),
        ],
    }
    return torch.cat(parts.get(marking, [states[-1]]))


@pytest.mark.parametrize("marking", [name for name in MARKINGS if name not in OUR_MARKINGS])
def test_packed_markings_equal_the_thesis_pair_by_pair(checkpoints, marking):
    nlp = start(checkpoints["openai-gpt"], marking)
    bundle = nlp.get_pipe("gpt_relcls").bundle
    head = bundle.network.head

    @given(st.lists(places, min_size=2, max_size=4, unique=True))
    def check(entities):
        other = make_doc(nlp, [(0, 1), (2, 3)], WORDS[:4])
        found = scores(list(nlp.pipe([other, make_doc(nlp, entities)]))[1])
        first, second = sorted(entities[:2])
        with torch.no_grad():
            vector = encode_naively(bundle, marking, first, second)
            logits = head.weight @ vector + head.bias
            shares = torch.cat([head.unrelated @ vector, logits.flatten()]).softmax(0)
        labels = head.scheme.labels
        assert [
            found[*pair, label] for label in labels for pair in ((first, second), (second, first))
        ] == pytest.approx(shares[1:].tolist(), abs=1e-4)

    check()


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_appended_markers_are_hidden_from_the_text_and_from_other_entities(checkpoints, family):
    nlp = start(checkpoints[family], "appended_markers", steps=20)

    @given(st.lists(places, min_size=3, max_size=6, unique=True))
    def check(entities):
        alone = scores(nlp(make_doc(nlp, entities[:2])))
        other = make_doc(nlp, [(0, 1), (2, 3)], WORDS[:4])
        together = scores(list(nlp.pipe([other, make_doc(nlp, entities)]))[1])
        assert len(alone) == 4
        assert {key: together[key] for key in alone} == pytest.approx(alone, abs=1e-4)

    check()


def test_appended_markers_let_a_causal_model_see_what_follows(checkpoints):
    nlp = start(checkpoints["gpt2"], "appended_markers")
    vectors = []
    appended = nlp.get_pipe("gpt_relcls").bundle.network.head.appended
    appended.register_forward_hook(lambda _, inputs, outputs: vectors.append(outputs[1]))
    for last in ("today", "Tarn"):
        nlp(make_doc(nlp, [(0, 1), (2, 3)], [*WORDS, last]))
    assert not torch.allclose(*vectors, atol=1e-4)


def changed_weights(folder, steps, **model):
    before, after = (
        nlp.get_pipe("gpt_relcls").bundle.network.encoder.state_dict()
        for nlp in (start(folder, "mixed", 0), start(folder, "mixed", steps, **model))
    )
    return {name for name in before if not torch.equal(before[name], after[name])}, set(before)


def test_ablations_change_the_weights_they_name(checkpoints):
    folder = checkpoints["openai-gpt"]
    changed, names = changed_weights(folder, 2)
    assert changed == names - {"words"}
    assert changed_weights(folder, 2, backbone_rate=0)[0] == set()
    assert changed_weights(folder, 0, pretrained="embeddings")[0] == names - {"words"}
    assert changed_weights(folder, 0, pretrained="none")[0] == names


def test_random_weights_train_their_words_and_load_as_saved(backbone, tmp_path):
    untrained, nlp = (start(backbone, "mixed", steps, pretrained="none") for steps in (0, 2))
    assert not torch.equal(
        *(each.get_pipe("gpt_relcls").bundle.network.encoder.words for each in (untrained, nlp))
    )
    nlp.to_disk(tmp_path)
    loaded = spacy.load(tmp_path)
    assert scores(loaded(make_doc(loaded, [(0, 2), (4, 5)]))) == scores(
        nlp(make_doc(nlp, [(0, 2), (4, 5)]))
    )
    with pytest.raises(GptreError, match="discard"):
        train_classifier("", weights=str(tmp_path), model={"pretrained": "none"})


@pytest.mark.parametrize("marking", ["entity_indicators", "segment_average", "appended_markers"])
def test_the_lm_loss_grows_with_alpha(checkpoints, marking):
    def first_loss(alpha):
        nlp = start(checkpoints["openai-gpt"], marking, 0, lm_weight=alpha)
        return nlp.update(make_examples(nlp))["gpt_relcls"]

    none, half, whole = map(first_loss, (0.0, 0.5, 1.0))
    assert half - none > 1
    assert whole - none == pytest.approx(2 * (half - none), rel=1e-3)


@pytest.mark.parametrize("family", ["openai-gpt", "bert"])
def test_punctuation_indicators_start_as_the_backbones_own_marks(checkpoints, family):
    bundle = start(checkpoints[family], "punctuation_indicators", 0).get_pipe("gpt_relcls").bundle
    encoder = bundle.network.encoder
    marks = encoder.words[[bundle.wordpieces(mark)[-1] for mark in '**"".']]
    assert torch.equal(bundle.network.head.marking.rewriter.markers, marks[:4])
    assert torch.equal(encoder.markers, marks[4].expand_as(encoder.markers))
