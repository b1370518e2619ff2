import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
import spacy

from scripts.starter.written import Sentence
from spacy_gptre import Relation
from spacy_gptre.scoring.ranking import rank_gold, top_k_accuracy

from .helpers import FACTS, TEXT, train_classifier


def write(name, sentences):
    Path(name).write_text("\n".join(json.dumps(each.to_record().to_json()) for each in sentences))
    return name


def scores(run, *arguments):
    result = run("evaluate", *arguments, "--output", "scores.json")
    assert result.exit_code == 0, result.output
    return json.loads(Path("scores.json").read_text())


@pytest.fixture(scope="module")
def classifiers(backbone, tmp_path_factory):
    """One alone, and one behind a ruler that finds only the first fact's entities."""
    alone, ruled = tmp_path_factory.mktemp("alone"), tmp_path_factory.mktemp("ruled")
    nlp = train_classifier(backbone)
    nlp.to_disk(alone)
    names = {"Ada Lund": "PER", "Norvane": "ORG", "Kelmo hired": "ORG", "Bo": "PER"}
    patterns = [{"label": label, "pattern": name} for name, label in names.items()]
    nlp.add_pipe("entity_ruler", first=True).add_patterns(patterns)
    nlp.to_disk(ruled)
    return alone, ruled


def test_gold_and_predicted_entities(run, classifiers, saved):
    alone, ruled = classifiers
    data = write("gold.jsonl", FACTS)
    for arguments, is_gold, recall in [
        ([alone], True, 1),
        ([ruled], False, 0.25),
        ([ruled, "--gold-entities"], True, 1),
    ]:
        result = scores(run, *arguments, data)
        assert (result["gold_entities"], result["relcls_strict_micro_r"]) == (is_gold, recall)
    assert scores(run, saved, data, "--gold-entities")["joint_strict_micro_f"] == 1


def test_entities_that_training_lacked_are_scored_apart(run, classifiers):
    seen = Sentence("[ADA LUND|PER] left [Tarn|ORG].", [(0, "employer", 1)])
    result = scores(
        run, classifiers[0], write("a.jsonl", FACTS), "--train", write("b.jsonl", [seen])
    )
    unseen = result["analysis"]["gpt_relcls"]["unseen"]
    assert unseen["per_label"] == {"employer": {"p": 1, "r": 1, "f": 1, "support": 1}}


def test_gold_tokens_may_differ_from_the_models(run, saved):
    record = FACTS[0].to_record().to_json() | {"tokens": [[0, 8], [9, 18], [19, 26], [26, 27]]}
    Path("gold.jsonl").write_text(json.dumps(record))
    result = scores(run, saved, "gold.jsonl")
    assert result["joint_strict_micro_f"] == 1
    assert result["analysis"]["gpt_joint_re"]["top_k"]["strict"]["1"] == 1


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.marked, self.links = [], [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.tags[-1:] == ["mark"]:
            self.marked.append(data)


def test_the_report_marks_errors_and_keeps_text_as_text(run, classifiers):
    label = '"><script>$x^{$'
    hostile = Sentence("[<script>|PER] met [Bo|PER] <iframe>.", [(0, label, 1)])
    backwards = Sentence(FACTS[0].marked, [(1, "employer", 0)])
    data = write("gold.jsonl", [hostile, backwards, FACTS[1]])
    confusion = scores(run, classifiers[0], data, "--report", "report.html")["analysis"]
    cells = {tuple(each.values()) for each in confusion["gpt_relcls"]["confusion"]}
    assert {("employer", "employer", True, 1), ("employer", "employer", False, 1)} < cells
    page = Page("report.html")
    assert {"script", "iframe", "link"}.isdisjoint(page.tags)
    assert {"<script>", "Bo", "Ada Lund", "Norvane"} <= set(page.marked)
    assert "Kelmo" not in page.marked
    assert [link[:11] for link in page.links] == ["data:image/"] * 2


def test_the_report_shows_where_it_shortens_a_sentence(run, classifiers):
    filler = "today " * 40
    long = Sentence(f"{filler}[Ida|PER] met [Bo|PER] {filler}", [(0, "rival", 1)])
    scores(run, classifiers[0], write("gold.jsonl", [long]), "--report", "report.html")
    assert {"Ida", "Bo"} <= set(Page("report.html").marked)
    assert Path("report.html").read_text(encoding="utf-8").count("\N{HORIZONTAL ELLIPSIS}") == 2


def test_top_k_settings():
    doc = spacy.blank("en")("a b c d e f g")
    gold = Relation(doc[0:3], "x", doc[5:6])
    candidates = [
        Relation(doc[0:3], "y", doc[5:6], 0.9),
        Relation(doc[5:6], "x", doc[0:3], 0.8),  # only the label
        Relation(doc[0:1], "x", doc[5:6], 0.7),  # inside, with a third of the head
        Relation(doc[0:4], "x", doc[5:7], 0.6),  # half of the tail's union
        Relation(doc[0:3], "x", doc[5:6], 0.5),
    ]
    ranks = list(rank_gold(candidates, [gold], doc, ()))
    assert ranks == [{"plain": 1, "inside": 2, "jaccard": 3, "strict": 4}]
    accuracy = top_k_accuracy([*ranks, {}])
    assert accuracy["inside"] == {"1": 0, "3": 0.5, "5": 0.5, "10": 0.5}
    assert accuracy["jaccard"]["3"] == 0


def test_extract_takes_a_corpus_s_entities_but_not_its_relations(run, classifiers):
    wrong = Sentence(FACTS[0].marked, [(1, "rival", 0)])
    result = run("extract", write("in.jsonl", [wrong]), "-m", classifiers[0], "--format", "jsonl")
    record = json.loads(result.stdout)
    assert (record["text"], len(record["entities"])) == (TEXT, 2)
    assert [(each["head"]["text"], each["label"]) for each in record["relations"]] == [
        ("Ada Lund", "employer")
    ]
