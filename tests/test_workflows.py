import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import spacy
from weasel.cli.run import project_run

from scripts import markings, splits
from scripts.fetch import fetch
from scripts.fewshot.templates import read_templates, write_sentence
from scripts.starter.labels import ASSETS, MEANINGS
from scripts.starter.measures import measure
from scripts.starter.wikipedia import split_into_sentences
from scripts.starter.written import (
    Sentence,
    read_sentences,
    read_training_sentences,
    run_together,
    swap_names,
)
from spacy_gptre import GptreError
from spacy_gptre.corpora import write_records

from .fewshot_helpers import HIRED, WORDINGS, add_ruler, fewshot_sentences
from .helpers import FACTS, ROOT, TEXT, triples
from .test_benchmark_corpora import SEMEVAL
from .test_corpora import DOCRED, read


def run_workflow(folder, name, /, **variables):
    for part in ("configs", "scripts", "assets/demo"):
        shutil.copytree(ROOT / part, folder / part, dirs_exist_ok=True)
    shutil.copy(ROOT / "project.yml", folder)
    overrides = {
        f"vars.{key}": each if isinstance(each, int) else str(each)
        for key, each in variables.items()
    }
    project_run(folder, name, overrides=overrides)


def test_demo_with_overrides(backbone, tmp_path):
    run_workflow(tmp_path, "demo", backbone=backbone, seed=3)
    nlp = spacy.load(tmp_path / "training" / "demo" / "model-best")
    pipe = nlp.get_pipe("gpt_joint_re")
    assert pipe.labels == ("built_by", "captain_of", "chartered_by", "home_port")
    assert (pipe.backbone, nlp.config["system"]["seed"]) == (backbone, 3)
    scores = json.loads((tmp_path / "metrics" / "demo.json").read_text())
    assert tuple(scores["joint_strict_per_label"]) == pipe.labels


@pytest.mark.parametrize(
    ("name", "other", "key"),
    [("semeval", True, "relcls_semeval_f"), ("joint-semeval", False, "joint_strict_micro_f")],
)
def test_thesis_workflows_train_and_report(checkpoints, tmp_path, monkeypatch, name, other, key):
    (tmp_path / "semeval2010_task8").mkdir()
    for file in ("TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT"):
        (tmp_path / "semeval2010_task8" / file).write_text(20 * SEMEVAL)
    splits.semeval(tmp_path, tmp_path / "corpus" / name, other)
    options = "--training.max_steps 30 --training.optimizer.learn_rate 0.003"
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", options)
    run_workflow(tmp_path, f"fit-{name}", gpt=checkpoints["openai-gpt"])
    run_workflow(tmp_path, f"score-{name}")
    assert json.loads((tmp_path / "metrics" / f"{name}.json").read_text())[key] > 0.5
    assert "Cause-Effect" in (tmp_path / "metrics" / f"{name}.html").read_text(encoding="utf-8")


