"""The SemEval and TACRED readers, and SemEval's official score."""

import json
import re

import pytest
import spacy
from spacy.training import Example

from spacy_gptre import GptreError
from spacy_gptre.corpora import read_records, record_to_doc
from spacy_gptre.scoring.scorers import score_classifier

from .helpers import ROOT

SHARED = ROOT.parent / "shared" / "data" / "semeval2010_task8"
SEMEVAL = """1\t"The "old" <e1>leak</e1> came from a cracked<e2>valve</e2>."
Cause-Effect(e2,e1)
Comment: plumbing

2\t"A <e1>gull</e1> watched the <e2>ferry boat</e2>."
Other
Comment:
"""
TACRED = {
    "id": "a1",
    "token": ["Ada", "Lund", "-LRB-", "Norvane", "-RRB-"],
    "relation": "per:employee_of",
    **{"subj_start": 0, "subj_end": 1, "subj_type": "PERSON"},
    **{"obj_start": 3, "obj_end": 3, "obj_type": "ORGANIZATION"},
}


def read(tmp_path, text):
    (tmp_path / "corpus").write_bytes(text.encode())
    return list(read_records(tmp_path / "corpus"))


def links(record):
    return [(each.head.text, each.label, each.tail.text) for each in record.relations]


def test_semeval(tmp_path):
    first, second = read(tmp_path, SEMEVAL)
    assert first.text == 'The "old" leak came from a cracked valve.'
    assert (links(first), first.meta) == (
        [("valve", "Cause-Effect", "leak")],
        {"comment": "plumbing"},
    )
    assert (second.relations, len(second.unrelated)) == ([], 2)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SEMEVAL.replace("\n", "\r\n"),
        SEMEVAL.replace("\n\n", "\n").replace("\t", " "),
        "\n\n" + SEMEVAL.replace("e1", "E1").replace("e2", "E2").replace("Other", "other "),
    ],
)
def test_semeval_as_users_save_it(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, SEMEVAL)


def test_semeval_without_labels_denies_nothing(tmp_path):
    records = read(tmp_path, "\n".join(line for line in SEMEVAL.splitlines() if "\t" in line))
    assert [(len(each.entities), each.relations, each.unrelated) for each in records] == 2 * [
        (2, [], [])
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(e2,e1)", "", r"line 1.*end in \(e1,e2\)"),
        ("Other\n", "", "line 5.*one label line"),
        ("<e2>ferry", "ferry", "line 5.*each of <e1>"),
        ("1\t", "Training set\n1\t", "line 1.*not a numbered sentence"),
    ],
)
def test_a_faulty_semeval_record_is_named(tmp_path, old, new, message):
    with pytest.raises(GptreError, match=message):
        read(tmp_path, SEMEVAL.replace(old, new))


def test_tacred(tmp_path):
    fact, other = read(tmp_path, json.dumps([TACRED, TACRED | {"relation": "no_relation"}]))
    assert fact.text == "Ada Lund ( Norvane )"
    assert links(fact) == [("Ada Lund", "per:employee_of", "Norvane")]
    assert [each.label for each in fact.entities] == ["PERSON", "ORGANIZATION"]
    assert (other.relations, [each.head.text for each in other.unrelated]) == ([], ["Ada Lund"])
    with pytest.raises(GptreError, match="sentence 2"):
        read(tmp_path, json.dumps([TACRED, TACRED | {"obj_end": 5}]))


def official_score(tmp_path, gold, predicted):
    nlp = spacy.blank("en")

    def docs(labels):
        text = "".join(f'1\t"<e1>a</e1> <e2>b</e2>"\n{label}\n' for label in labels)
        return [record_to_doc(record, nlp) for record in read(tmp_path, text)]

    examples = map(Example, docs(predicted), docs(gold), strict=True)
    return round(100 * score_classifier(examples)["relcls_semeval_f"], 2)


def test_the_official_score_counts_direction_and_leaves_out_other(tmp_path):
    gold = ["A(e1,e2)", "A(e2,e1)", "B(e1,e2)", "Other", "Other"]
    predicted = ["A(e1,e2)", "A(e1,e2)", "B(e1,e2)", "B(e2,e1)", "Other"]
    assert official_score(tmp_path, gold, predicted) == round(100 * (1 / 2 + 2 / 3) / 2, 2)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the scorer's samples are absent")
@pytest.mark.parametrize(("sample", "score"), [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_the_official_scorers_samples(tmp_path, sample, score):
    key, answers = (
        dict(re.findall(r"(\d+)\s+(\S+)", (SHARED / "scorer_samples" / name).read_text()))
        for name in (f"answer_key{sample}.txt", f"proposed_answer{sample}.txt")
    )
    predicted = [answers.get(number, "Other") for number in key]
    assert official_score(tmp_path, key.values(), predicted) == score
