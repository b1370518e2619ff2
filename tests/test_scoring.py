import pytest
import spacy
from spacy.training import Example

from scripts.starter.written import Sentence
from spacy_gptre.corpora import record_to_doc
from spacy_gptre.scoring.scorers import JOINT_WEIGHTS, score_joint

BLANK = spacy.blank("en")
MARKED = "[a|X] [b|X] [c|Y] [d|Y]"


def make_doc(facts, marked=MARKED, partial=False):
    doc = record_to_doc(Sentence(marked, facts).to_record(), BLANK)
    doc._.relations_partial = partial
    return doc


def prf(scores, name):
    return pytest.approx([scores[f"joint_{name}_{each}"] for each in "prf"])


def test_micro_macro_and_per_label():
    gold = make_doc([(0, "r", 1), (0, "r", 2), (2, "s", 3)])
    # One right, one with a wrong entity type, one reversed, and one with a label of its own.
    found = make_doc(
        [(0, "r", 1), (2, "s", 3), (2, "r", 0), (1, "t", 2)], "[a|X] [b|X] [c|Y] [d|X]"
    )
    scores = score_joint([Example(found, gold)])
    assert prf(scores, "entity_micro") == [3 / 4, 3 / 4, 3 / 4]
    assert prf(scores, "boundary_micro") == [2 / 4, 2 / 3, 4 / 7]
    assert prf(scores, "strict_micro") == [1 / 4, 1 / 3, 2 / 7]
    assert prf(scores, "boundary_macro") == [1 / 2, 1 / 2, 1 / 2]
    assert prf(scores, "strict_macro") == [1 / 6, 1 / 6, 1 / 6]
    assert scores["joint_strict_per_label"]["r"] == pytest.approx(
        {"p": 0.5, "r": 0.5, "f": 0.5, "support": 2}
    )


def test_partial_annotation_excuses_only_unknown_pairs():
    gold = make_doc([(0, "r", 1)], partial=True)
    gold._.unrelated = [(gold[2:3], gold[3:4])]
    found = make_doc([(0, "r", 1), (0, "s", 1), (1, "r", 0), (2, "r", 3), (0, "r", 3), (1, "s", 0)])
    assert prf(score_joint([Example(found, gold)]), "strict_micro") == [1 / 4, 1, 2 / 5]


def test_unmarked_entities_are_excused_where_only_a_pair_is_marked():
    gold = make_doc([(0, "r", 1)], "[a|X] [b|X] c d", partial=True)
    assert score_joint([Example(make_doc([]), gold)])["joint_entity_micro_p"] == 1
    gold = make_doc([(0, "r", 1)], "[a|X] [b|X] [c|Y] d", partial=True)
    assert score_joint([Example(make_doc([]), gold)])["joint_entity_micro_p"] == 3 / 4


def test_predicted_types_do_not_lower_the_macro_score_on_an_untyped_corpus():
    gold = make_doc([(0, "r", 1)], "[a|X] [b|X] c d")
    gold.spans["gptre"] = [gold[0:1], gold[1:2]]
    gold.ents, gold._.relations = [], []
    assert prf(score_joint([Example(make_doc([]), gold)]), "entity_macro") == [1 / 2, 1, 2 / 3]


def test_symmetric_labels_count_once_in_either_direction():
    example = Example(make_doc([(1, "r", 0)]), make_doc([(0, "r", 1), (1, "r", 0)]))
    assert score_joint([example], symmetric=["r"])["joint_strict_micro_f"] == 1
    assert score_joint([example])["joint_strict_micro_r"] == 0.5


def test_scores_are_never_missing():
    scores = score_joint([])
    assert set(scores) == set(JOINT_WEIGHTS)
    assert all(value in (0.0, {}) for value in scores.values())