def test_markings_are_compared_and_finished_ones_are_kept(checkpoints, tmp_path, monkeypatch):
    corpus, output = tmp_path / "semeval.txt", tmp_path / "markings.json"
    corpus.write_text(4 * SEMEVAL)
    faster = {"training.max_steps": 30, "training.optimizer.learn_rate": 0.003}
    monkeypatch.setattr(markings, "SHORT_SCHEDULE", markings.SHORT_SCHEDULE | faster)
    gpt = str(checkpoints["openai-gpt"])
    markings.main(corpus, corpus, output, gpt)
    results = json.loads(output.read_text())
    assert results.keys() == markings.VARIANTS.keys()
    assert results["entity_indicators"]["relcls_semeval_f"] == 1

    for name in ("none", "entity_indicators"):
        results[name]["relcls_semeval_f"] = 0.25
    results["entity_indicators"]["run"]["settings"]["components.gpt_relcls.backbone"] = "another"
    output.write_text(json.dumps(results))
    markings.main(corpus, corpus, output, gpt)
    results = json.loads(output.read_text())
    assert [results[name]["relcls_semeval_f"] for name in ("none", "entity_indicators")] == [
        0.25,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "key"), [("fewrel", "relcls_pair_macro_f"), ("joint-fewrel", "joint_strict_micro_f")]
)
def test_fewrel_workflows_train_and_report(checkpoints, tmp_path, monkeypatch, name, key):
    (tmp_path / "fewrel").mkdir()
    files = {"pid2name": {"P1": ["has hired", ""], "P2": ["runs", ""]}}
    for file, label, verb in (("train_wiki", "P1", "hired"), ("val_wiki", "P2", "runs")):
        ends = {"h": ["ida", "Q1", [[0]]], "t": ["bo", "Q2", [[2]]]}
        files[file] = {label: 14 * [{"tokens": ["Ida", verb, "Bo"], **ends}]}
    for file, content in files.items():
        (tmp_path / "fewrel" / f"{file}.json").write_text(json.dumps(content))
    splits.fewrel(tmp_path, tmp_path / "corpus" / "fewrel")
    options = "--training.max_steps 40 --training.optimizer.learn_rate 0.003"
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", options)
    run_workflow(tmp_path, f"fit-{name}", gpt=checkpoints["openai-gpt"])
    run_workflow(tmp_path, f"score-{name}")
    assert json.loads((tmp_path / "metrics" / f"{name}.json").read_text())[key] == 1
    assert "has_hired" in (tmp_path / "metrics" / f"{name}.html").read_text(encoding="utf-8")


def test_the_fewshot_workflow_exports_an_encoder_without_labels(backbone, tmp_path, monkeypatch):
    records = [sentence.to_record() for sentence in fewshot_sentences()]
    for part in ("train", "dev"):
        write_records(records, tmp_path / f"corpus/fewshot/{part}.spacy", spacy.blank("en"))
        rows = (json.dumps({"label": label, "description": label}) for label in WORDINGS)
        (tmp_path / f"corpus/fewshot/{part}-labels.jsonl").write_text("\n".join(rows))
    options = "--training.max_steps 60 --training.optimizer.learn_rate 0.005"
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", options)
    run_workflow(tmp_path, "fit-fewshot", encoder=backbone)
    nlp = add_ruler(spacy.blank("en"))
    pipe = nlp.add_pipe("gpt_fewshot", config={"weights": f"{tmp_path}/training/fewshot/adapter"})
    assert pipe.labels == ()
    pipe.add_examples("R1", HIRED)
    assert triples(nlp("Bo hired Kelmo. Bo runs Ida.")) == [("Bo", "R1", "Kelmo")]


def test_templates_mark_the_head_and_the_tail():
    names = {"PER": ["Jo"], "COMPANY": ["Acme"], "CITY": ["Oslo"], "A": ["Head"], "B": ["Tail"]}
    rng = random.Random(0)
    templates = [replace(template, types=("A", "B")) for template in read_templates()]
    assert {template.label for template in templates}.isdisjoint(MEANINGS)
    for template in 10 * templates:
        record = write_sentence(template, templates, names, rng).to_record()
        assert "@" not in record.text
        for link in record.relations:
            assert (link.head.text, link.tail.text) == ("Head", "Tail")


def test_the_wheel_loads_by_name_offline(saved, tmp_path):
    run_workflow(tmp_path, "package", model=saved, name="facts")
    (wheel,) = tmp_path.glob("packages/*/dist/*.whl")
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", site, wheel], check=True)
    assert "spacy_gptre" in next(site.glob("*.dist-info/METADATA")).read_text().replace("-", "_")
    code = f"import spacy; print(*(r.label for r in spacy.load('en_facts')({TEXT!r})._.relations))"
    settings = os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=settings).split() == [
        b"employer"
    ]


