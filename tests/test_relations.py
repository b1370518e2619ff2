import copy
import dataclasses
import json
import pickle

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

import spacy_gptre
from spacy_gptre import GptreError, Relation

from .helpers import triples

BLANK = spacy.blank("en")


def describe(doc):
    return [
        (each.label, each.score, each.source)
        + tuple((span.text, span.label_, span.kb_id_, span.id_) for span in (each.head, each.tail))
        for each in doc._.relations
    ]


@pytest.fixture
def doc():
    doc = BLANK("Marie Curie was born in Warsaw. 😀 Pierre was not.")
    head, tail = Span(doc, 0, 2, "PER", kb_id="Q7186", span_id="e1"), Span(doc, 5, 6, "LOC")
    doc._.relations = [Relation(head, "place_of_birth", tail, 0.75, "pipe")]
    doc._.unrelated = [(doc[8:9], tail)]
    doc._.relations_partial = True
    return doc


def through_docbin(doc):
    content = DocBin(store_user_data=True, docs=[doc]).to_bytes()
    return next(DocBin().from_bytes(content).get_docs(spacy.blank("en").vocab))


@pytest.mark.parametrize(
    "transport",
    [
        lambda doc: Doc(spacy.blank("en").vocab).from_bytes(doc.to_bytes()),
        lambda doc: pickle.loads(pickle.dumps(doc)),
        lambda doc: doc.copy(),
        copy.deepcopy,
        through_docbin,
        lambda doc: Doc.from_docs([BLANK("Before."), doc, BLANK("After.")]),
        lambda doc: doc[:].as_doc(copy_user_data=True),
    ],
)
def test_annotation_survives(doc, transport):
    result = transport(doc)
    assert describe(result) == [
        (
            "place_of_birth",
            0.75,
            "pipe",
            ("Marie Curie", "PER", "Q7186", "e1"),
            ("Warsaw", "LOC", "", ""),
        )
    ]
    assert [(head.text, tail.text) for head, tail in result._.unrelated] == [("Pierre", "Warsaw")]
    assert result._.relations_partial


def test_json_round_trip(doc):
    plain = json.loads(json.dumps(doc.to_json(underscore=["relations_json"])))
    assert describe(Doc(BLANK.vocab).from_json(plain)) == describe(doc)


def test_merging_tokens_widens_spans(doc):
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[4:6])
    assert triples(doc) == [("Marie Curie", "place_of_birth", "in Warsaw")]


ranges = st.tuples(st.integers(0, 9), st.integers(1, 3)).map(lambda each: (each[0], sum(each)))


@given(st.sets(st.tuples(ranges, ranges), max_size=6), st.integers(0, 11), st.integers(1, 12))
def test_a_slice_keeps_exactly_the_relations_inside_it(pairs, start, length):
    doc = Doc(BLANK.vocab, words=[f"w{index}é😀" for index in range(12)])
    doc._.relations = [Relation(doc[slice(*head)], "r", doc[slice(*tail)]) for head, tail in pairs]
    end = start + length
    expected = [
        (doc[slice(*head)].text, "r", doc[slice(*tail)].text)
        for head, tail in sorted(pairs)
        if start <= min(*head, *tail) and max(*head, *tail) <= end
    ]
    part = doc[start:end].as_doc(copy_user_data=True)
    assert triples(part) == expected
    padding = BLANK("other words " * 12)
    assert triples(Doc.from_docs([padding, part, padding])) == expected


def test_list_is_ordered_unique_and_read_only(doc):
    late, early = Relation(doc[5:6], "b", doc[0:1]), Relation(doc[0:1], "a", doc[5:6])
    doc._.relations = [late, early, late]
    assert doc._.relations == [early, late]
    with pytest.raises(NotImplementedError, match="Assign a new list"):
        doc._.relations.append(early)
    with pytest.raises(dataclasses.FrozenInstanceError):
        early.label = "c"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda doc: Relation(doc[0:1], "no_relation", doc[1:2]), "doc._.unrelated"),
        (lambda doc: Relation(doc[0:1], "r", BLANK("x y")[0:1]), "another Doc"),
        (lambda doc: Relation(doc[0:0], "r", doc[1:2]), "empty span"),
        (lambda doc: Relation(doc[0], "r", doc[1]), "two spans"),
        (lambda doc: (doc[0:1], "r", doc[1:2]), "two spans"),
    ],
)
def test_a_refused_assignment_loses_nothing(doc, make, message):
    with pytest.raises(GptreError, match=message):
        doc._.relations = [make(doc)]
    assert triples(doc) == [("Marie Curie", "place_of_birth", "Warsaw")]


def test_a_newer_format_is_refused(doc):
    (key,) = (key for key in doc.user_data if ":relation:" in key[1])
    doc.user_data[key][0][0] = 2
    with pytest.raises(GptreError, match="Upgrade"):
        spacy_gptre.get_relations(doc)


def test_another_attribute_name(doc):
    spacy_gptre.register_extensions("triples")
    assert doc._.triples == doc._.relations != []
