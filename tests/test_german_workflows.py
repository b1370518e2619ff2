import json

import numpy as np
import pytest
import spacy

from scripts.german import compare, perplexity, splits, text
from spacy_gptre.corpora import read_records

from .helpers import triples
from .pretrain_helpers import train_tiny


def test_bigrams_are_a_distribution_that_favours_what_it_saw():
    bigrams = perplexity.Bigrams([np.array([0, 1, 0, 1, 2]), np.array([1, 0, 1, 1])], size=4)
    table = bigrams.probabilities([np.array(pair) for pair in np.ndindex(4, 4)]).reshape(4, 4)
    assert table.sum(1) == pytest.approx(np.ones(4))
    # Two pairs were seen once and one twice, so the discount is 1/2. Piece 1 follows two pieces.
    assert table[0, 1] == pytest.approx((3 - 0.5 + 0.5 * (2 + 1) / (4 + 4)) / 3)


def test_the_bundled_pages_give_a_model_that_learns_relations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text.main(tmp_path, tmp_path / "text", pieces=500)
    folder = train_tiny(tmp_path / "text", compare.LANGUAGE_MODEL, training__learn_rate=0.002)
    perplexity.main(folder, tmp_path / "lm.json")
    scores = json.loads((tmp_path / "lm.json").read_text())
    assert 1 < scores["bigram_perplexity"] < 500
    assert 1 < scores["perplexity"] < 500

    ends = {"h": ["", "", [[0]]], "t": ["", "", [[2]]]}
    verbs = {"P84": "baut", "P177": "quert", "P6": "leitet"}
    content = {key: 50 * [{"tokens": ["Ida", verb, "Tarn"], **ends}] for key, verb in verbs.items()}
    (tmp_path / "de_fewrelde").mkdir()
    (tmp_path / "de_fewrelde" / "fewrelde.json").write_text(json.dumps(content))
    monkeypatch.setattr(splits, "N_SPLITS", 1)
    splits.main(tmp_path, tmp_path / "splits")
    parts = [
        {each.id for each in read_records(tmp_path / "splits" / "0" / f"{name}.spacy")}
        for name in splits.PARTS
    ]
    assert [*map(len, parts), len(set.union(*parts))] == [60, 20, 20, 100]
    options = "--training.max_steps 40 --training.eval_frequency 40 --training.batcher.size 20"
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", f"{options} --training.optimizer.learn_rate 0.003")
    compare.main(tmp_path / "splits", tmp_path / "german", tmp_path / "scores.json")
    results = json.loads((tmp_path / "scores.json").read_text())["top_1_accuracy"]
    assert (list(results), results["pretrained"]["mean"]["strict"]) == (["pretrained", "random"], 1)
    nlp = spacy.load(tmp_path / "german" / "model-best")
    assert triples(nlp("Ida quert Tarn")) == [("Ida", "crosses", "Tarn")]
