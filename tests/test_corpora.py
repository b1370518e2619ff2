import gzip
import json

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_gptre import GptreError
from spacy_gptre.corpora import Record, doc_to_record, read_records, record_to_doc, write_records

from .helpers import ROOT, triples

BLANK = spacy.blank("en")
SHARED = ROOT.parent / "shared" / "data"
SPERT = [
    {
        "tokens": ["Ada", "Lund", "joined", "Norvane", "."],
        "entities": [{"type": "Org", "start": 3, "end": 4}, {"type": "Peop", "start": 0, "end": 2}],
        "relations": [{"type": "Work_For", "head": 1, "tail": 0}],
        "orig_id": 7,
    }
]
FEWREL = {
    "P108": [
        {
            "tokens": ["Ada", "said", "\n", "Ada", "joined", "Norvane", "AB"],
            "h": ["ada", "Q1", [[0], [3]]],
            "t": ["norvane ab", "Q2", [[5, 6]]],
        }
    ]
}
DOCRED = [
    {
        "title": "Ada",
        "sents": [["Ada", "Lund", "sings", "."], ["Lund", "\u00a0", "joined", "Norvane", "."]],
        "vertexSet": [
            [
                {"sent_id": index, "pos": [0, end], "type": "PER"}
                for index, end in ((0, 2), (1, 1), (1, 1))
            ],
            [{"sent_id": 1, "pos": [3, 4], "type": "ORG"}],
        ],
        "labels": [{"h": 0, "t": 1, "r": "P108", "evidence": [1]}],
    }
]
HEAD, TAIL = {"start": 0, "end": 3, "label": "PER"}, {"start": 11, "end": 18}
JSONL = {
    "id": 3,
    "text": "Ada joined Norvane.",
    "relations": [{"head": HEAD, "label": "employer", "tail": TAIL}],
}


def read(tmp_path, data):
    path = tmp_path / "corpus.json"
    path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return list(read_records(path))


@pytest.mark.parametrize(
    ("data", "triple", "entities", "n_sentences", "partial"),
    [
        (
            SPERT,
            ("Ada Lund", "Work_For", "Norvane"),
            [("Norvane", "Org", ""), ("Ada Lund", "Peop", "")],
            1,
            False,
        ),
        (
            FEWREL,
            ("Ada", "P108", "Norvane AB"),
            [("Ada", "", "head")] * 2 + [("Norvane AB", "", "tail")],
            1,
            True,
        ),
        (
            DOCRED,
            ("Lund", "P108", "Norvane"),
            [("Ada Lund", "PER", "0"), ("Lund", "PER", "0"), ("Norvane", "ORG", "1")],
            2,
            False,
        ),
    ],
)
def test_published_formats(tmp_path, data, triple, entities, n_sentences, partial):
    (record,) = read(tmp_path, data)
    doc = record_to_doc(record, BLANK)
    assert triples(doc) == [triple]
    assert [(span.text, span.label_, span.id_) for span in doc.spans["gptre"]] == entities
    assert len(list(doc.sents)) == n_sentences
    assert doc._.relations_partial is partial


@pytest.mark.parametrize("data", [SPERT, FEWREL, DOCRED, JSONL])
def test_spacy_to_jsonl_and_back_loses_nothing(tmp_path, data):
    records = read(tmp_path, data)
    versions = []
    for name in ("a.spacy", "b.jsonl", "c.spacy"):
        write_records(records, tmp_path / name, BLANK)
        records = list(read_records(tmp_path / name))
        versions.append(records)
    assert versions[0] == versions[1] == versions[2]
    original = read(tmp_path, data)[0]
    for field in ("id", "text", "entities", "relations", "partial", "meta"):
        assert getattr(records[0], field) == getattr(original, field)


