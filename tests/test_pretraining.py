import csv
import json
import shutil
import signal
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import spacy
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from spacy_gptre import GptreError
from spacy_gptre.pretrain.language_model import LanguageModel
from spacy_gptre.pretrain.run import Run
from spacy_gptre.pretrain.settings import Data, Settings, Training
from spacy_gptre.pretrain.trainer import Trainer
from spacy_gptre.pretrain.windows import Corpus, choose_validation

from .helpers import ROOT, TEXT, TRIPLE, make_nlp, train, triples
from .pretrain_helpers import GERMAN, arguments, train_tiny, weights

# Dies while it writes its second checkpoint.
KILLED = """
import os, pathlib, signal
from spacy_gptre.cli import main
write = pathlib.Path.write_bytes
def write_half(path, content):
    if path.name.startswith("checkpoint") and path.with_name("checkpoint.safetensors").exists():
        write(path, content[: len(content) // 2])
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, content)
pathlib.Path.write_bytes = write_half
main()
"""


def read_log(folder):
    with (folder / "run" / "log.csv").open() as file:
        return [row | {"tokens_per_second": None} for row in csv.DictReader(file)]


def stop_at(monkeypatch, last):
    step = Trainer.step

    def stopping(self, number, *rest):
        if number == last:
            raise KeyboardInterrupt
        return step(self, number, *rest)

    monkeypatch.setattr(Trainer, "step", stopping)


