import json

import pytest
import spacy

from spacy_gptre import GptreError
from spacy_gptre.corpora import read_records, write_records
from spacy_gptre.corpora.examples import make_corpus

PUBTATOR = """\
11|t|Zorafil causes renal and hepatic failure.
11|a|A rash came later. Zorafil was stopped, and a cough began.
11\t0\t7\tZorafil\tChemical\tC1
11\t0\t7\tZorafil\tChemical\tC1
11\t15\t40\trenal and hepatic failure\tDisease\tD1|D2\trenal failure|hepatic failure
11\t25\t40\thepatic failure\tDisease\tD3
11\t44\t48\trash\tDisease\t-1
11\t61\t68\tZorafil\tChemical\tC1
11\t88\t93\tcough\tDisease\t-1
11\tCID\tC1\tD1
11\tCID\tC1\tD2
11\tCID\tC1\tD9

12|t|ABC has the variant C677T.
12|a|
12\t0\t3\tABC\tGene\t5,6
12\t20\t25\tC677T\tSequenceVariant\tc|SUB|C|677|T
12\tAssociation\t6\tc|SUB|C|677|T\tNovel
"""
GDA = {
    "abstracts.txt": "21\nABC and gout.\nXYZ has no role.\n\n22\nXYZ in gout",
    "anns.txt": "21\t8\t12\tgout\tDisease\tD1\n21\t0\t3\tABC\tGene\t5\n21\t14\t17\tXYZ\tGene\t7\n\n"
    "22\t0\t3\tXYZ\tGene\t7\n22\t7\t11\tgout\tDisease\tD1",
    "labels.csv": "pmid,geneId,diseaseId,label\n21,5,D1,1\n21,7,D1,0\n22,7,D1,1",
}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def read(folder, text):
    return list(read_records(write(folder, {"corpus.txt": text}) / "corpus.txt"))


def facts(record):
    return [(each.head.kb_id, each.label, each.tail.kb_id) for each in record.relations]


def test_pubtator_follows_the_documented_rules(tmp_path):
    first, second = read(tmp_path, PUBTATOR)
    assert [(each.text, each.kb_id) for each in first.entities] == [
        ("Zorafil", "C1"),
        ("renal and hepatic failure", "D1"),
        ("renal and hepatic failure", "D2"),
        ("hepatic failure", "D3"),
        ("rash", ""),
        ("Zorafil", "C1"),
        ("cough", ""),
    ]
    assert facts(first) == [("C1", "CID", "D1"), ("C1", "CID", "D2")]
    assert first.unplaced == [("C1", "CID", "D9")]
    assert [each.kb_id for each in second.entities] == ["5", "6", "c|SUB|C|677|T"]
    assert facts(second) == [("6", "Association", "c|SUB|C|677|T")]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PUBTATOR.replace("\n", "\r\n"),
        "\n\n" + PUBTATOR.replace("\n\n", "\n"),
        PUBTATOR.replace("|t|", "|T|").replace("C1\n", "C1\t\t\n"),
    ],
)
def test_pubtator_as_it_is_saved(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, PUBTATOR)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("44\t48", "43\t47", "line 7: characters 43-47 are ' ras', not 'rash'"),
        ("11\t44\t48\trash", "11 44 48 rash", "line 7: .*a tab"),
        ("11\t44\t48\trash\tDisease\t-1", "11\t44\t48", "line 7: a mention needs"),
        ("11\tCID\tC1\tD9", "11\tCID\tC1", "line 12: .*a relation needs"),
        ("11\tCID\tC1\tD9", "13\tCID\tC1\tD9", "line 12: each line must start with the id"),
    ],
)
def test_pubtator_faults_name_their_line(tmp_path, old, new, message):
    with pytest.raises(GptreError, match=f"corpus.txt, {message}"):
        read(tmp_path, PUBTATOR.replace(old, new))


def test_every_fact_survives_storage_and_is_scored(tmp_path, document_weights, caplog, run):
    records, nlp = read(tmp_path, PUBTATOR), spacy.load(document_weights)
    assert "1 more relations name an id" in run("convert", "corpus.txt", "a.spacy").stderr
    write_records(read_records(tmp_path / "a.spacy"), tmp_path / "a.jsonl", nlp)
    again = list(read_records(tmp_path / "a.jsonl"))
    for key in ("entities", "relations", "unplaced"):
        assert [getattr(each, key) for each in again] == [getattr(each, key) for each in records]

    examples = list(make_corpus(tmp_path / "a.spacy", gold_entities=True)(nlp))
    pipe = nlp.get_pipe("gpt_doc_re")
    assert [*pipe.entities(examples[0].predicted).groups] == [
        "C1",
        "D1",
        "D2",
        "D3",
        "rash",
        "cough",
    ]
    spacy.util.logger.addHandler(caplog.handler)
    pipe.initialize(lambda: examples)
    spacy.util.logger.removeHandler(caplog.handler)
    assert "1 of 4 gold relations are out of reach" in caplog.text
    pipe.update(examples)
    pipe.threshold = 0.0
    scores = nlp.evaluate(examples)["docre_per_label"]["CID"]
    assert (scores["support"], scores["r"], scores["p"]) == pytest.approx(
        (3, 2 / 3, 2 / (6 * 5 + 3 * 2))
    )


@pytest.mark.parametrize("name", ["", "labels.csv"])
def test_gda_is_read_from_its_folder_or_any_of_its_files(tmp_path, name):
    first, second = read_records(write(tmp_path, GDA) / name)
    assert (first.text, second.text) == ("ABC and gout. XYZ has no role.", "XYZ in gout")
    assert (facts(first), facts(second)) == tuple(
        [(gene, "associated_with", "D1")] for gene in "57"
    )
    assert [(each.head.text, each.tail.text) for each in first.unrelated] == [("XYZ", "gout")]


def test_gda_as_a_spreadsheet_saves_it(tmp_path, run):
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in GDA.items()}
    saved["labels.csv"] = saved["labels.csv"].replace(",", ";").replace("pmid", "Labels\r\nPMID")
    assert run("convert", write(tmp_path / "saved", saved), "out.jsonl").exit_code == 0
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    clean = read_records(write(tmp_path / "clean", GDA))
    assert list(map(json.loads, lines)) == [each.to_json() for each in clean]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("labels.csv", "22,7", "23,7", "labels.csv, line 4: abstracts.txt has no abstract"),
        ("labels.csv", "D1,0", "D1,maybe", "labels.csv, line 3: .*1 or 0"),
        ("anns.txt", "8\t12", "7\t11", "anns.txt, line 1: characters 7-11"),
        ("abstracts.txt", "22", "21", "abstracts.txt, line 5: this id comes twice"),
    ],
)
def test_gda_faults_name_their_line(tmp_path, name, old, new, message):
    with pytest.raises(GptreError, match=message):
        list(read_records(write(tmp_path, GDA | {name: GDA[name].replace(old, new)})))
