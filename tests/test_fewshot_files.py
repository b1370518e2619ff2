import json

import pytest
import spacy

from spacy_gptre import GptreError

from .fewshot_helpers import FOUNDED, HIRED, MATCHING, untaught

COMMA = "<head>Bo</head>, today, hired <tail>Ida</tail>."
ROWS = [
    {"label": "R1", "text": HIRED, "description": "hired", "head_types": ["PER", "ORG"]},
    {"label": "R1", "text": COMMA},
    {"label": "R1", "text": FOUNDED, "negative": True},
    {"label": "runs", "symmetric": True},
]
FILES = {
    "a.jsonl": "\n\n".join(map(json.dumps, ROWS)),
    "a.csv": "label,text,negative,description,head_types,symmetric\n"
    f'R1,{HIRED},,hired,"PER, ORG",\nR1,"{COMMA}",no\nR1,{FOUNDED},TRUE\nruns,,,,,yes\n',
    "b.CSV": "\ufeffMy examples;;\r\n\r\n"
    "Label ;Example;Negative;Description;Head types;Symmetric;Notes;\r\n"
    f"R1;{HIRED};;hired;PER|ORG;;a note\r\n;;\r\nR1 ;{COMMA}\r\nR1;{FOUNDED};x\r\nruns;;;;;1\r\n",
    "a.yaml": f"R1:\n  description: hired\n  head_types: [PER, ORG]\n  examples:\n  - {HIRED}\n"
    f"  - {COMMA}\n  negative: {FOUNDED}\nruns:\n  symmetric: yes\n",
    "b.yml": json.dumps(ROWS),
}


@pytest.fixture
def teach(fewshot_weights, tmp_path):
    def teach(name, content):
        (tmp_path / name).write_bytes(content.encode())
        teach.pipe = untaught(fewshot_weights)[1]
        teach.pipe.add_examples_from(tmp_path / name)
        return teach.pipe

    return teach


@pytest.mark.parametrize("name", FILES)
def test_every_format_teaches_the_same(teach, fewshot_weights, name):
    _, expected = untaught(fewshot_weights)
    expected.add_examples("R1", [HIRED, COMMA], description="hired", head_types=["PER", "ORG"])
    expected.add_examples("R1", [FOUNDED], negative=True)
    expected.add_examples("runs", symmetric=True)
    assert teach(name, FILES[name]).bundle.lessons == expected.bundle.lessons


def test_a_corpus_and_a_short_yaml_are_examples_too(teach):
    link = {"head": {"start": 7, "end": 10}, "label": "no", "tail": {"start": 17, "end": 19}}
    record = json.dumps({"text": "Today. Ida hired Bo.", "relations": [link]})
    assert teach("a.jsonl", record).list_examples("no") == [HIRED]
    assert teach("a.yaml", f"no:\n- {HIRED}").list_examples("no") == [HIRED]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            f"label,text\nR1,{HIRED}\nR1,Ida hired Bo.",
            "line 3: .*'Ida hired Bo.' has no <head>",
        ),
        ("a.csv", f"label,text\nR1,{COMMA}", "line 2: .*in double quotes"),
        ("a.csv", f'label,text\nR1,"{HIRED}\nR1,{FOUNDED}', "line 2: not valid CSV"),
        ("a.csv", f"label,text\nR1,{HIRED}\n,{FOUNDED}", "line 3: `label`"),
        ("a.csv", f"label,text\nR1,{HIRED}\nr1,{FOUNDED}", "line 3: .*spelt 'R1' in line 2"),
        ("a.csv", f"label,text,negativ\nR1,{HIRED},1", "line 2: `negativ` is unknown"),
        ("a.csv", f"label,text,counter\nR1,{HIRED},yes", "line 2: `counter` is unknown"),
        ("a.csv", f"label,text,more\nR1,{HIRED},{FOUNDED}", "line 2: `more` is unknown"),
        ("a.csv", f"label,text,negative\nR1,{HIRED},maybe", "line 2: `negative`"),
        ("a.csv", f"label,text,Text\nR1,{HIRED},{FOUNDED}", "two columns named 'text'"),
        ("a.csv", f"label,text,example\nR1,{HIRED},{FOUNDED}", "line 2: `example`"),
        ("a.csv", "label,description\nR1,a\nR1,b", "line 3: .*another `description`"),
        ("a.csv", f"R1,{HIRED}", "no header with a column named 'label'"),
        ("a.csv", "label,text\n", "holds no labels"),
        ("a.yaml", f"R1: [a]\nR1:\n- {HIRED}", "line 2: .*'R1' is there twice"),
        ("a.yaml", f"R1:\n- {HIRED}\n- Today: {HIRED}", "item 2 of the `examples` of 'R1'.*quotes"),
        ("a.yaml", f"R1:\n  exemples: [{HIRED}]", "label 'R1': `exemples` is unknown"),
        ("a.jsonl", '{"label": "R1"}\n[1]', "line 2: it must have keys"),
        ("a.xlsx", "", "Save it as .csv"),
    ],
)
def test_a_bad_file_names_its_fault_and_teaches_nothing(teach, name, content, message):
    with pytest.raises(GptreError, match=f"{name}.*{message}"):
        teach(name, content)
    assert teach.pipe.labels == ()


def extracted(run, tmp_path, model, text, *options):
    (tmp_path / "a.yaml").write_text(f"employer:\n- {HIRED}")
    arguments = ["--model", model, "--examples", "a.yaml", "--format", "jsonl", "--text", text]
    result = run("extract", *arguments, *options)
    assert result.exit_code == 0, result.output
    links = json.loads(result.stdout)["relations"]
    return [
        (each["head"]["text"], each["label"], each["tail"]["text"], each["source"])
        for each in links
    ]


def test_extract_prints_only_the_files_relations(run, tmp_path, fewshot_weights):
    nlp, pipe = untaught(fewshot_weights)
    pipe.add_examples("founded", [FOUNDED])
    nlp.to_disk("model")
    assert extracted(run, tmp_path, "model", "Bo founded Kelmo. Bo hired Ida.") == [
        ("Bo", "employer", "Ida", "gpt_fewshot")
    ]


def test_extract_takes_only_entities_from_a_joint_model(run, tmp_path, saved, fewshot_weights):
    nlp = spacy.load(saved)  # it has a label `employer` of its own
    nlp.add_pipe("gpt_fewshot", config={"weights": str(fewshot_weights), "model": MATCHING})
    nlp.to_disk("model")
    assert extracted(run, tmp_path, "model", "Kelmo hired Bo.", "--threshold", 0) == [
        ("Kelmo", "employer", "Bo", "gpt_fewshot"),
        ("Bo", "employer", "Kelmo", "gpt_fewshot"),
    ]
