import json
import logging
import random

import pytest
import spacy
from spacy.cli.train import train as spacy_train
from spacy.tokens import DocBin, Span
from spacy.training import Example
from thinc.api import Adam

from scripts.starter.written import Sentence
from spacy_gptre import GptreError, Relation
from spacy_gptre.corpora import write_records

from .helpers import (
    EXHAUSTIVE,
    FACTS,
    FAMILIES,
    ROOT,
    SPAN_PAIR,
    TEXT,
    TRIPLE,
    fit,
    make_examples,
    make_nlp,
    train,
    triples,
)

BLANK = spacy.blank("en")
SPOUSES = [Sentence("[Ida|PER] met [Bo|PER] today.", [(1, "spouse", 0)])]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns(checkpoints, family):
    nlp = train(checkpoints[family], steps=80)
    scores = nlp.evaluate(make_examples(nlp))
    assert scores["joint_strict_micro_f"] == scores["joint_entity_micro_f"] == 1


@pytest.mark.parametrize(("family", "lm_weight"), [("openai-gpt", 0.5), ("bert", 0.0)])
def test_the_exhaustive_head_learns(checkpoints, family, lm_weight):
    model = EXHAUSTIVE | {"negatives_per_positive": 60, "lm_weight": lm_weight}
    nlp = train(checkpoints[family], steps=300, model=model)
    assert nlp.evaluate(make_examples(nlp))["joint_boundary_micro_f"] == 1
    assert [span.label_ for span in nlp(TEXT).ents] == ["ENTITY", "ENTITY"]


def test_lm_loss_is_added_and_needs_a_causal_backbone(checkpoints):
    def first_loss(family, lm_weight):
        nlp = train(checkpoints[family], steps=0, model=EXHAUSTIVE | {"lm_weight": lm_weight})
        return nlp.update(make_examples(nlp))["gpt_joint_re"]

    none, half, whole = (first_loss("gpt2", weight) for weight in (0.0, 0.5, 1.0))
    assert half - none > 1
    assert whole - none == pytest.approx(2 * (half - none), rel=1e-3)
    with pytest.raises(GptreError, match="causal backbone"):
        first_loss("bert", 0.5)


def test_nested_entities_and_spans_of_any_length(backbone):
    doc = BLANK("Bo met the Ada Lund " + "and " * 14 + "Tarn today")
    outer, inner = Span(doc, 3, 20, "ORG"), Span(doc, 3, 5, "PER")
    doc.spans["gptre"] = [outer, inner]
    doc._.relations = [Relation(outer, "named_after", inner)]
    nlp = train(backbone, [Example(BLANK(doc.text), doc)])
    found = nlp(doc.text)
    assert triples(found) == [(outer.text, "named_after", "Ada Lund")]
    assert [span.text for span in found.ents] == [outer.text]


def test_untyped_entities(backbone):
    nlp = train(backbone, make_examples(BLANK, typed=False))
    assert triples(nlp(TEXT)) == [TRIPLE]
    assert nlp.evaluate(make_examples(nlp, typed=False))["joint_strict_micro_f"] == 1


@pytest.mark.parametrize("partial", [True, False])
def test_unknown_pairs_are_not_negatives(backbone, partial):
    silent = make_examples(BLANK, 4 * [Sentence(FACTS[0].marked, [])], partial=partial)
    nlp = train(backbone, make_examples(BLANK, FACTS[:1], partial=partial) + silent)
    assert triples(nlp(TEXT)) == ([TRIPLE] if partial else [])


def test_unrelated_pairs_are_negatives_in_partial_docs(backbone):
    denied = make_examples(BLANK, 4 * [Sentence(FACTS[0].marked, [])], partial=True)
    for example in denied:
        example.reference._.unrelated = [tuple(example.reference.ents)]
    assert (
        triples(train(backbone, make_examples(BLANK, FACTS[:1], partial=True) + denied)(TEXT)) == []
    )


@pytest.mark.parametrize("model", [SPAN_PAIR, EXHAUSTIVE | {"negatives_per_positive": 60}])
def test_a_symmetric_label_appears_once_in_text_order(backbone, model):
    examples = make_examples(BLANK, SPOUSES)
    nlp = train(backbone, examples, symmetric=["spouse"], model=model, steps=200)
    assert triples(nlp("Ida met Bo today.")) == [("Ida", "spouse", "Bo")]
    assert nlp.evaluate(examples)["joint_boundary_micro_f"] == 1


