import pytest
import torch
import transformers

from spacy_gptre.nn.attention import KeyValueCache
from spacy_gptre.nn.packing import Packing
from spacy_gptre.pretrain import generation
from spacy_gptre.pretrain.generation import choose, generate
from spacy_gptre.pretrain.language_model import LanguageModel

PROMPT = "Ida met Bo"


@pytest.fixture(params=["openai-gpt", "gpt2"])
def folder(request, checkpoints):
    return checkpoints[request.param]


def test_greedy_text_is_hugging_faces(folder):
    model = LanguageModel.load(folder)
    ids = model.vocabulary.encode(PROMPT)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.vocabulary.end, model.vocabulary.decode = [], lambda ids: " ".join(map(str, ids))
    expected = theirs.generate(torch.tensor([ids]), max_new_tokens=30, use_cache=False)[
        0, len(ids) :
    ]
    texts = generate(model, PROMPT, strategy="greedy", max_tokens=30, count=2, precision="float32")
    assert texts == 2 * [f"{PROMPT} {model.vocabulary.decode(expected.tolist())}"]


def test_the_cache_gives_the_states_of_a_whole_reading(folder):

    transformer = LanguageModel.load(folder).transformer.eval()
    ids = torch.randint(50, (2, 9), generator=torch.Generator().manual_seed(0))
    caches = [KeyValueCache(9) for _ in transformer.layers]
    with torch.inference_mode():
        steps = [transformer.read_on(part, caches) for part in ids.split([6, 1, 1, 1], dim=1)]
        whole = transformer(ids.flatten(), Packing(torch.tensor([9, 9]))).view(2, 9, -1)
    torch.testing.assert_close(torch.stack(steps, 1), whole[:, 5:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("prompt", ["", 40 * "Ida met Bo. "])
def test_text_goes_on_past_the_context(folder, prompt):
    model = LanguageModel.load(folder)
    model.vocabulary.end, model.vocabulary.decode = [], lambda ids: "x" * len(ids)
    assert generate(model, prompt, max_tokens=150) == [prompt.strip() + 150 * "x"]


def test_a_text_ends_with_the_end_piece(folder):
    model = LanguageModel.load(folder)
    model.vocabulary.end, model.vocabulary.decode = (
        [],
        lambda ids: "".join(f" {each}" for each in ids),
    )
    rows = [text.split() for text in generate(model, count=3, max_tokens=20, seed=0)]
    end = rows[0][5]
    model.vocabulary.end = [int(end)]
    cut = [text.split() for text in generate(model, count=3, max_tokens=20, seed=0)]
    assert cut == [row[: row.index(end)] if end in row else row for row in rows]


@pytest.mark.parametrize(
    ("strategy", "temperature", "share"),
    [
        ("greedy", 1, 1),
        ("softmax", 1, 0.8),
        ("softmax", 2, 2 / 3),
        ("softmax", 1e-30, 1),
        ("gumbel", 1e-3, 0.8),  # the greatest noisy logit is a draw from the softmax
        ("gumbel", 1, 0.717),  # the mean of a sigmoid of log 4 plus logistic noise
    ],
)
def test_each_strategy_draws_from_its_distribution(strategy, temperature, share):
    logits = torch.tensor([0.2, 0.8]).log().expand(20_000, 2)
    drawn = choose(logits, strategy, temperature, torch.Generator().manual_seed(0))
    assert drawn.float().mean().item() == pytest.approx(share, abs=0.01)


def test_a_seed_repeats_the_text(run, language_model):
    options = ["--prompt", "Die Stadt", "--strategy", "Gumbel", "--max-tokens", 20]
    seeds = (["--seed=1"], ["--seed=1"], ["--seed=2"], [], [])
    texts = [run("generate", language_model, *options, *seed).stdout for seed in seeds]
    assert all(text.startswith("Die Stadt") for text in texts)
    assert texts[0] == texts[1]
    assert len(set(texts)) == 4


def test_mistakes_are_explained(run, language_model, backbone):
    assert "does not predict the next word" in run("generate", backbone).stderr
    assert "choose greedy" in run("generate", language_model, "--temperature=0").stderr


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("auto", 0.1), ("bfloat16", 0.1), ("float32", 1e-3)]
)
def test_rounding_keeps_probabilities_where_logits_are_large(
    checkpoints, monkeypatch, precision, tolerance
):
    model = LanguageModel.load(checkpoints["gpt2"])
    transformer = model.transformer
    # As in GPT-2, one feature shifts all logits alike.
    transformer.words.data[:, 0], transformer.final_norm.bias.data[0] = 1, -100
    ids = torch.tensor(model.vocabulary.encode(PROMPT))
    expected = transformer(ids, Packing(torch.tensor([len(ids)])))[-1:] @ transformer.words.T
    seen = []
    monkeypatch.setattr(
        generation, "choose", lambda logits, *_: seen.append(logits) or ids[None, :1]
    )
    generate(model, PROMPT, max_tokens=1, precision=precision)
    torch.testing.assert_close(
        seen[0].log_softmax(1), expected.log_softmax(1), atol=tolerance, rtol=0
    )