@given(
    lengths=st.lists(st.lists(st.integers(1, 50), max_size=6), min_size=1, max_size=3),
    short=st.sampled_from(["pad", "drop"]),
)
def test_each_epoch_draws_the_windows_that_would_tile_the_training_documents(lengths, short):
    stores = [SimpleNamespace(lengths=np.array([*each, 8, 30])) for each in lengths]
    data = Data(context=8, short_documents=short, validation_share=0.2)
    held = choose_validation(stores, data, seed=0)
    corpus = Corpus(stores, held, data, seed=0)
    expected = {
        (store, document): max(1, length // 8)
        for store, each in enumerate(stores)
        for document, length in enumerate(each.lengths)
        if document not in held[store] and length >= (8 if short == "drop" else 2)
    }
    size = corpus.windows_per_epoch
    table = corpus.draw(0, 2 * size)
    assert all(held)
    for epoch in (table[:size], table[size:]):
        assert Counter(map(tuple, epoch[:, :2])) == expected
    assert corpus.draw(size - 1, 2).tolist() == table[size - 1 : size + 1].tolist()
    validation = corpus.validation(1000)
    assert all(document in held[store] for store, document in validation[:, :2])
    for store, document, offset, length in [*table, *validation]:
        assert length == min(8, stores[store].lengths[document])
        assert 0 <= offset <= stores[store].lengths[document] - length


def test_windows_start_anywhere():
    corpus = Corpus([SimpleNamespace(lengths=np.array([11]))], [[]], Data(context=8), seed=0)
    assert set(corpus.draw(0, 60)[:, 2]) == {0, 1, 2, 3}


def test_the_rate_rises_and_then_falls_along_a_cosine():
    training = Training(learn_rate=2, warmup_steps=4)
    rates = [training.rate(step, 104) for step in (0, 3, 29, 54, 103)]
    assert rates == pytest.approx([0.5, 2, 1 + 0.5**0.5, 1, 0], abs=1e-3)


def test_a_run_learns_and_records_itself(language_model, german):
    rows, folder = read_log(language_model), language_model / "run"
    assert [row["step"] for row in rows] == list(map(str, range(1, 13)))
    assert float(rows[-1]["validation_loss"]) < float(rows[0]["train_loss"]) - 0.3
    manifest = json.loads((folder / "run.json").read_text())
    assert manifest["packages"]["torch"] in torch.__version__
    (held,) = manifest["validation"]
    assert held["names"] == [str(sorted(GERMAN.iterdir())[each]) for each in held["numbers"]]
    assert Settings.read(folder / "config.cfg").model.width == 32
    assert (folder / "loss.png").read_bytes().startswith(b"\x89PNG")
    sample = (folder / "samples" / "00000012.txt").read_bytes().split()[0]
    events = b"".join(path.read_bytes() for path in (folder / "tensorboard").iterdir())
    assert events.count(b"train_loss") == 12
    assert sample in events


def test_hugging_face_loads_the_same_model(language_model):
    ours = LanguageModel.load(language_model)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(language_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(language_model)
    texts = ["Die Stadt liegt\nam Moor 😀.", "Jette lacht."]
    rows = [tokenizer(text, return_tensors="pt").input_ids for text in texts]
    assert [row[0].tolist() for row in rows] == list(map(ours.vocabulary.encode, texts))
    assert tokenizer.decode(rows[0][0]) == texts[0]
    loss = ours(torch.cat(rows, 1)[0], torch.tensor([row.shape[1] for row in rows]))
    expected = sum(theirs(row, labels=row).loss * (row.shape[1] - 1) for row in rows)
    torch.testing.assert_close(loss, expected)
    (loss + expected).backward()
    torch.testing.assert_close(
        ours.transformer.words.grad, theirs.transformer.wte.weight.grad, atol=1e-4, rtol=1e-4
    )


def test_the_model_is_a_backbone(language_model):
    nlp = train(language_model, steps=80)
    assert triples(nlp(TEXT)) == [TRIPLE]
    pieces, vocabulary = (
        nlp.pipeline[0][1].bundle.wordpieces,
        LanguageModel.load(language_model).vocabulary,
    )
    assert pieces("Moor") + pieces(",") == vocabulary.encode("Moor,")


@pytest.mark.parametrize(
    ("factory", "head"),
    [
        ("gpt_relcls", "PairClassifier"),
        ("gpt_fewshot", "MatchingHead"),
        ("gpt_doc_re", "DocumentHead"),
    ],
)
def test_the_other_factories_take_it(language_model, factory, head):
    nlp = make_nlp(language_model, factory, model={"@architectures": f"spacy_gptre.{head}.v1"})
    words = nlp.get_pipe(factory).bundle.network.encoder.words
    assert torch.equal(words, weights(language_model)["transformer.wte.weight"])


def test_after_a_kill_the_same_command_ends_with_the_same_weights(
    run, german, language_model, tmp_path
):
    command = arguments(german, tmp_path, system__loader_processes=1)
    killed = subprocess.run([sys.executable, "-c", KILLED, *arguments(german, tmp_path)])
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "config.json").exists()
    assert (len(read_log(tmp_path)), Run(tmp_path).load_model()[1]) == (8, 4)
    assert "after 12 steps. Its validation perplexity" in run(*command).stdout
    torch.testing.assert_close(weights(tmp_path), weights(language_model), atol=0, rtol=0)
    assert read_log(tmp_path) == read_log(language_model)


def test_two_processes_match_one(german, language_model, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--standalone", "--local-addr=127.0.0.1", "-m", "spacy_gptre"]
    subprocess.run([*torchrun, *local, *arguments(german, tmp_path)], check=True)
    torch.testing.assert_close(weights(tmp_path), weights(language_model), atol=1e-3, rtol=0)
    losses = [float(read_log(each)[-1]["validation_loss"]) for each in (tmp_path, language_model)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)


def test_accumulation_and_bfloat16_learn_what_one_batch_does(german, tmp_path):
    # At this context the documents are shorter than a window, and so differ in length.
    shared = {
        "training__dropout": 0,
        "data__context": 900,
        "training__max_steps": 3,
        "logging__prompts": [],
    }
    cases = [
        {"system__micro_batch_size": 8},
        {"system__micro_batch_size": 3},
        {"system__precision": "bfloat16"},
    ]
    whole, parts, rounded = (
        [
            float(row["train_loss"])
            for row in read_log(train_tiny(german, tmp_path / str(n), **shared, **case))
        ]
        for n, case in enumerate(cases)
    )
    assert parts == pytest.approx(whole, abs=1e-4)
    assert rounded == pytest.approx(whole, abs=0.02)
    assert rounded != pytest.approx(whole, abs=1e-6)


def test_an_unfinished_run_can_be_exported_but_not_changed(run, german, tmp_path, monkeypatch):
    stop_at(monkeypatch, 6)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(german, tmp_path / "lm")
    assert "after 4 steps" in run("pretrain", "export", "lm", "-o", "early").stdout
    assert torch.equal(
        LanguageModel.load("early").transformer.words,
        Run(tmp_path / "lm").load_model()[0].transformer.words,
    )
    assert (
        "needs training.max_steps = 12"
        in run(*arguments(german, "lm", training__max_steps=9)).stderr
    )
    shutil.copy(german / "german.h5", "more.h5")
    with pytest.raises(GptreError, match="needs the stores as they were"):
        train_tiny(german, tmp_path / "lm", paths__stores=[str(german), "more.h5"])
    assert "early holds a model" in run(*arguments(german, "early")).stderr
    (tmp_path / "lm" / "run" / "checkpoint.safetensors").write_bytes(b"cut")
    assert "checkpoint.safetensors is damaged" in run(*arguments(german, "lm")).stderr


@pytest.mark.parametrize("family", ["openai-gpt", "gpt2"])
def test_training_goes_on_from_a_checkpoint(run, checkpoints, tmp_path, family):
    start = checkpoints[family]
    run("pretrain", "encode", GERMAN, "--lang=de", "--vocab", start, "-o", "stores")
    train_tiny("stores", tmp_path / "lm", paths__start=str(start), training__learn_rate=0.003)
    ids = torch.tensor([LanguageModel.load(start).vocabulary.encode("Die Stadt liegt am Moor.")])
    before, after = map(transformers.AutoModelForCausalLM.from_pretrained, (start, tmp_path / "lm"))
    assert after(ids, labels=ids).loss < before(ids, labels=ids).loss
    torch.testing.assert_close(after.state_dict(), before.state_dict(), atol=0.04, rtol=0)
    too_long = run(*arguments("stores", "other", paths__start=start, data__context=65))
    assert "reads at most 64 pieces" in too_long.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training__steps": 3}, "`training.steps`: there is no such setting"),
        ({"training__dropout": 1}, "`training.dropout`: Input should be less than 1"),
        ({"model__n_heads": 5}, "multiple of `n_heads`"),
        ({"paths__vocab": "null"}, "set `vocab`"),
        ({"paths__stores": "."}, "holds no stores"),
        ({"paths__stores": "a.h5"}, "a.h5 does not exist"),
        ({"data__context": 5000, "data__short_documents": "drop"}, "german.h5 has 5000 pieces"),
        ({"system__gpu_id": 99}, "There is no GPU 99"),
        ({"training__learn_rate": 1e30}, "are not finite"),
    ],
)
def test_wrong_settings_are_explained(run, german, changes, message):
    assert message in run(*arguments(german, "lm", **changes)).stderr