@given(st.text("ab.' \n😀\u00a0", min_size=1, max_size=20), st.data())
def test_any_offsets_survive(text, data):
    ranges = [
        (start, end)
        for end in range(len(text) + 1)
        for start in range(end)
        if text[start:end].strip()
    ]
    chosen = data.draw(st.lists(st.sampled_from(ranges), max_size=4)) if ranges else []
    record = Record(text=text, entities=[{"start": start, "end": end} for start, end in chosen])
    doc = record_to_doc(record, BLANK)
    assert doc.text == text
    assert doc_to_record(doc).entities == record.entities
    again = record_to_doc(doc_to_record(doc), BLANK)
    assert [token.text_with_ws for token in again] == [token.text_with_ws for token in doc]


@pytest.mark.parametrize("data", [SPERT, FEWREL, DOCRED, JSONL])
def test_bom_crlf_blank_lines_and_gzip_change_nothing(tmp_path, data):
    text = json.dumps(data, indent=None if data is JSONL else 1)
    saved = ("\ufeff" + f"\n{text}\n\n".replace("\n", "\r\n")).encode()
    (tmp_path / "corpus.gz").write_bytes(gzip.compress(saved))
    assert (
        read(tmp_path, saved) == read(tmp_path, data) == list(read_records(tmp_path / "corpus.gz"))
    )


def test_no_relation_labels_and_other_keys_keep_their_meaning(tmp_path):
    link = {"head": HEAD, "label": "no_relation", "tail": TAIL}
    (record,) = read(
        tmp_path, JSONL | {"relations": [link], "url": "x", "text": "Ada joined Norvane\ud83d"}
    )
    doc = record_to_doc(record, BLANK)
    assert (triples(doc), len(doc._.unrelated), record.meta) == ([], 1, {"url": "x"})
    assert doc.text.endswith("\ufffd")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (JSONL | {"entities": [{"start": 0, "end": 99}]}, "line 1: characters 0-99"),
        (JSONL | {"entities": [{"start": 0, "end": 2, "text": "Ada"}]}, "'Ad', not 'Ada'"),
        (JSONL | {"entities": [{"start": 0, "end": 3, "type": "PER"}]}, "entities.0.type"),
        (JSONL | {"tokens": [[4, 5], [0, 3]]}, "in order"),
        (JSONL | {"Entities": []}, "lower case"),
        (JSONL | {"version": 2}, "Upgrade"),
        ({"sentence": "x"}, "`text`"),
        (b'{"text": "a"}\n\n{"text": \n', "line 3: not valid JSON"),
        (
            [SPERT[0], SPERT[0] | {"relations": [{"type": "r", "head": -1, "tail": 0}]}],
            "sentence 2.*item -1",
        ),
        ([SPERT[0] | {"entities": [{"type": "X", "start": 4, "end": 6}]}], "tokens 4-6"),
        ({"P1": [FEWREL["P108"][0], {"tokens": []}]}, "instance 2 of P1: `h`"),
        ([DOCRED[0] | {"vertexSet": [[{"sent_id": 0, "pos": [3, 5]}]]}], "outside sentence 0"),
        ([{"text": "x"}], "none of the formats"),
        (b"", "no records"),
        ("é".encode("utf-16"), "not UTF-8"),
        (b"\x78\x9cxx", "not a .spacy file"),
    ],
)
def test_errors_name_the_file_and_the_fault(tmp_path, data, message):
    with pytest.raises(GptreError, match=f"corpus.json.*{message}"):
        read(tmp_path, data)


@pytest.mark.skipif(not SHARED.exists(), reason="the real corpora are not here")
@pytest.mark.parametrize(
    ("name", "n_texts", "n_relations"),
    [
        ("conll04/conll04_test.json", 288, 422),
        ("scierc/scierc_dev.json", 275, 455),
        ("fewrel/val_wiki.json", 11_200, 11_200),
        ("redocred/dev_revised.json", 500, 17_284),
    ],
)
def test_real_corpora_give_their_published_counts(name, n_texts, n_relations):
    records = list(read_records(SHARED / name))
    assert (len(records), sum(len(record.relations) for record in records)) == (
        n_texts,
        n_relations,
    )