def test_text_without_punctuation_is_read_to_its_end(backbone):
    rng = random.Random(0)

    def padded(before, after):
        return Sentence(
            "today " * before + "[Bo|PER] runs [Tarn|ORG]" + " today" * after, [(0, "runs", 1)]
        )

    examples = make_examples(
        BLANK, [padded(rng.randrange(25), rng.randrange(25)) for _ in range(30)]
    )
    nlp = train(backbone, examples, window=16, overlap=6, steps=80)
    text = ("today " * 23 + "Bo runs Tarn ") * 40
    doc = nlp(text)
    assert triples(doc) == [("Bo", "runs", "Tarn")] * 40
    assert len(doc.spans["gptre"]) == 80


def test_says_how_many_relations_are_out_of_reach(backbone, caplog):
    doc = BLANK("Ada Lund left. Norvane hired Bo.")
    doc._.relations = [Relation(doc[0:2], "r", doc[4:5]), Relation(doc[6:7], "r", doc[4:5])]
    with caplog.at_level(logging.WARNING, logger="spacy"):
        train(backbone, [Example(doc, doc)], steps=1)
        assert "1 of 2 gold relations are out of reach" in caplog.text
        caplog.clear()
        whole = {"@span_getters": "spacy-transformers.doc_spans.v1"}
        train(backbone, [Example(doc, doc)], steps=1, get_spans=whole)
        assert "out of reach" not in caplog.text


def test_accumulated_gradients_equal_one_batch(backbone):
    def weights(parts):
        nlp = train(backbone, steps=0, precision="float32")
        pipe, examples = nlp.get_pipe("gpt_joint_re"), make_examples(nlp)
        optimizer = nlp.create_optimizer()
        optimizer.eps, optimizer.grad_clip = 1.0, 0  # so that a step shows the gradient's size
        optimizer.learn_rate = 1.0
        for part in parts:
            pipe.update(examples[part])
        pipe.finish_update(optimizer)
        return pipe.bundle.network.head.pair_scorer.label_bias.tolist()

    assert weights([slice(0, 2), slice(2, 5)]) == pytest.approx(weights([slice(0, 5)]), abs=1e-5)
    assert weights([slice(0, 5)]) != pytest.approx(weights([]), abs=0.05)


def test_further_training_adds_labels_and_keeps_old_ones(nlp):
    pipe = nlp.get_pipe("gpt_joint_re")
    assert (pipe.add_label("spouse"), pipe.add_label("spouse")) == (1, 0)
    assert triples(nlp(TEXT)) == [TRIPLE]
    new = [Sentence("[Tarn|ORG] met [Kelmo|CLUB].", [(0, "rival", 1)])]
    fit(nlp, make_examples(nlp, FACTS + new), 80)
    assert pipe.labels == ("employer", "founded_by", "spouse", "rival")
    assert triples(nlp(f"{TEXT} Tarn met Kelmo.")) == [TRIPLE, ("Tarn", "rival", "Kelmo")]


def test_initialize_keeps_what_the_weights_know(saved):
    nlp = make_nlp("", weights=str(saved))
    nlp.initialize()
    assert triples(nlp(TEXT)) == [TRIPLE]
    nlp.initialize(lambda: make_examples(nlp, [Sentence(FACTS[2].marked, [(1, "founded_by", 0)])]))
    assert triples(nlp("Ida founded and runs Tarn.")) == [("Tarn", "founded_by", "Ida")]


def test_examples_without_relations_are_refused(backbone):
    with pytest.raises(GptreError, match="no relations.*store_user_data"):
        train(backbone, make_examples(BLANK, FACTS[3:]))