def test_one_document_can_train_but_not_validate(run, german):
    run("pretrain", "encode", GERMAN / "moor.txt", "--lang=de", "--vocab", german, "-o", ".")
    assert "moor.h5 has one document" in run(*arguments(german, "lm", paths__stores=".")).stderr
    result = run(*arguments(german, "lm", paths__stores=".", data__validation_share=0))
    assert result.stdout == "lm holds the model after 12 steps.\n"


def test_the_full_size_config_is_the_thesiss():
    settings = Settings.read(
        ROOT / "configs" / "lm-thesis.cfg", {"paths.vocab": "a", "paths.stores": "a"}
    )
    assert (settings.model.n_layers, settings.data.context, settings.training.batch_size) == (
        12,
        512,
        64,
    )


def test_german_pipelines_split_compounds_also_when_loaded(backbone, tmp_path):
    config = spacy.util.load_config(
        ROOT / "configs" / "german.cfg", {"components.gpt_joint_re.backbone": backbone}
    )
    spacy.util.load_model_from_config(config, auto_fill=True).to_disk(tmp_path)
    words = [
        token.text for token in spacy.load(tmp_path).make_doc("Die Google-Tochter und U.S.-Firmen")
    ]
    assert words == ["Die", "Google", "-", "Tochter", "und", "U.S.", "-", "Firmen"]