@pytest.mark.parametrize(
    "path",
    sorted({*ROOT.glob("configs/*.cfg")} - {*ROOT.glob("configs/lm-*")}),
    ids=lambda path: path.name,
)
def test_configs_build_a_pipeline(path):
    nlp = spacy.util.load_model_from_config(spacy.util.load_config(path), auto_fill=True)
    assert nlp.pipe_names[-1] in ("gpt_joint_re", "gpt_relcls", "gpt_fewshot", "gpt_doc_re")


def test_fetch_downloads_and_verifies(tmp_path):
    source = tmp_path / "source"
    source.write_bytes(b"corpus")
    checksum = hashlib.md5(b"corpus").hexdigest()
    with pytest.raises(GptreError, match="could not be downloaded.*Save file:"):
        fetch(tmp_path, "a/b.json", (tmp_path / "missing").as_uri(), checksum)
    fetch(tmp_path, "a/b.json", source.as_uri(), checksum)
    assert (tmp_path / "a" / "b.json").read_bytes() == b"corpus"
    (tmp_path / "a" / "b.json").write_bytes(b"corp")
    with pytest.raises(GptreError, match="MD5.*Delete it"):
        fetch(tmp_path, "a/b.json", source.as_uri(), checksum)


def test_the_plain_test_sentences_stay_frozen_and_apart():
    content = (ASSETS / "plain-test.txt").read_text(encoding="utf-8").encode()
    assert hashlib.md5(content).hexdigest() == "04bc9015b5d2333ec1324d0f0d002ee0"
    held_out = [each for path in ASSETS.glob("plain-*.txt") for each in read_sentences(path)]
    written = read_training_sentences()
    assert {each.marked for each in held_out}.isdisjoint(each.marked for each in written)
    assert {label for each in held_out + written for _, label, _ in each.facts} <= set(MEANINGS)


def test_variations_keep_their_facts():
    names = {"PER": ["Jo Ek"], "COMPANY": ["Acme"]}
    sentence = Sentence("[Kelmo|COMPANY] hired [Bo|PER].", [(1, "employer", 0)])
    record = run_together([FACTS[0], swap_names(sentence, names, random.Random(0))]).to_record()
    assert record.text == "Ada Lund works for Norvane Acme hired Jo Ek"
    assert [(link.head.text, link.tail.text) for link in record.relations] == [
        ("Ada Lund", "Norvane"),
        ("Jo Ek", "Acme"),
    ]


@pytest.mark.parametrize(
    ("fact", "expected"),
    [
        ({"r": "P108", "evidence": [1]}, [("Lund", "employer", "Norvane")]),
        ({"r": "P355", "evidence": [1]}, [("Norvane", "parent_organization", "Lund")]),
        ({"r": "P108", "evidence": [0]}, []),
        ({"r": "P17", "evidence": []}, []),
    ],
)
def test_a_sentence_gets_only_the_facts_it_states(tmp_path, fact, expected):
    (document,) = read(tmp_path, [DOCRED[0] | {"labels": [{"h": 0, "t": 1} | fact]}])
    _, sentence = split_into_sentences(document, 1.0, random.Random(0))
    assert [(link.head.text, link.label, link.tail.text) for link in sentence.relations] == expected
    assert (sentence.partial, sentence.unrelated) == (True, [])


def test_starter_measures(tmp_path):
    (document,) = read(tmp_path, DOCRED)
    right = document.relations[0].model_copy(update={"label": "employer", "score": 0.9})
    wrong = right.model_copy(update={"label": "winner", "score": 0.6})
    fact, quiet = FACTS[0].to_record(), FACTS[3].to_record()
    backwards = Sentence(FACTS[0].marked, [(1, "employer", 0)]).to_record().relations
    results = {
        "fewrel": [(fact, fact.relations), (fact, backwards)],
        "redocred": [
            (document, [right, right, wrong, right.model_copy(update={"label": "country"})])
        ],
        "plain": [(fact, []), (quiet, [wrong]), (quiet, [])],
    }
    assert list(measure(results).values()) == [0.5, 0.5, 1, 1, 1, 0, 0.5]
    assert list(measure(results, 0.7).values()) == [0.5, 1, 1, 1, 1, 0, 0]
