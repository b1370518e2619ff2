import pytest
import spacy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Span
from spacy.training import Example

from spacy_gptre import GptreError
from spacy_gptre.nn import document_head
from spacy_gptre.pipeline import documents, passages

from .document_helpers import (
    ACROSS,
    DOCUMENT,
    FACTS_ACROSS,
    STORIES,
    add_names,
    story_examples,
    train_documents,
)
from .helpers import make_nlp, triples

PAPER = {"pooling": "mean", "context": False, "classifier": "bilinear", "learned_threshold": False}
FILLER = 30 * " Nothing happened today."


@pytest.fixture
def nlp(document_weights):
    return spacy.load(document_weights, config={"components.gpt_doc_re.precision": "float32"})


def scores(doc):
    return {(each.head.id_, each.label, each.tail.id_): each.score for each in doc._.relations}


def test_each_fact_stands_once_on_its_closest_mentions(nlp):
    doc = nlp(ACROSS)
    assert triples(doc) == FACTS_ACROSS
    assert [(each.head.id_, each.tail.id_) for each in doc._.relations] == [
        ("Ada Lund", "Tarn"),
        ("Tarn", "Ada Lund"),
    ]
    assert {each.id_ for each in doc.ents} == {""}
    assert triples(nlp(doc)) == FACTS_ACROSS
    assert [triples(each) for each in nlp.pipe(STORIES)] == list(STORIES.values())


@pytest.mark.parametrize(
    ("family", "model"),
    [
        ("bert", PAPER),
        ("roberta", {"transformation": "decomposed", "adapter_rank": 4}),
        ("openai-gpt", {"transformation": "none"}),
        ("gpt2", {}),
    ],
)
def test_other_settings_learn_and_survive_saving(checkpoints, tmp_path, family, model):
    nlp = train_documents(checkpoints[family], model=model)
    assert triples(nlp(ACROSS)) == FACTS_ACROSS
    nlp.to_disk(tmp_path)
    assert scores(spacy.load(tmp_path)(ACROSS)) == pytest.approx(scores(nlp(ACROSS)))


def test_training_moves_the_bias_of_each_type_that_it_met(nlp):
    means = nlp.get_pipe("gpt_doc_re").mean_bias([nlp(ACROSS)])
    assert [list(map(bool, by_layer)) for by_layer in means.values()] == 5 * [[True, True]]


def test_a_pair_may_have_several_labels_and_top_k_limits_them(backbone):
    both = [("Ida", "employer", "Tarn"), ("Ida", "runs", "Tarn")]
    nlp = train_documents(backbone, story_examples({"Ida works. Tarn hired Bo.": both}))
    assert triples(nlp("Ida works. Tarn hired Bo.")) == both
    nlp.get_pipe("gpt_doc_re").top_k = 1
    assert len(triples(nlp("Ida works. Tarn hired Bo."))) == 1


def test_symmetric_labels_and_type_pairs_narrow_the_output(document_weights):
    settings = {"symmetric": ["employer"], "type_pairs": {"founded_by": [["ORG", "PER"]]}}
    nlp = add_names(spacy.blank("en"))
    config = {"weights": str(document_weights), "model": DOCUMENT, "threshold": 0.0}
    nlp.add_pipe("gpt_doc_re", config=config | settings)
    assert triples(nlp("Bo met Tarn. Ida met Tarn.")) == [
        ("Bo", "employer", "Tarn"),
        ("Bo", "employer", "Ida"),
        ("Tarn", "founded_by", "Bo"),
        ("Tarn", "employer", "Ida"),
        ("Tarn", "founded_by", "Ida"),
    ]


def test_facts_between_far_windows_are_learned(backbone):
    stories = {f"Ida works.{FILLER} It is Tarn.": [("Ida", "employer", "Tarn")]}
    stories[f"Ida works.{FILLER} It is Bo."] = []
    nlp = train_documents(backbone, story_examples(stories))
    assert [triples(doc) for doc in nlp.pipe(stories)] == list(stories.values())


def test_batches_and_chunks_change_no_score_and_no_gradient(nlp, monkeypatch):
    pipe = nlp.get_pipe("gpt_doc_re")
    pipe.threshold = 0.0
    stories = {text + FILLER + " Kelmo met Ida and Bo.": facts for text, facts in STORIES.items()}

    def measure():
        pipe.bundle.network.zero_grad()
        pipe.update(story_examples(stories))
        gradients = [
            each.grad for each in pipe.bundle.network.parameters() if each.grad is not None
        ]
        return [scores(doc) for doc in nlp.pipe(stories)], torch.cat(
            [*map(torch.flatten, gradients)]
        )

    together, gradients = measure()
    monkeypatch.setattr(passages, "pieces_per_batch", lambda _: 1)
    monkeypatch.setattr(document_head, "_PAIRS_PER_CHUNK", 2)
    apart, others = measure()
    assert apart == [pytest.approx(each, abs=1e-4) for each in together]
    torch.testing.assert_close(others, gradients, atol=1e-3 * gradients.abs().max().item(), rtol=0)


