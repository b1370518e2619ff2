import json

import pytest
import spacy

from scripts.documents import corpus, export, fit
from scripts.documents.rules import apply_rules, count_rules
from scripts.starter import wikipedia
from spacy_gptre import GptreError
from spacy_gptre.corpora import read_records

from .document_helpers import add_names
from .helpers import triples
from .test_corpora import read
from .test_document_corpora import GDA, PUBTATOR, write
from .test_workflows import run_workflow

FAST = "--training.max_steps 30 --training.optimizer.learn_rate 0.005 --training.eval_frequency 30"
PROPERTIES = {"P108": "employer", "P26": "spouse", "P3373": "sibling", "P190": "sister city"}


def document(title, facts, names=("Ida", "Tarn", "Bo")):
    return {
        "title": title,
        "sents": [[name, "works", "."] for name in names],
        "vertexSet": [[{"sent_id": row, "pos": [0, 1]}] for row in range(len(names))],
        "labels": [{"h": head, "r": label, "t": tail} for head, label, tail in facts],
    }


def test_docred_trains_on_distant_labels_first_and_exports(backbone, tmp_path, monkeypatch):
    spouses = [(0, "P26", 2), (2, "P26", 0)]
    files = {
        "rel_info": PROPERTIES,
        "dev_revised": [document(f"dev {row}", [(0, "P108", 1), *spouses]) for row in range(3)],
        "test_revised": [document("test", spouses)],
        "train_partial": [document(title, spouses[:1]) for title in ("train", "test")],
        "train_distant": [document(title, [(0, "P108", 1)]) for title in ("distant", "test")],
    }
    write(tmp_path / "redocred", {f"{name}.json": json.dumps(each) for name, each in files.items()})
    monkeypatch.setattr(wikipedia, "_HELD_OUT_DOCUMENTS", 1)
    corpus.docred(tmp_path, tmp_path / "corpus")
    train, distant = (
        list(read_records(tmp_path / f"corpus/{name}.spacy")) for name in ("train", "distant")
    )
    assert [each.id for each in train + distant if each.partial] == ["train", "distant"]

    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", FAST)
    fit.main(tmp_path / "corpus", tmp_path / "model", backbone)
    trained = spacy.util.load_config(tmp_path / "model/model-last/config.cfg")
    assert trained["components"]["gpt_doc_re"]["weights"] == str(
        tmp_path / "model-distant/model-last"
    )
    export.main(str(tmp_path / "model/model-last"), tmp_path, tmp_path / "adapter")
    nlp = add_names(spacy.blank("en"))
    pipe = nlp.add_pipe("gpt_doc_re", config={"weights": str(tmp_path / "adapter")})
    doc = nlp("Ida works. Tarn works. Bo works.")
    assert triples(doc) == [("Ida", "employer", "Tarn"), ("Ida", "spouse", "Bo")]
    assert pipe.explain("employer").startswith("HEAD")

    write(tmp_path / "redocred", {"train_revised.json": json.dumps([document("revised", spouses)])})
    corpus.docred(tmp_path, tmp_path / "corpus")
    train = read_records(tmp_path / "corpus/train.spacy")
    assert [each.id for each in train if not each.id.startswith("dev")] == ["revised"]


def test_rules_add_only_what_nearly_always_follows(tmp_path):
    chain = [(0, "in", 1), (1, "in", 2), (0, "in", 2), (1, "has", 0), (2, "has", 1), (2, "has", 0)]
    revised = [document("", chain + (row % 2) * [(0, "near", 1)]) for row in range(30)]
    rules = count_rules(read(tmp_path, revised))
    (sparse,) = read(tmp_path, [document("", chain[:2])])
    apply_rules(sparse, rules)
    found = {
        (int(each.head.entity_id), each.label, int(each.tail.entity_id))
        for each in sparse.relations
    }
    assert found == set(chain)


def test_cdr_trains_and_reports(backbone, tmp_path, monkeypatch):
    abstract = PUBTATOR.split("\n\n")[0] + "\n\n"
    names = (f"CDR_{name}Set.PubTator.txt" for name in ("Training", "Development", "Test"))
    write(tmp_path / "cdr", dict.fromkeys(names, abstract))
    corpus.cdr(tmp_path, tmp_path / "corpus/cdr")
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", FAST)
    run_workflow(tmp_path, "fit-cdr", encoder=backbone)
    run_workflow(tmp_path, "score-cdr")
    scores = json.loads((tmp_path / "metrics/cdr.json").read_text())
    assert (scores["docre_micro_p"], scores["docre_micro_r"]) == pytest.approx((1, 2 / 3))


def test_gda_is_split_or_asked_for(tmp_path):
    with pytest.raises(GptreError, match="Download https:.*training_data"):
        corpus.gda(tmp_path, tmp_path)
    for part in ("training_data", "testing_data"):
        write(tmp_path / "gda" / part, GDA)
    corpus.gda(tmp_path, tmp_path)
    train, dev = (read_records(tmp_path / f"{name}.spacy") for name in ("train", "dev"))
    assert sorted(each.id for each in (*train, *dev)) == ["21", "22"]