def run_spacy_train(tmp_path, sentences, component, *, frozen=False, steps=100):
    corpus = tmp_path / "corpus.spacy"
    if sentences:
        write_records((each.to_record() for each in sentences), corpus, BLANK)
    config = spacy.util.load_config(ROOT / "configs" / "joint.cfg")
    config["components"]["gpt_joint_re"] = component
    config["training"]["optimizer"]["learn_rate"] = 0.01
    config["training"] |= {"max_steps": steps, "eval_frequency": steps // 2, "dropout": 0.0}
    if frozen:
        config["nlp"]["pipeline"].append("ner")
        config["components"]["ner"] = {"factory": "ner"}
        config["training"]["frozen_components"] = ["gpt_joint_re"]
    config.to_disk(tmp_path / "config.cfg")
    paths = {"paths.train": str(corpus), "paths.dev": str(corpus)}
    spacy_train(tmp_path / "config.cfg", tmp_path / "out", overrides=paths)
    return spacy.load(tmp_path / "out" / "model-best")


def test_spacy_train_scores_tunes_and_saves(backbone, tmp_path):
    # The fact is labelled in two of five copies, so only a threshold under 0.4 finds it.
    sentences = 2 * FACTS[:1] + 3 * [Sentence(FACTS[0].marked, [])] + FACTS[1:]
    nlp = run_spacy_train(
        tmp_path,
        sentences,
        {"factory": "gpt_joint_re", "backbone": backbone, "model": SPAN_PAIR},
        steps=160,
    )
    scores = json.loads((tmp_path / "out" / "model-best" / "meta.json").read_text())["performance"]
    assert scores["joint_strict_per_label"]["founded_by"] == {"p": 1, "r": 1, "f": 1, "support": 1}
    assert nlp.get_pipe("gpt_joint_re").bundle.threshold < 0.5
    assert triples(nlp(TEXT)) == [TRIPLE]


def test_spacy_train_continues_a_sourced_component(saved, tmp_path):
    nlp = run_spacy_train(tmp_path, FACTS[:3] + SPOUSES, {"source": str(saved)})
    assert triples(nlp(f"{TEXT} Ida met Bo today.")) == [TRIPLE, ("Bo", "spouse", "Ida")]


def test_what_spacy_train_saved_trains_further_in_python(saved, tmp_path):
    nlp = run_spacy_train(tmp_path, FACTS, {"source": str(saved)}, steps=2)
    optimizer = nlp.resume_training()
    for _ in range(80):
        nlp.update(make_examples(nlp, FACTS[:3] + SPOUSES), sgd=optimizer)
    assert triples(nlp("Ida met Bo today.")) == [("Bo", "spouse", "Ida")]


@pytest.mark.parametrize(("step", "share"), [(0, 0.2), (4, 1), (22, 0.5), (40, 0), (None, 1)])
def test_the_learning_rate_rises_and_falls(backbone, step, share):
    schedule = spacy.registry.callbacks.get("spacy_gptre.warm_up_and_decay.v1")(max_steps=40)
    nlp = train(backbone, steps=0)
    if step is not None:
        schedule(nlp, {"step": step, "epoch": 0})
    bias = nlp.get_pipe("gpt_joint_re").bundle.network.head.span_scorer.bias
    before = bias.item()
    nlp.update(make_examples(nlp), sgd=Adam(0.01))
    # Adam's first step moves each weight by the learning rate.
    assert abs(bias.item() - before) == pytest.approx(0.01 * share, abs=1e-5)


def test_a_schedule_needs_a_last_step(saved, tmp_path):
    with pytest.raises(GptreError, match="training.max_steps"):
        run_spacy_train(tmp_path, FACTS, {"source": str(saved)}, steps=0)


def test_spacy_train_leaves_a_frozen_component_alone(saved, tmp_path):
    run_spacy_train(tmp_path, SPOUSES, {"source": str(saved)}, frozen=True, steps=4)
    for file in (saved / "gpt_joint_re").iterdir():
        assert (
            tmp_path / "out" / "model-best" / "gpt_joint_re" / file.name
        ).read_bytes() == file.read_bytes()


def test_a_corpus_saved_without_user_data_is_refused(backbone, tmp_path):
    DocBin(docs=[each.reference for each in make_examples(BLANK)]).to_disk(
        tmp_path / "corpus.spacy"
    )
    with pytest.raises(GptreError, match="corpus.spacy holds no relations.*store_user_data"):
        run_spacy_train(tmp_path, None, {"factory": "gpt_joint_re", "backbone": backbone})