@settings(max_examples=25)
@given(
    spans=st.sets(
        st.tuples(st.integers(0, 119), st.integers(1, 70), st.sampled_from("abcd")), max_size=8
    )
)
def test_every_pair_of_entities_is_scored_wherever_its_mentions_lie(permissive, spans):
    doc = permissive.make_doc(FILLER.strip())
    doc.spans["any"] = [Span(doc, a, min(a + size, 120), kb_id=name) for a, size, name in spans]
    names = {name for *_, name in spans}
    found = [each for each in permissive(doc)._.relations if each.label == "employer"]
    assert sorted((each.head.id_, each.tail.id_) for each in found) == sorted(
        (head, tail) for head in names for tail in names if head != tail
    )


@pytest.fixture(scope="module")
def permissive(document_weights):
    settings = {"threshold": 0.0, "spans_key": "any"}
    return spacy.load(document_weights, config={"components": {"gpt_doc_re": settings}})


@pytest.mark.parametrize("text", ["", " \n", "Ida", "Ida met Ida."])
def test_texts_without_a_pair_give_nothing(nlp, text):
    assert nlp(text)._.relations == []


def test_a_mention_of_whitespace_is_no_entity(permissive):
    doc = permissive.make_doc("Ida \n\n met Bo")
    doc.spans["any"] = [doc[0:1], doc[1:2], doc[3:4]]
    assert {each.head.text for each in permissive(doc)._.relations} == {"Ida", "Bo"}


@pytest.mark.parametrize(("share", "is_kept"), [(None, False), (0.0, True), (0.3, True)])
def test_a_fact_that_partial_annotation_omits_is_not_unlearned(backbone, share, is_kept):
    text, fact = "Kelmo hired Bo. Ida works.", ("Bo", "employer", "Kelmo")
    examples = story_examples({text: [fact]})
    examples += 2 * story_examples({text: []}, partial=share is not None)
    nlp = train_documents(backbone, examples, model={"annotated_share": share or 0.0})
    assert triples(nlp(text)) == is_kept * [fact]


def test_only_an_annotated_share_learns_from_unlisted_pairs(backbone):
    examples = story_examples(partial=True)
    sums = []
    for share in (0.0, 0.5):
        nlp = train_documents(backbone, examples, model={"annotated_share": share}, threshold=0.0)
        sums.append(sum(scores(nlp("Ida met Bo today. Nothing happened.")).values()))
    assert sums[1] < 0.1 * sums[0]


def test_a_fact_that_two_pipes_find_is_listed_once_and_counts_for_both(nlp, document_weights):
    config = {"weights": str(document_weights), "model": DOCUMENT}
    nlp.add_pipe("gpt_doc_re", "second", config=config)
    doc = nlp.get_pipe("gpt_doc_re")(nlp(ACROSS))
    assert [each.source for each in doc._.relations] == 2 * ["gpt_doc_re"]
    assert nlp.get_pipe("second").score([Example(doc, story_examples()[0].reference)])[
        "docre_micro_f"
    ] == pytest.approx(1)
    nlp.get_pipe("gpt_doc_re").spans_key, doc.spans["empty"] = "empty", []
    assert [each.source for each in nlp(doc)._.relations] == 2 * ["second"]


def test_bfloat16_trains_and_predicts(backbone, monkeypatch):
    monkeypatch.setattr(passages, "pieces_per_batch", lambda _: 1)
    nlp = train_documents(backbone, steps=40, precision="bfloat16", window=16, overlap=8)
    assert triples(nlp(ACROSS)) == FACTS_ACROSS


def test_new_labels_keep_what_was_learned(nlp):
    before = scores(nlp(ACROSS))
    nlp.get_pipe("gpt_doc_re").add_label("audits")
    assert scores(nlp(ACROSS)) == pytest.approx(before)


@pytest.mark.parametrize("other", PAPER)
def test_weights_refuse_to_predict_under_other_settings(document_weights, other):
    config = {"components.gpt_doc_re.model." + other: PAPER[other]}
    with pytest.raises(GptreError, match="same `model` settings"):
        spacy.load(document_weights, config=config)(ACROSS)


def test_too_many_entities_are_refused(nlp, monkeypatch):
    monkeypatch.setattr(documents, "MAX_ENTITIES", 2)
    with pytest.raises(GptreError, match="'Ada Lund met.* has 3 entities.*Split it"):
        nlp(ACROSS)


@pytest.mark.parametrize(
    ("factory", "model", "message"),
    [
        ("gpt_doc_re", DOCUMENT | {"without": ["key"]}, "`without` names 'key'.*intraNE"),
        ("gpt_doc_re", DOCUMENT | {"annotated_share": 1.0}, "annotated_share"),
        ("gpt_doc_re", {"@architectures": "spacy_gptre.PairClassifier.v1"}, "in `gpt_relcls`"),
        ("gpt_relcls", DOCUMENT, "use this one in `gpt_doc_re`"),
    ],
)
def test_wrong_settings_are_refused(backbone, factory, model, message):
    with pytest.raises(GptreError, match=message):
        make_nlp(backbone, factory, model=model)


@pytest.mark.parametrize("salience", [False, True])
def test_salience_tells_apart_entities_that_read_alike(backbone, salience):
    # Windows this short hide how much text follows.
    early, late = "Ida met Tarn. " + FILLER, "Ida met Tarn. " + FILLER[: len(FILLER) // 10]
    fact = ("Ida", "employer", "Tarn")
    examples = story_examples({early: [fact], late: []})
    nlp = train_documents(backbone, examples, model={"salience": salience}, window=8, overlap=0)
    assert ([triples(nlp(text)) for text in (early, late)] == [[fact], []]) == salience
