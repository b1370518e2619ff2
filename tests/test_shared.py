"""Both components on a spacy-transformers encoder, and the configs that train with `ner`."""

import pytest
import spacy
import torch
from spacy.cli.train import train
from spacy.tokens import DocBin
from spacy.training import Example
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from scripts.starter.written import Sentence
from spacy_gptre import GptreError

from .helpers import (
    CLASSIFIER,
    ROOT,
    SPAN_PAIR,
    TEXT,
    TRIPLE,
    make_examples,
    save_checkpoint,
    triples,
)

LISTENER = {
    "@architectures": "spacy-transformers.TransformerListener.v1",
    "pooling": {"@layers": "reduce_mean.v1"},
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = save_checkpoint("bert", tmp_path_factory.mktemp("encoder"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    names = {"pad_token": "<pad>", "unk_token": "<unk>", "cls_token": "<s>", "sep_token": "</s>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)
    return str(folder)


def shared_pipeline(encoder, factory, model):
    nlp = spacy.blank("en")
    nlp.add_pipe("transformer", config={"model": {"name": encoder}})
    nlp.add_pipe(factory, config={"model": model | {"tok2vec": LISTENER}})
    return nlp


@pytest.mark.parametrize("name", ["relcls", "relcls-ner", "relcls-shared", "joint-shared"])
def test_a_config_learns_and_loads(encoder, tmp_path, name):
    corpus = str(tmp_path / "facts.spacy")
    docs = [example.reference for example in make_examples(spacy.blank("en"))]
    DocBin(docs=docs, store_user_data=True).to_disk(corpus)
    overrides = {"paths.train": corpus, "paths.dev": corpus}
    overrides |= {"training.max_steps": 100, "training.eval_frequency": 100}
    if name.endswith("shared"):
        overrides["components.transformer.model.name"] = encoder
        overrides["training.optimizer.learn_rate.initial_rate"] = 0.001
        overrides["training.optimizer.learn_rate.warmup_steps"] = 5
        overrides[
            f"components.gpt_{'relcls' if 'relcls' in name else 'joint_re'}.model.head_rate"
        ] = 2
    else:
        overrides["components.gpt_relcls.backbone"] = encoder
        overrides["training.optimizer.learn_rate"] = 0.003
    train(ROOT / "configs" / f"{name}.cfg", tmp_path / "out", overrides=overrides)

    nlp = spacy.load(tmp_path / "out" / "model-best")
    doc = nlp.make_doc(TEXT)
    if name == "relcls":
        doc.ents = [doc.char_span(0, 8, "PER"), doc.char_span(19, 26, "ORG")]
    assert triples(nlp(doc)) == [TRIPLE]
    assert [triples(each) for each in nlp.pipe(["", " ", "\u200b"])] == [[], [], []]


@pytest.mark.parametrize(
    ("factory", "model"), [("gpt_joint_re", SPAN_PAIR), ("gpt_relcls", CLASSIFIER)]
)
def test_the_relation_loss_trains_the_encoder_across_tokenizations(encoder, factory, model):
    nlp = shared_pipeline(encoder, factory, model)
    examples = [
        Example(spacy.tokens.Doc(nlp.vocab, each.text.split()), each.reference)
        for each in make_examples(nlp)
    ]
    optimizer = nlp.initialize(lambda: examples)
    optimizer.L2 = 0
    weight = nlp.get_pipe("transformer").model.transformer.encoder.layer[0].output.dense.weight
    before = weight.clone()
    examples += make_examples(nlp, [Sentence(" ", [])])
    for _ in range(2):  # spaCy applies a shared encoder's gradient one update late
        nlp.update(examples, sgd=optimizer)
    assert not torch.equal(weight, before)

    with pytest.raises(GptreError, match="shared encoder has not read"):
        nlp(TEXT, disable=["transformer"])


def test_a_marking_that_rewrites_the_text_is_refused(encoder):
    nlp = shared_pipeline(encoder, "gpt_relcls", CLASSIFIER | {"marking": "entity_indicators"})
    with pytest.raises(GptreError, match="entity_indicators"):
        nlp.initialize(lambda: make_examples(nlp))
