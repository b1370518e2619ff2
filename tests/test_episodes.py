import json
from collections import Counter

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_gptre import GptreError
from spacy_gptre.corpora import write_records
from spacy_gptre.scoring.episodes import NONE, Protocol, score_episodes

from .fewshot_helpers import HIRED, PROTOTYPES, fewshot_sentences, train_fewshot
from .helpers import fit, make_examples, triples


def make_pool(labels):
    """An instance's number tells its label (hundreds) and its text (tens)."""
    return {
        str(label): [[100 * label + 10 * text, 100 * label + 10 * text + 1] for text in range(6)]
        for label in labels
    }


@given(
    st.integers(2, 5), st.integers(0, 3), st.sampled_from([0, 0.5]), st.sampled_from([0, 0.5, 1])
)
def test_episodes_follow_their_protocol(way, shot, none_share, seen_share):
    n_new = way - min(round(way * seen_share), way - 1)

    def oracle(task):
        labels = list(map(int, task.labels))
        assert len(set(labels)) == way
        assert sum(label < 6 for label in labels) == n_new
        assert [each // 100 for each in task.examples] == [e for e in labels for _ in range(shot)]
        assert {each // 10 for each in task.examples}.isdisjoint(
            each // 10 for each in task.queries
        )
        asked = [each // 100 for each in task.queries]
        answers = [labels.index(label) if label in labels else NONE for label in asked]
        assert max(asked) < 6
        assert answers.count(NONE) == none_share * len(answers)
        return answers

    protocol = Protocol(way, shot, 2, 3, none_share, seen_share)
    assert (
        score_episodes(protocol, make_pool(range(6)), make_pool(range(4, 12)), oracle)["low"] == 1
    )


def test_the_interval_is_over_episodes():
    turns = iter(200 * [[0, 1], [1, 0]])
    result = score_episodes(Protocol(2, 1, 1, 400), make_pool([0, 1]), {}, lambda _: next(turns))
    assert [result[key] for key in ("low", "accuracy", "high")] == pytest.approx(
        [0.451, 0.5, 0.549], abs=1e-3
    )


@pytest.fixture
def evaluate(run, tmp_path, fewshot_weights):
    records = [sentence.to_record() for sentence in fewshot_sentences()]
    write_records(records, tmp_path / "data.jsonl", spacy.blank("en"))
    return lambda *options: run(
        "evaluate", fewshot_weights, "data.jsonl", "-o", "scores.json", "--queries", 2, *options
    )


def test_evaluate_runs_seeded_episodes(evaluate, tmp_path):
    options = ["--episodes", 20, "--way", 2, "--shot", 0, "--shot", 3, "--none-share", 0.5]
    output = evaluate(*options).stdout
    assert "95% from" in output
    results = json.loads((tmp_path / "scores.json").read_text())["episodes"]
    assert [(each["shot"], each["accuracy"] > 0.9) for each in results] == [(0, True), (3, True)]
    assert evaluate(*options).stdout == output


def test_without_episodes_evaluate_scores_the_taught_labels(evaluate, tmp_path):
    evaluate("--report", "page.html")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["fewshot_boundary_micro_f"] > 0.95
    assert "founded" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_evaluate_reads_names_from_a_file(evaluate, tmp_path):
    (tmp_path / "names.json").write_text('{"runs": "founded", "founded": ["R1", "runs"]}')
    evaluate("--episodes", 5, "--way", 3, "--shot", 0, "--label-names", "names.json")
    (result,) = json.loads((tmp_path / "scores.json").read_text())["episodes"]
    assert result["accuracy"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--way 2", "Add --episodes"),
        ("--episodes 5", "has 3 labels, and these episodes need 5"),
        ("--episodes 5 --way 3 --none-share 0.5", "need 4"),
        ("--episodes 5 --way 2 --shot 5", "occurs in 6 sentences"),
        ("--episodes 5 --way 2 --shot 0 --no-names", "telling name"),
        ("--episodes 5 --seen-share 0.5", "--train"),
        ("--episodes 5 --way 2 --seen-share 0.5 --train data.jsonl", "training corpus has 0"),
        ("--episodes 5 --report a.html", "Leave out --report"),
    ],
)
def test_impossible_episodes(evaluate, options, message):
    result = evaluate(*options.split())
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_batcher_draws_episodes():
    batcher = spacy.registry.batchers.get("spacy_gptre.episodes.v1")(2, 1, 2, unrelated=1)
    batches = list(batcher(make_examples(spacy.blank("en"), fewshot_sentences())))
    assert len(batches) == 4
    for batch in batches:
        counts = Counter(label for each in batch for _, label, _ in triples(each.reference))
        assert (list(counts.values()), len(batch)) == ([3, 3], 7)


@pytest.mark.parametrize(
    "settings",
    [
        {"lm_weight": 0.5},
        {"marking": "segment_average", "backbone_rate": 0, "shot": 2},
        {"marking": "distance_embeddings", "pretrained": "none"},
        {"marking": "mixed", "pretrained": "embeddings"},
    ],
    ids=str,
)
def test_prototypes_learn_under_each_ablation(checkpoints, settings, tmp_path):
    train_fewshot(checkpoints["openai-gpt"], PROTOTYPES | settings, steps=50).to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    scores = nlp.evaluate(make_examples(nlp, fewshot_sentences()))
    assert scores["fewshot_episode_accuracy"] > 0.95
    nlp.get_pipe("gpt_fewshot").add_label("met")
    with pytest.raises(GptreError, match="Give it examples with"):
        nlp("Bo met Ida.")


def test_entities_alone_cannot_tell_these_labels_apart(checkpoints):
    nlp = train_fewshot(checkpoints["openai-gpt"], PROTOTYPES | {"marking": "entities_only"}, 10)
    assert nlp.evaluate(make_examples(nlp, fewshot_sentences()))["fewshot_episode_accuracy"] < 0.5


def test_a_batch_without_queries_is_refused(backbone):
    with pytest.raises(GptreError, match="no queries.*episodes.v1"):
        train_fewshot(backbone, PROTOTYPES | {"shot": 12}, steps=1)


def test_training_teaches_its_labels_and_renews_their_vectors(fewshot_weights, tmp_path):
    nlp = spacy.load(fewshot_weights)
    pipe = nlp.get_pipe("gpt_fewshot")
    assert pipe.labels == ("founded", "hired", "runs")
    assert [len(pipe.list_examples(label)) for label in pipe.labels] == [6, 10, 6]
    pipe.add_examples("R1", HIRED)
    nlp("Bo hired Ida.")
    fit(nlp, make_examples(nlp, fewshot_sentences()), steps=3).to_disk(tmp_path)
    now, loaded = (
        [each.score for each in model("Bo runs Ida.")._.relations]
        for model in (nlp, spacy.load(tmp_path))
    )
    assert len(now) == 1
    assert now == pytest.approx(loaded, abs=1e-6)
