import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_gptre.grouping import closest, group_mentions


def groups(*mentions, clusters=()):
    """A mention is "text|type|kb_id|id". Return each entity's name with its mentions' numbers."""
    fields = [[*each.split("|"), "", ""][:4] for each in mentions]
    doc = spacy.blank("en")(" and ".join(text for text, *_ in fields))
    spans, start = [], 0
    for text, label, kb_id, entity_id in fields:
        spans.append(doc.char_span(start, start + len(text), label, kb_id, span_id=entity_id))
        start += len(text) + len(" and ")
    for number, cluster in enumerate(clusters, 1):
        doc.spans[f"coref_clusters_{number}"] = [spans[row][:] for row in cluster]
    starts = [span.start for span in spans]
    found = group_mentions(doc, spans)
    assert all(span.id_ == name for name, group in found.items() for span in group)
    return {name: [starts.index(span.start) for span in group] for name, group in found.items()}


@pytest.mark.parametrize(
    "mentions",
    [
        ("Marie Curie|PER", "Curie|PER", "Marie|PER", "MARIE  CURIE's|PER"),
        ("Marie Curie|", "Curie|"),
        ("Martin Luther King Jr.|PERSON", "King|PERSON", "Martin King|PERSON"),
        ("Ludwig van Beethoven|PER", "van Beethoven|PER", "Beethoven|PER"),
        ("the World Health Organization|ORG", "WHO|ORG", "World Health Organization|ORG"),
        ("United States|GPE", "U.S.|GPE", "US|GPE"),
        ("Tarn Motors, Inc.|ORG", "Tarn Motors|ORG"),
    ],
)
def test_forms_of_one_name_are_one_entity(mentions):
    assert list(groups(*mentions).values()) == [list(range(len(mentions)))]


@pytest.mark.parametrize(
    "mentions",
    [
        ("New York|LOC", "York|LOC"),
        ("May 1903|TIME", "1903|TIME"),
        ("lung cancer|Disease", "cancer|Disease"),
        ("lung cancer|", "cancer|"),
        ("Marie Curie|PER", "Pierre Curie|PER"),
        ("George Washington|PER", "Washington|LOC"),
        ("1.5|NUM", "15|NUM"),
        ("Paris|LOC|Q90", "Paris|LOC|Q830149"),
        ("Ida|PER|NIL", "Bo|PER|NIL"),
    ],
)
def test_other_names_stay_apart(mentions):
    assert list(groups(*mentions).values()) == [[0], [1]]


def test_a_short_form_goes_to_the_last_one_named():
    found = groups("Marie Curie|PER", "Curie|PER", "Pierre Curie|PER", "Curie|PER")
    assert found == {"Marie Curie": [0, 1], "Pierre Curie": [2, 3]}


def test_ids_come_before_clusters_and_clusters_before_texts():
    mentions = ["Ida Lund|PER|Q1", "Doc|PER", "Bo|PER|Q2", "Ida|PER", "Bo Ek|PER", "Lund|PER"]
    found = groups(*mentions, clusters=[(0, 1, 2), (3, 4)])
    assert found == {"Q1": [0, 1, 5], "Q2": [2], "Bo Ek": [3, 4]}
    assert groups("A|ORG||x", "B|ORG|Q1|x", "C|ORG||y", "c|ORG") == {"Q1": [0, 1], "y": [2, 3]}


def test_entities_of_one_text_get_different_names():
    assert groups("Jordan|PER", "Jordan|LOC") == {"Jordan": [0], "Jordan (2)": [1]}


@pytest.mark.parametrize("parsed", [False, True])
def test_a_cluster_claims_only_the_mention_that_its_phrase_stands_for(parsed):
    words = ["Ida", "is", "the", "mayor", "of", "Paris", "the", "Chief"]
    tree = {"heads": [1, 1, 3, 1, 3, 4, 7, 1], "deps": 8 * ["dep"]} if parsed else {}
    doc = Doc(spacy.blank("en").vocab, words, **tree)
    doc.spans["coref_clusters_1"] = [doc[:1], doc[2:6], doc[6:]]
    found = group_mentions(doc, [Span(doc, index, index + 1, "X") for index in (0, 5, 7)])
    assert [[span.text for span in each] for each in found.values()] == [
        ["Ida", "Chief"],
        ["Paris"],
    ]


@given(*2 * [st.sets(st.integers(0, 30), min_size=1)])
def test_closest_agrees_with_trying_all_pairs(heads, tails):
    head, tail = closest(heads, tails, lambda start: (start, start + 1))
    assert (head in heads, tail in tails) == (True, True)
    assert abs(head - tail) == min((abs(a - b) for a in heads for b in tails if a != b), default=0)
