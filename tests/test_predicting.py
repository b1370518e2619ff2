import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
from spacy.tokens import Doc, Span

import spacy_gptre
from spacy_gptre import GptreError, Relation

from .helpers import FACTS, SPAN_PAIR, TEXT, TRIPLE, make_nlp, triples

TWO_LABELS = "Ida founded and runs Tarn."
TEXTS = [sentence.to_record().text for sentence in FACTS]


def load(saved, **settings):
    return make_nlp("", weights=str(saved), **settings)


def test_finds_typed_entities_and_directed_relations(nlp):
    doc = nlp(f"{TEXT} Kelmo hired Bo. Ida met Bo today.")
    assert triples(doc) == [TRIPLE, ("Bo", "employer", "Kelmo")]
    relation = doc._.relations[0]
    assert (relation.head.label_, relation.tail.label_, relation.source) == (
        "PER",
        "ORG",
        "gpt_joint_re",
    )
    assert 0.5 < relation.score <= 1
    assert [span.text for span in doc.spans["gptre"]] == [
        "Ada Lund",
        "Norvane",
        "Kelmo",
        "Bo",
        "Ida",
        "Bo",
    ]
    assert list(doc.ents) == list(doc.spans["gptre"])
    assert not doc.has_annotation("SENT_START")


@pytest.mark.parametrize("text", ["", " ", " \n\t\u00a0", "\u200b"])
def test_blank_text_has_no_relations(nlp, text):
    assert nlp(text)._.relations == []


@pytest.mark.parametrize("odd", ["😀👩‍🔬", "\ud83d", "[SEP] <s>", "q" * 10_000, "\x00"])
def test_odd_text_is_just_text(nlp, odd):
    text = f"{odd}\n\n{TEXT}"
    for doc in (nlp(text), *nlp.pipe([text])):
        assert triples(doc)[-1] == TRIPLE
        assert doc._.relations[-1].head.start_char == text.index("Ada")


def test_spacing_changes_nothing(nlp):
    plain, wrapped = nlp(TEXT), nlp("Ada Lund  works\r\nfor\u00a0Norvane .")
    assert triples(wrapped) == [TRIPLE]
    assert wrapped._.relations[0].score == plain._.relations[0].score


def test_batches_processes_and_threads_agree(saved):
    nlp = load(saved, precision="float32")
    alone = [nlp(text) for text in TEXTS]
    with ThreadPoolExecutor(3) as pool:
        threaded = list(pool.map(nlp, TEXTS))
    pickled = pickle.loads(pickle.dumps(nlp))
    for docs in (
        nlp.pipe(TEXTS),
        nlp.pipe(TEXTS, n_process=2, batch_size=2),
        threaded,
        pickled.pipe(TEXTS),
    ):
        for doc, expected in zip(docs, alone, strict=True):
            assert triples(doc) == triples(expected)
            scores = [[each.score for each in one._.relations] for one in (doc, expected)]
            assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_pipe_reads_a_stream_lazily(nlp):
    stream = iter([TEXT] * 100)
    assert triples(next(iter(nlp.pipe(stream, batch_size=10)))) == [TRIPLE]
    assert len(list(stream)) == 90


def test_threshold_and_top_k(saved):
    assert len(load(saved)(TWO_LABELS)._.relations) == 2
    assert len(load(saved, threshold=0)(TWO_LABELS)._.relations) == 4
    assert triples(load(saved, threshold={"employer": 1})(TWO_LABELS)) == [
        ("Tarn", "founded_by", "Ida")
    ]
    forced = load(saved, threshold=0, top_k=1)(TWO_LABELS)
    assert triples(forced) == [("Ida", "employer", "Tarn"), ("Tarn", "founded_by", "Ida")]


def test_type_pairs_limit_a_label(saved):
    nlp = load(saved, threshold=0, type_pairs={"employer": [["ORG", "PER"]]})
    assert [each for each in triples(nlp(TEXT)) if each[1] == "employer"] == [TRIPLE[::-1]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": {"employr": 0.5}}, "'employr'.*employer, founded_by"),
        ({"threshold": 50}, "between 0 and 1"),
        ({"symmetric": ["spouse"]}, "'spouse'.*employer"),
        ({"type_pairs": {"employer": [["PERSON", "ORG"]]}}, "'PERSON'.*ORG, PER"),
        ({"type_pairs": {"employer": [["PER"]]}}, "head type and a tail type"),
        ({"top_k": 0}, "1 or more"),
        ({"window": 10}, "at most half"),
        ({"max_span_length": 0}, "1 or more"),
        ({"precision": "half"}, "precision"),
    ],
)
def test_bad_settings_are_refused(saved, settings, message):
    with pytest.raises(ValueError, match=message):
        load(saved, **settings)(TEXT)


def test_replaces_only_its_own_relations(nlp):
    doc = nlp.make_doc(TEXT)
    doc._.relations = [
        Relation(doc[0:1], "mine", doc[1:2]),
        Relation(doc[0:1], "old", doc[1:2], 1, "gpt_joint_re"),
    ]
    first = list(nlp(doc)._.relations)
    assert triples(doc) == [("Ada", "mine", "Lund"), TRIPLE]
    assert nlp(doc)._.relations == first


def test_works_when_another_library_takes_the_extension(nlp):
    Doc.set_extension("relations", default=None, force=True)
    try:
        assert [each.label for each in spacy_gptre.get_relations(nlp(TEXT))] == ["employer"]
    finally:
        spacy_gptre.register_extensions()


@pytest.mark.parametrize("ruler_first", [True, False])
def test_leaves_ents_to_another_pipe(nlp, ruler_first):
    combined = spacy.blank("en")
    combined.add_pipe("gpt_joint_re", source=nlp)
    combined.add_pipe("entity_ruler", first=ruler_first or None).add_patterns(
        [{"label": "FIRM", "pattern": "Norvane"}]
    )
    doc = combined(TEXT)
    assert [span.label_ for span in doc.ents] == ["FIRM"]
    assert triples(doc) == [TRIPLE]
    combined.remove_pipe("entity_ruler")
    assert [span.label_ for span in combined(TEXT).ents] == ["PER", "ORG"]


@pytest.mark.parametrize(
    ("set_ents", "expected"), [("auto", ["MINE"]), (False, ["MINE"]), (True, ["PER", "ORG"])]
)
def test_the_users_ents(saved, set_ents, expected):
    nlp = load(saved, set_ents=set_ents)
    doc = nlp(TEXT)
    doc.ents = [Span(doc, 2, 3, "MINE")]
    assert [span.label_ for span in nlp(doc).ents] == expected


def test_an_untrained_component_refuses(backbone, saved):
    other_head = spacy.blank("en")
    other_head.add_pipe(
        "gpt_joint_re", config={"weights": str(saved), "model": SPAN_PAIR | {"width": 8}}
    )
    for nlp in (make_nlp(backbone), other_head):
        nlp.initialize()
        with pytest.raises(GptreError, match="not trained"):
            nlp(TEXT)


def test_another_language_needs_named_weights(saved):
    nlp = spacy.blank("de")
    nlp.add_pipe("gpt_joint_re")
    with pytest.raises(GptreError, match="English.*'de'.*weights = 'starter'"):
        nlp(TEXT)
    nlp.replace_pipe(
        "gpt_joint_re", "gpt_joint_re", config={"weights": str(saved), "model": SPAN_PAIR}
    )
    assert triples(nlp(TEXT)) == [TRIPLE]
