import pickle

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Span

from spacy_gptre import GptreError, Relation
from spacy_gptre.markup import MarkedText

from .fewshot_helpers import FOUNDED, HIRED, MATCHING, untaught
from .helpers import CLASSIFIER, triples


@pytest.fixture
def blank(fewshot_weights):
    return untaught(fewshot_weights)


def scores(doc):
    return {triple: each.score for triple, each in zip(triples(doc), doc._.relations, strict=True)}


def test_one_example_teaches_a_label_and_its_direction(blank):
    nlp, pipe = blank
    pipe.add_examples("R1", [HIRED])
    assert triples(nlp("Kelmo hired Ida.")) == [("Kelmo", "R1", "Ida")]
    assert triples(nlp("Ida works for Kelmo.")) == [("Kelmo", "R1", "Ida")]
    assert triples(nlp("Kelmo founded Ida.")) == triples(nlp("Ida met Bo today.")) == []


def test_a_label_may_point_the_other_way(blank):
    nlp, pipe = blank
    pipe.add_examples("R1", "<tail>Ida</tail> hired <head>Bo</head>.")
    pipe.threshold = 0.0
    found = scores(nlp("Kelmo hired Ida."))
    assert found["Ida", "R1", "Kelmo"] > 0.5 > found["Kelmo", "R1", "Ida"]


def test_labels_come_and_go_at_any_time(blank):
    nlp, pipe = blank
    text = "Bo hired Ida. Bo founded Kelmo."
    pipe.add_examples("R1", [HIRED])
    assert triples(nlp(text)) == [("Bo", "R1", "Ida")]
    pipe.add_examples("R2", [FOUNDED, FOUNDED.replace("Ida", "Kelmo"), FOUNDED])
    assert triples(nlp(text)) == [("Bo", "R1", "Ida"), ("Bo", "R2", "Kelmo")]
    assert len(pipe.list_examples("R2")) == 2
    pipe.remove_label("R1")
    assert (pipe.labels, triples(nlp(text))) == (("R2",), [("Bo", "R2", "Kelmo")])
    with pytest.raises(GptreError, match="'R1'.*Choose from: R2"):
        pipe.remove_label("R1")
    pipe.remove_label("R2")
    with pytest.raises(GptreError, match="no labels.*add_examples"):
        nlp(text)


@pytest.mark.parametrize(
    ("label", "options"), [("Founded", {}), ("R1", {"description": "founded"})]
)
def test_a_name_or_description_alone_is_enough(blank, label, options):
    nlp, pipe = blank
    pipe.add_examples(label, **options)
    assert triples(nlp("Bo hired Ida. Bo founded Kelmo.")) == [("Bo", label, "Kelmo")]


def test_a_name_that_says_nothing_counts_for_nothing(blank):
    nlp, pipe = blank
    pipe.threshold = 0.0
    results = []
    for label in ("R1", "relation_7", "42", "founded"):
        pipe.add_examples(label, [HIRED])
        results.append(list(scores(nlp("Bo hired Ida.")).values()))
        pipe.remove_label(label)
    assert results[0] == results[1] == results[2] != results[3]
    pipe.add_label("R1")
    with pytest.raises(GptreError, match="Nothing says what the label 'R1' means"):
        nlp("Bo hired Ida.")


def test_a_counter_example_silences_its_like_and_nothing_else(blank):
    nlp, pipe = blank
    pipe.add_examples("R1", [HIRED])
    pipe.add_examples("R2", [FOUNDED])
    text = "Ida hired Bo. Bo works for Kelmo. Bo founded Ida."
    before = scores(nlp(text))
    wrong = "<tail>Bo</tail> works for <head>Kelmo</head>."
    pipe.add_examples("R1", [wrong], negative=True)
    del before["Kelmo", "R1", "Bo"]
    assert scores(nlp(text)) == pytest.approx(before)
    assert (pipe.list_examples("R1"), pipe.list_examples("R1", negative=True)) == ([HIRED], [wrong])
    with pytest.raises(GptreError, match="both for and against"):
        pipe.add_examples("R1", [wrong])


def test_a_symmetric_label_comes_once_in_text_order(blank):
    nlp, pipe = blank
    pipe.add_examples("R1", [HIRED], symmetric=True)
    pipe.add_examples("R1", description="hired")
    assert triples(nlp("Ida works for Kelmo.")) == [("Ida", "R1", "Kelmo")]


def test_entity_types_narrow_a_label(blank):
    nlp, pipe = blank
    text = "Kelmo hired Ida. Bo hired Ida. Bo hired Kelmo."
    pipe.add_examples("R1", [HIRED], head_types="ORG")
    assert triples(nlp(text)) == [("Kelmo", "R1", "Ida")]
    pipe.add_examples("R1", head_types=[], tail_types=["ORG"])
    assert triples(nlp(text)) == [("Bo", "R1", "Kelmo")]
    pipe.add_examples("R1", tail_types=["COMPANY"])
    with pytest.raises(GptreError, match="tail_types.*'COMPANY'.*ORG, PER"):
        nlp(text)


def test_a_relation_is_an_example_with_its_sentence(blank):
    nlp, pipe = blank
    doc = nlp.make_doc("Nothing happened. Ida hired Bo. Nothing happened.")
    pipe.add_examples("R1", [Relation(Span(doc, 3, 4), "other", Span(doc, 5, 6))])
    assert pipe.list_examples("R1") == [HIRED]


