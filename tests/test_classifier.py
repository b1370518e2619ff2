import logging
import pickle
import warnings

import pytest
import spacy
from spacy.tokens import Span
from spacy.training import Example

from scripts.starter.written import Sentence
from spacy_gptre import GptreError, Relation
from spacy_gptre.nn.markings import MARKINGS

from .helpers import CLASSIFIER, FACTS, TEXT, TRIPLE, fit, make_examples, train_classifier, triples

BLANK = spacy.blank("en")
CROWD = Sentence(
    "[Kelmo|ORG] hired [Bo|PER] and [Ida|PER] founded [Tarn|ORG].",
    [(1, "employer", 0), (3, "founded_by", 2)],
)


def given(sentence, nlp=BLANK, rename=str):
    record = sentence.to_record()
    doc = nlp.make_doc(record.text)
    doc.ents = [doc.char_span(each.start, each.end, rename(each.label)) for each in record.entities]
    return doc


def expected(sentence):
    return sorted(
        (each.head.text, each.label, each.tail.text) for each in sentence.to_record().relations
    )


@pytest.fixture(scope="module")
def trained(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    train_classifier(backbone, make_examples(BLANK, [*FACTS, CROWD])).to_disk(folder)
    return folder


def behind_ruler(weights, **config):
    nlp = spacy.blank("en")
    patterns = [{"label": "PERSON", "pattern": "Ada Lund"}, {"label": "FIRM", "pattern": "Norvane"}]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.add_pipe("gpt_relcls", config={"weights": str(weights), "model": CLASSIFIER, **config})
    return nlp


@pytest.mark.parametrize("marking", ["pair_reader", "appended_markers", *MARKINGS])
@pytest.mark.parametrize("family", ["openai-gpt", "roberta"])
def test_each_marking_learns_and_loads(checkpoints, tmp_path, family, marking):
    # Without marks, all pairs of a sentence look alike.
    sentences = FACTS[:2] + FACTS[3:] + ([] if marking == "none" else [CROWD])
    if marking == "entities_only":
        sentences = [CROWD]
    model = {"marking": marking, "lm_weight": 0.1 * (family == "openai-gpt")}
    nlp = train_classifier(checkpoints[family], make_examples(BLANK, sentences), model=model)
    nlp.to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    for sentence, doc in zip(sentences, nlp.pipe(map(given, sentences)), strict=True):
        assert sorted(triples(doc)) == expected(sentence)


def test_a_pair_can_have_a_label_in_each_direction(backbone):
    for marking in ("pair_reader", "entity_indicators"):
        nlp = train_classifier(backbone, model={"marking": marking}, threshold=0.3)
        assert sorted(triples(nlp(given(FACTS[2])))) == expected(FACTS[2])


def test_it_uses_the_relation_head_of_joint_weights(saved):
    doc = behind_ruler(saved)(TEXT)
    assert triples(doc) == [TRIPLE]
    assert [each.label_ for each in doc.ents] == ["PERSON", "FIRM"]
    assert not doc.spans


def test_entities_keep_their_attributes_and_a_second_run_changes_nothing(trained):
    nlp = spacy.load(trained)
    doc = nlp.make_doc(TEXT)
    doc.ents = [Span(doc, 0, 2, "PER", kb_id="Q1", span_id="ada"), Span(doc, 4, 5, "ORG")]
    doc._.relations = [Relation(doc[2:3], "mine", doc[3:4])]
    first = list(nlp(doc)._.relations)
    assert nlp(doc)._.relations == first
    head = first[0].head
    assert (head.label_, head.kb_id_, head.id_, first[0].source) == (
        "PER",
        "Q1",
        "ada",
        "gpt_relcls",
    )
    assert [each.label for each in first] == ["employer", "mine"]


@pytest.mark.parametrize("marking", ["pair_reader", "appended_markers", *MARKINGS])
def test_overlapping_and_repeated_spans(backbone, marking):
    model = {"marking": marking}
    nlp = train_classifier(backbone, steps=1, model=model, spans_key="sc", threshold=0, top_k=1)
    doc = nlp.make_doc(TEXT)
    places = [(0, 2, "PER"), (0, 2, "ORG"), (0, 1, "PER"), (1, 5, "ORG")]
    doc.spans["sc"] = [Span(doc, *place) for place in places]
    texts = {span.text for span in doc.spans["sc"]}
    assert sorted((head, tail) for head, _, tail in triples(nlp(doc))) == sorted(
        (head, tail) for head in texts for tail in texts - {head}
    )
    assert len(doc.spans["sc"]) == 4


def test_pairs_lie_in_one_sentence_and_no_entity_is_cut(trained):
    nlp = spacy.load(trained, config={"components.gpt_relcls": {"threshold": 0, "top_k": 1}})
    doc = given(Sentence("[Bo|PER] left. [Ida|PER] runs [Tarn! Labs|ORG] today.", []))
    assert [(head, tail) for head, _, tail in triples(nlp(doc))] == [
        ("Ida", "Tarn! Labs"),
        ("Tarn! Labs", "Ida"),
    ]


@pytest.mark.parametrize("marking", ["pair_reader", "appended_markers", "entity_indicators"])
def test_neighbours_in_a_long_sentence_are_all_labelled(backbone, marking):
    nlp = train_classifier(backbone, steps=1, model={"marking": marking}, threshold=0, top_k=1)
    doc = nlp.make_doc("Bo today today " * 100)
    doc.ents = [Span(doc, start, start + 1, "PER") for start in range(0, 300, 3)]
    pairs = {(each.head.start, each.tail.start) for each in nlp(doc)._.relations}
    assert pairs >= {(start, start + 3) for start in range(0, 297, 3)}


def test_fewer_than_two_entities_give_nothing_quietly(trained):
    nlp = behind_ruler(trained)
    with warnings.catch_warnings(action="error"):
        docs = list(nlp.pipe(["Nothing here.", "", " \n", "Ada Lund left."]))
    assert [triples(doc) for doc in docs] == 4 * [[]]


@pytest.mark.parametrize("spans_key", [None, "sc"])
def test_one_warning_without_a_source_of_entities(trained, spans_key):
    nlp = spacy.load(trained, config={"components.gpt_relcls.spans_key": spans_key})
    with pytest.warns(UserWarning, match="`ner` or `entity_ruler`") as caught:
        assert [triples(nlp(text)) for text in ("", TEXT, TEXT)] == [[], [], []]
    assert len(caught) == 1


def test_type_pairs_use_the_names_of_the_source(trained):
    def found(pair):
        return triples(behind_ruler(trained, type_pairs={"employer": [pair]})(TEXT))

    assert found(["PERSON", "FIRM"]) == [TRIPLE]
    assert found(["FIRM", "PERSON"]) == []
    with pytest.raises(GptreError, match="'FRIM'.*FIRM, ORG, PER, PERSON"):
        behind_ruler(trained, type_pairs={"employer": [["PERSON", "FRIM"]]})("")


def test_misspelt_settings_are_refused(backbone):
    with pytest.raises(GptreError, match="'entity_indicator'.*entity_indicators, distance_emb"):
        train_classifier(backbone, model={"marking": "entity_indicator"})
    with pytest.raises(GptreError, match="'Per'.*ORG, PER"):
        train_classifier(backbone, steps=0, type_pairs={"employer": [["Per", "ORG"]]})
    with pytest.raises(GptreError, match="does not suit `gpt_joint_re`.*SpanPairHead"):
        BLANK.create_pipe("gpt_joint_re", config={"model": CLASSIFIER})


def test_weights_of_another_marking_do_not_predict(backbone, tmp_path):
    train_classifier(backbone, steps=1, model={"marking": "mixed"}).to_disk(tmp_path)
    with pytest.raises(GptreError, match="same `model` settings"):
        behind_ruler(tmp_path, model=CLASSIFIER | {"marking": "entity_average"})(TEXT)


def test_relations_out_of_reach_are_counted_and_lower_recall(backbone, caplog):
    apart = Sentence("[Bo|PER] left. [Tarn|ORG] grew.", [(0, "employer", 1)])
    club = Sentence("[Ida|PER] runs [Kelmo|CLUB].", [(0, "employer", 1)])
    examples = make_examples(BLANK, [*FACTS[:2], apart, club])
    for example in examples:
        example.reference = example.reference.from_array(
            "SENT_START", 0 * example.reference.to_array("SENT_START")
        )
    with caplog.at_level(logging.WARNING, logger="spacy"):
        nlp = train_classifier(backbone, examples, type_pairs={"employer": [["PER", "ORG"]]})
    assert [record.getMessage()[:6] for record in caplog.records] == ["1 of 4"] * 2
    assert "no sentence or window" in caplog.text
    assert "`type_pairs` rules out" in caplog.text
    docs = map(given, [*FACTS[:2], apart, club])
    scores = nlp.evaluate(
        [Example(doc, each.reference) for doc, each in zip(docs, examples, strict=True)]
    )
    assert (scores["relcls_strict_micro_p"], scores["relcls_strict_micro_r"]) == (1, 0.5)


@pytest.mark.parametrize("marking", ["pair_reader", "entity_indicators"])
def test_only_known_pairs_of_a_partial_text_are_negatives(backbone, marking):
    def found(denied):
        silent = make_examples(BLANK, 4 * [Sentence(FACTS[0].marked, [])], partial=True)
        for example in silent:
            ents = example.reference.ents
            example.reference._.unrelated = [(ents[head], ents[tail]) for head, tail in denied]
        examples = make_examples(BLANK, FACTS[:1], partial=True) + silent
        nlp = train_classifier(backbone, examples, model={"marking": marking})
        return triples(nlp(given(FACTS[0])))

    assert found([]) == found([(1, 0)]) == [TRIPLE]
    assert found([(0, 1)]) == []


@pytest.mark.parametrize("marking", ["pair_reader", "entity_indicators"])
def test_given_types_inform_the_label(backbone, marking):
    sentences = [
        Sentence("[Bo|PER] runs [Tarn|ORG].", [(0, "employer", 1)]),
        Sentence("[Bo|PER] runs [Tarn|RACE].", [(0, "competes", 1)]),
    ]
    nlp = train_classifier(backbone, make_examples(BLANK, sentences), model={"marking": marking})
    assert [triples(nlp(given(each))) for each in sentences] == list(map(expected, sentences))


def test_a_symmetric_label_appears_once(backbone):
    sentence = Sentence("[Ida|PER] met [Bo|PER] today.", [(1, "spouse", 0)])
    examples = make_examples(BLANK, [sentence, FACTS[0]])
    nlp = train_classifier(backbone, examples, model={"marking": "mixed"}, symmetric=["spouse"])
    assert triples(nlp(given(sentence))) == [("Ida", "spouse", "Bo")]


def test_new_labels_and_types_keep_the_old_ones(backbone):
    nlp = train_classifier(
        backbone, make_examples(BLANK, FACTS[:2]), model={"marking": "entity_indicators"}
    )
    new = Sentence("[Tarn|CLUB] met [Kelmo|CLUB].", [(0, "rival", 1)])
    nlp.update(make_examples(BLANK, [new]), sgd=False)
    assert triples(nlp(given(FACTS[0]))) == [TRIPLE]
    fit(nlp, make_examples(BLANK, [FACTS[0], new]), 60)
    assert triples(nlp(given(new))) == expected(new)


def test_workers_and_pickle(trained):
    nlp = pickle.loads(pickle.dumps(behind_ruler(trained)))
    assert [triples(doc) for doc in nlp.pipe(3 * [TEXT], n_process=2)] == 3 * [[TRIPLE]]
