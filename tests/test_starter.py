"""The shipped weights on their real backbone, which the first run downloads."""

import json
import subprocess
import sys

import pytest
import spacy

from scripts.starter.labels import MEANINGS
from spacy_gptre import GptreError, get_relations
from spacy_gptre.nn.backbone import load_backbone
from spacy_gptre.pipeline.starting_point import DEFAULT_BACKBONE, STARTER_FOLDER

from .helpers import ROOT, triples

CURIE = "Marie Curie was born in Warsaw."


@pytest.fixture(scope="module")
def starter():
    try:
        load_backbone(DEFAULT_BACKBONE)
    except GptreError as error:
        pytest.skip(str(error))
    nlp = spacy.blank("en")
    nlp.add_pipe("gpt_joint_re")
    return nlp


@pytest.mark.parametrize(
    ("text", "triple"),
    [
        (CURIE, ("Marie Curie", "place_of_birth", "Warsaw")),
        ("Ines Haldor founded Vexley Labs.", ("Vexley Labs", "founded_by", "Ines Haldor")),
        ("Vexley Labs was founded by Ines Haldor.", ("Vexley Labs", "founded_by", "Ines Haldor")),
    ],
)
def test_finds_stated_facts(starter, text, triple):
    assert triples(starter(text)) == [triple]


@pytest.mark.parametrize(
    "text", ["Marie Curie was not born in Warsaw.", "We talked about Bill Gates and Microsoft."]
)
def test_reports_the_text_and_not_what_it_knows(starter, text):
    assert triples(starter(text)) == []


@pytest.mark.parametrize("types", [("PERSON", "GPE"), ("human", "place"), ("X", "X")])
def test_labels_given_entities_whatever_their_types_are_called(starter, types):
    nlp = spacy.blank("en")
    names = zip(types, ("Marie Curie", "Warsaw"), strict=True)
    nlp.add_pipe("entity_ruler").add_patterns([{"label": a, "pattern": b} for a, b in names])
    nlp.add_pipe("gpt_relcls")
    assert triples(nlp(CURIE)) == [("Marie Curie", "place_of_birth", "Warsaw")]
    assert triples(nlp("Marie Curie was not born in Warsaw.")) == []


def test_initialize_and_saving_keep_it(starter, tmp_path):
    starter.initialize()
    starter.to_disk(tmp_path)
    assert triples(spacy.load(tmp_path)(CURIE)) == [("Marie Curie", "place_of_birth", "Warsaw")]


@pytest.mark.parametrize(
    "arguments", ["assets/sample.txt", "assets/trade-news.txt --examples assets/examples.yaml"]
)
def test_the_readme_shows_what_its_commands_print(starter, arguments):
    command = [sys.executable, "-m", "spacy_gptre", "extract", *arguments.split()]
    output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = [line for line in readme.splitlines() if line.endswith(f"  {arguments.split()[0]}")]

    def without_scores(lines):
        return {tuple(line.split()[:-2]) for line in lines if "  " in line}

    assert set() < without_scores(shown) <= without_scores(output.splitlines())


@pytest.mark.parametrize("label", ["supplies", "R1"])
def test_the_fewshot_encoder_learns_a_relation_that_it_never_saw(starter, label):
    nlp = spacy.blank("en")
    patterns = [{"label": "ORG", "pattern": name} for name in ("Varta", "Porsche")]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    pipe = nlp.add_pipe("gpt_fewshot")
    assert pipe.labels == ()
    pipe.add_examples(label, ["<head>Bosch</head> delivers brakes to <tail>Audi</tail>."])
    for text in ("Varta ships batteries to Porsche.", "Porsche gets its batteries from Varta."):
        assert triples(nlp(text)) == [("Varta", label, "Porsche")]
    for text in ("Varta sued Porsche.", "Shares in Varta and Porsche fell on Monday."):
        assert triples(nlp(text)) == []


ACROSS = "Ines Haldor was a Norwegian chemist. She was born in Bergen. Haldor died in Oslo."


def test_the_document_starter_links_sentences_behind_the_joint_one(starter):
    pipe = spacy.blank("en").add_pipe("gpt_doc_re")
    facts = {
        (each.head.id_, each.label, each.tail.text)
        for each in get_relations(pipe(starter(ACROSS)), "gpt_doc_re")
    }
    assert ("Ines Haldor", "place_of_birth", "Bergen") in facts
    assert ("Ines Haldor", "place_of_death", "Oslo") in facts
    assert ("Ines Haldor", "place_of_birth", "Oslo") not in facts
    shared = set(pipe.labels) & set(MEANINGS)
    assert (len(pipe.labels), len(shared)) == (96, 83)
    assert all(
        pipe.explain(label) == starter.get_pipe("gpt_joint_re").explain(label) for label in shared
    )


def test_extract_finds_document_level_facts_in_raw_text(starter, run):
    result = run("extract", "--document-level", "--text", ACROSS, "--format", "jsonl")
    relations = json.loads(result.stdout)["relations"]
    assert {each["source"] for each in relations} == {"gpt_doc_re"}
    assert ("place_of_birth", "Bergen") in [
        (each["label"], each["tail"]["text"]) for each in relations
    ]


def test_each_label_is_explained_in_the_model_card():
    labels = spacy.blank("en").add_pipe("gpt_joint_re").labels
    card = (STARTER_FOLDER / "README.md").read_text(encoding="utf-8")
    assert set(labels) == set(MEANINGS)
    assert [label for label in labels if f"`{label}`" not in card] == []


def test_files_are_small_enough_for_git():
    assert max(path.stat().st_size for path in STARTER_FOLDER.parent.glob("*/*")) <= 12_000_000
