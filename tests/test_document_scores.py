import json

import pytest
import spacy
from spacy.tokens import Span
from spacy.training import Example

from spacy_gptre import Relation
from spacy_gptre.corpora import record_to_doc, write_records
from spacy_gptre.facts import FactAnnotation
from spacy_gptre.scoring.documents import score_documents
from spacy_gptre.scoring.outcomes import compare
from spacy_gptre.scoring.seen import SeenEntities

from .document_helpers import ACROSS, FACTS_ACROSS, STORIES, story_records

TEXT = "Ada Lund met Bo. Lund runs Tarn. Kelmo waits. Ida too."
GOLD = [("Ada Lund", "runs", "Tarn"), ("Bo", "runs", "Kelmo"), ("Ida", "knows", "Bo")]


def as_doc(facts, text=TEXT, **options):
    return record_to_doc(*story_records({text: facts}, **options), spacy.blank("en"))


def score(found, **options):
    scores = score_documents([Example(as_doc(found), as_doc(GOLD))], **options)
    return {key.removeprefix("docre_"): value for key, value in scores.items()}


def test_a_fact_counts_once_on_any_of_its_mentions():
    scores = score([("Lund", "runs", "Tarn"), ("Ada Lund", "runs", "Tarn")])
    assert (scores["micro_p"], scores["micro_r"]) == pytest.approx((1, 1 / 3))


def test_facts_within_and_across_sentences_are_scored_apart():
    wrong = [("Bo", "knows", "Lund"), ("Tarn", "runs", "Ida"), ("Kelmo", "runs", "Bo")]
    scores = score(GOLD[:2] + wrong)
    # Within: 1 right of 2 found and 1 gold. Across: 1 right of 3 found and 2 gold.
    assert (scores["intra_f"], scores["inter_f"]) == pytest.approx((2 / 3, 2 / 5))
    assert scores["micro_f"] == pytest.approx(4 / 8)


def test_ign_f_takes_known_right_answers_from_the_precision():
    known = [("Lund", "runs", "Tarn"), ("Kelmo", "runs", "Bo")]
    seen = SeenEntities([FactAnnotation.from_doc(as_doc(known, "Lund runs Tarn. Bo met Kelmo."))])
    scores = score([*GOLD[:2], known[1]], seen=seen)
    precision, recall = (2 - 1) / (3 - 1), 2 / 3
    assert scores["ign_f"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert "ign_f" not in score(GOLD)


def test_a_symmetric_fact_is_right_in_either_order():
    assert score([("Bo", "knows", "Ida")], symmetric=["knows"])["micro_p"] == 1


def test_a_span_that_is_no_gold_mention_is_wrong():
    predicted = as_doc([])
    predicted._.relations = [Relation(predicted[:1], "runs", predicted[7:8])]
    scores = score_documents([Example(predicted, as_doc(GOLD))])
    assert (scores["docre_micro_f"], scores["docre_per_label"]["runs"]["support"]) == (0, 2)


def test_evaluate_reports_the_facts_and_the_bias(run, document_weights, tmp_path):
    far = "Ida works. " + 80 * "Nothing happened. " + "Kelmo hired Bo today."
    stories = STORIES | {far: [("Ida", "audits", "Kelmo")]}
    write_records(story_records(stories), tmp_path / "test.spacy", spacy.blank("en"))
    write_records(story_records({ACROSS: FACTS_ACROSS}), tmp_path / "train.jsonl", None)
    options = ["--train", "train.jsonl", "-o", "scores.json", "--report", "page.html"]
    result = run("evaluate", document_weights, "test.spacy", *options)
    assert "across sentences" in result.stdout
    assert "Ign F1" in result.stdout
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["docre_micro_r"] == 3 / 4
    assert 0 < scores["docre_ign_f"] <= scores["docre_micro_f"]
    bias = scores["analysis"]["gpt_doc_re"]["structure_bias"]
    assert [len(by_layer) for by_layer in bias.values()] == 5 * [2]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3
    assert ">Kelmo</mark> hired Bo today." in page
    assert 40 * "Nothing happened. " not in page


def test_extract_takes_the_entities_of_the_models_ner(run, document_weights):
    result = run(
        "extract", "--document-level", "-m", document_weights, "--text", ACROSS, "--format", "jsonl"
    )
    found = json.loads(result.stdout)["relations"]
    assert [(each["head"]["entity_id"], each["label"]) for each in found] == [
        ("Ada Lund", "employer"),
        ("Tarn", "founded_by"),
    ]
    refused = run("extract", "--document-level", "--examples", "a.csv", "--text", ACROSS)
    assert "Leave out --document-level" in refused.stderr


def test_the_confusion_matrix_counts_facts_without_mentions(run, document_weights, tmp_path):
    (record,) = story_records({ACROSS: FACTS_ACROSS})
    record.unplaced = [("Q1", "audits", "Q2")]
    write_records([record], tmp_path / "test.jsonl", None)
    run("evaluate", document_weights, "test.jsonl", "-o", "scores.json")
    analysis = json.loads((tmp_path / "scores.json").read_text())["analysis"]["gpt_doc_re"]
    missed = {"gold": "audits", "predicted": None, "reversed": False, "count": 1}
    assert missed in analysis["confusion"]
    assert "top_k" not in analysis


def test_facts_on_one_composite_mention_have_an_outcome_each():
    doc = spacy.blank("en")("Tarnol harms liver and heart")
    drug = Span(doc, 0, 1, kb_id="C1")
    doc._.relations = [Relation(drug, "CID", Span(doc, 2, 5, kb_id=name)) for name in ("D1", "D2")]
    gold = FactAnnotation.from_doc(doc)
    outcomes = compare(gold.relations[:1], gold, ())
    assert sorted(each.is_right for each in outcomes) == [False, True]
    assert {each.pair for each in outcomes} == {((0, 6), (13, 28))}
