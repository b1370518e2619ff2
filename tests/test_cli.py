import json
import subprocess
import sys
from pathlib import Path

import pytest

from spacy_gptre.corpora import read_records

from .helpers import FACTS, TEXT


def test_table(run, saved):
    result = run("extract", "-m", saved, "--text", "Ada\nLund works for Norvane.")
    header, row = (line.split() for line in result.stdout.splitlines())
    assert header == ["head", "label", "tail", "score", "document"]
    assert row[:4] + row[5:] == ["Ada", "Lund", "employer", "Norvane", "text-1"]


def test_control_characters_do_not_reach_the_terminal(run, saved):
    Path("in.jsonl").write_text(json.dumps({"id": "\x1b[2Jx\ny", "text": TEXT}))
    assert run("extract", "in.jsonl", "-m", saved).stdout.endswith("\ufffd[2Jx y\n")


@pytest.mark.parametrize("n_process", [1, 2])
def test_files_folders_and_standard_input(run, saved, n_process):
    Path("in/deep").mkdir(parents=True)
    Path("in/a.TXT").write_bytes(f"\ufeffNothing happened today.\r\n{TEXT}".encode())
    Path("in/deep/b.jsonl").write_text(json.dumps({"text": "", "url": "u"}))
    Path("in/c.pdf").write_bytes(b"\xff")
    result = run(
        "extract", "in", "-", "-m", saved, "-o", "out.jsonl", "--n-process", n_process, input=TEXT
    )
    assert (result.exit_code, result.stdout) == (0, "")
    assert "c.pdf" in result.stderr
    first, second, third = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [first["id"], second["id"], third["id"]] == ["in/a.TXT", "in/deep/b.jsonl:1", "-"]
    assert first["relations"][0]["head"] == {
        "text": "Ada Lund",
        "start": 24,
        "end": 32,
        "label": "PER",
    }
    assert (second["text"], second["relations"], second["meta"]) == ("", [], {"url": "u"})
    assert len(list(read_records(Path("out.jsonl")))) == 3


def test_label_filter_and_threshold(run, saved):
    arguments = ("extract", "-m", saved, "--format", "jsonl", "--text", TEXT, "--threshold", 0)
    relations = json.loads(run(*arguments, "--labels", "founded_by").stdout)["relations"]
    assert [each["label"] for each in relations] == ["founded_by"] * 2


def test_convert_then_evaluate(run, saved):
    Path("in.jsonl").write_text("\n".join(json.dumps(each.to_record().to_json()) for each in FACTS))
    assert "5 texts, 8 entities, 4 relations" in run("convert", "in.jsonl", "gold.spacy").stderr
    for options in ([], ["--gold-tokens"]):
        result = run("evaluate", saved, "gold.spacy", "--output", "scores.json", *options)
        assert "strict micro 100.0 100.0 100.0 4" in " ".join(result.stdout.split())
        assert json.loads(Path("scores.json").read_text())["joint_strict_micro_f"] == 1

    Path("names.json").write_text('{"employer": ["Works for", "..."]}')
    run("convert", "gold.spacy", "out", "--to", "jsonl", "--label-names", "names.json")
    assert next(read_records(Path("out"))).relations[0].label == "works_for"


@pytest.mark.parametrize("n_process", [1, 2])
def test_a_late_error_leaves_the_old_output(run, saved, n_process):
    Path("in.jsonl").write_text(9 * (json.dumps({"text": TEXT}) + "\n") + "{")
    Path("out.jsonl").write_text("old")
    result = run(
        "extract",
        "in.jsonl",
        "-m",
        saved,
        "-o",
        "out.jsonl",
        "--batch-size",
        1,
        "--n-process",
        n_process,
    )
    assert "in.jsonl, line 10" in result.stderr
    assert Path("out.jsonl").read_text() == "old"
    assert not list(Path().glob("*.part"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("extract", "Nothing to read"),
        ("extract missing.txt", "missing.txt does not exist"),
        ("extract latin.txt -m MODEL", "latin.txt is not UTF-8"),
        ("extract ok.txt -m MODEL --labels employr", "employer, founded_by"),
        ("extract ok.txt -m MODEL --lang de", "is for 'en'"),
        ("extract ok.txt -m MODEL -o ok.txt", "also an input"),
        ("extract ok.txt -m nowhere", "neither a saved pipeline"),
        ("extract ok.txt --format pdf", "table, jsonl"),
        ("extract ok.txt --lang de", "English"),
        ("extract ok.txt --lang english", "such as en"),
        ("convert ok.txt out.spacy", "not valid JSON"),
        ("convert ok.txt out.csv", "--to"),
        ("convert ok.txt out.spacy --from brat", "spert"),
        ("evaluate MODEL ok.txt", "not valid JSON"),
    ],
)
def test_a_mistake_gives_one_message(run, saved, arguments, message):
    Path("ok.txt").write_text(TEXT)
    Path("latin.txt").write_bytes("café au lait".encode("latin-1"))
    result = run(*(saved if word == "MODEL" else word for word in arguments.split()))
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("command", [["spacy_gptre"], ["spacy", "gptre"]])
def test_other_ways_to_call_it(saved, command):
    output = subprocess.check_output(
        [sys.executable, "-m", *command, "labels", "-m", saved], text=True
    )
    assert output.splitlines()[1].split() == ["employer", "HEAD", "->", "TAIL"]


def write_labels(*labels):
    record = FACTS[0].to_record().to_json()
    lines = [record | {"relations": [record["relations"][0] | {"label": each}]} for each in labels]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, lines)))


def test_invisible_differences_make_no_new_label(run):
    write_labels("employ\u00e9", " employe\u0301 ")
    run("convert", "in.jsonl", "out.spacy")
    labels = [record.relations[0].label for record in read_records(Path("out.spacy"))]
    assert labels == ["employ\u00e9", "employ\u00e9"]


@pytest.mark.parametrize("other", ["Employer", "employer.", "\uff45mployer"])
def test_two_spellings_of_a_label_are_refused(run, other):
    write_labels("employer", "owner", other)
    message = f"in.jsonl, record 3: the label {other!r} is spelt 'employer' in record 1"
    assert message in run("convert", "in.jsonl", "out.spacy").stderr
    assert not Path("out.spacy").exists()