@pytest.mark.parametrize(
    ("example", "fault"),
    [
        ("Ida hired <tail>Bo</tail>.", "has no <head>"),
        ("<head>Ida</head> hired Bo.", "has no <tail>"),
        ("<head>Ida hired <tail>Bo</tail>.", "does not close its <head>"),
        ("</head>Ida<head> hired <tail>Bo</tail>.", "does not close its <head>"),
        ("<head>Ida</head> hired <head>Bo</head>.", "<head> more than once"),
        ("<head> </head> hired <tail>Bo</tail>.", "no words between"),
        ("<head><tail>Ida</tail></head> hired.", "same words"),
        (f"<head>Ida</head> {80 * 'today '}hired <tail>Bo</tail>.", "too far apart"),
    ],
)
def test_a_bad_example_stops_its_whole_call(blank, example, fault):
    _, pipe = blank
    with pytest.raises(GptreError, match=fault) as error:
        pipe.add_examples("R1", [HIRED, example])
    assert "hired" in str(error.value)
    assert pipe.labels == ()


@pytest.mark.parametrize("label", ["", "```", HIRED, None, "no_relation"])
def test_bad_labels(blank, label):
    with pytest.raises(GptreError, match="label"):
        blank[1].add_examples(label, [HIRED])


def test_a_pair_deep_in_a_long_example_is_found(blank):
    _, pipe = blank
    for n_words in range(0, 130, 7):
        pipe.add_examples("R1", f"{n_words * 'today '}{HIRED}{90 * ' today'}")
    assert len(pipe.list_examples("R1")) == 19


@given(st.lists(st.sampled_from(["a", "é🙂", "<b>", "x,y"]), min_size=2, max_size=6), st.data())
def test_markup_round_trips_with_nested_and_crossing_spans(words, data):
    text = " ".join(words)
    starts = [len(" ".join([*words[:index], ""])) for index in range(len(words))]
    spans = [
        (starts[i], starts[j] + len(words[j])) for j in range(len(words)) for i in range(j + 1)
    ]
    head, tail = data.draw(st.lists(st.sampled_from(spans), min_size=2, max_size=2, unique=True))
    example = MarkedText(text, head, tail)
    assert MarkedText.parse(str(example)) == example


def test_tags_as_people_type_them():
    assert str(MarkedText.parse(" <HEAD>Ida </Head>hired< tail> Bo</ tail >. ")) == HIRED


def test_lessons_are_saved_as_text(blank, tmp_path):
    nlp, pipe = blank
    pipe.add_examples("R1", [HIRED], description="hired", head_types=["PER"])
    pipe.add_examples("R1", [FOUNDED], negative=True)
    text = "Bo hired Ida. Kelmo hired Ida."
    expected = scores(nlp(text))
    assert len(expected) == 1
    nlp.to_disk(tmp_path)
    assert "Ida hired Bo." in (tmp_path / "gpt_fewshot" / "model.json").read_text()
    sourced = spacy.blank("en")
    for name in nlp.pipe_names:
        sourced.add_pipe(name, source=spacy.load(tmp_path))
    for copy in (spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp)), sourced):
        assert scores(copy(text)) == pytest.approx(expected)
        assert copy.get_pipe("gpt_fewshot").list_examples("R1", negative=True) == [FOUNDED]
    assert pipe.explain("R1") == "hired"
    assert [triples(doc) for doc in nlp.pipe(2 * [text], n_process=2)] == 2 * [list(expected)]


def test_initialize_keeps_what_was_taught(blank):
    nlp, pipe = blank
    pipe.add_examples("R1", [HIRED])
    pipe.initialize(lambda: [spacy.training.Example.from_dict(nlp.make_doc("x y z "), {})])
    assert triples(nlp("Bo hired Ida.")) == [("Bo", "R1", "Ida")]


def test_one_pass_serves_all_pairs_and_labels_and_examples_are_read_once(blank):
    nlp, pipe = blank
    for number in range(20):
        pipe.add_examples(f"R{number}", [HIRED.replace(".", number * " today")])
    nlp("")
    passes = []
    pipe.bundle.network.encoder.register_forward_hook(
        lambda _, inputs, __: passes.append(len(inputs[1].lengths))
    )
    nlp("Ida and Bo hired Kelmo and Ida and Bo.")
    pipe.add_examples("R0", [FOUNDED])
    nlp("")
    assert passes == [1, 1]


def test_scores_do_not_depend_on_the_batch(blank):
    nlp, pipe = blank
    pipe.add_examples("hired", [HIRED])
    pipe.threshold, pipe.precision = 0.0, "float32"
    texts = ["Bo hired Ida.", "Today Ida met Bo and Kelmo and nothing happened.", "Bo.", ""]
    for doc, text in zip(nlp.pipe(texts), texts, strict=True):
        assert scores(doc) == pytest.approx(scores(nlp(text)), abs=1e-4)


@pytest.mark.parametrize(
    ("factory", "model"), [("gpt_fewshot", CLASSIFIER), ("gpt_relcls", MATCHING)]
)
def test_a_head_of_another_component_is_refused(factory, model):
    with pytest.raises(GptreError, match="or use this one in"):
        spacy.blank("en").add_pipe(factory, config={"model": model})


def test_weights_of_another_head_do_not_predict(saved):
    nlp = spacy.blank("en")
    nlp.add_pipe("gpt_fewshot", config={"weights": str(saved)}).add_examples("R1", [HIRED])
    with pytest.raises(GptreError, match="not trained"):
        nlp("Bo hired Ida.")
