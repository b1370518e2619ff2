import json
import shutil

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from spacy_gptre import GptreError
from spacy_gptre.nn.backbone import fingerprint, load_backbone
from spacy_gptre.nn.dropout import Dropout
from spacy_gptre.nn.packing import Packing, RangeSums
from spacy_gptre.pipeline.wordpieces import Wordpieces

from .helpers import FAMILIES, make_nlp

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
LENGTHS = [7, 1, 30, 12]


def random_windows():
    torch.manual_seed(0)
    return [torch.randint(5, 90, (length,)) for length in LENGTHS]


def encode(transformer, windows, device="cpu"):
    packing = Packing(torch.tensor([len(ids) for ids in windows], device=device))
    return transformer.to(device)(torch.cat(windows).to(device), packing).cpu()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_matches_hugging_face(checkpoints, family, training, device):
    reference = transformers.AutoModel.from_pretrained(checkpoints[family]).eval()
    ours = load_backbone(str(checkpoints[family])).transformer.train(training)
    windows = random_windows()
    expected = torch.cat([reference(ids[None]).last_hidden_state[0] for ids in windows])
    with torch.set_grad_enabled(training):
        torch.testing.assert_close(encode(ours, windows, device), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["openai-gpt", "gpt2"])
def test_lm_loss_matches_hugging_face(checkpoints, family):
    reference = transformers.AutoModelForCausalLM.from_pretrained(checkpoints[family]).eval()
    ours = load_backbone(str(checkpoints[family])).transformer
    windows = [ids for ids in random_windows() if len(ids) > 1]
    expected = sum(reference(ids[None], labels=ids[None]).loss for ids in windows)
    packing = Packing(torch.tensor([len(ids) for ids in windows]))
    loss = ours.lm_loss(encode(ours, windows), torch.cat(windows), packing)
    torch.testing.assert_close(loss, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_bfloat16_stays_close(checkpoints, family):
    transformer = load_backbone(str(checkpoints[family])).transformer.eval()
    with torch.no_grad():
        exact = encode(transformer, random_windows())
        with torch.autocast("cpu", dtype=torch.bfloat16):
            rounded = encode(transformer, random_windows())
    assert not torch.equal(exact, rounded)
    assert torch.cosine_similarity(exact, rounded).min() > 0.999


def test_merging_an_adapter_keeps_its_effect(backbone):
    transformer = load_backbone(backbone).transformer
    plain, identity = encode(transformer, random_windows()), fingerprint(transformer)
    transformer.set_adapter(2)
    for name, parameter in transformer.named_parameters():
        if "adapter" in name:
            parameter.data += 0.1 * torch.randn_like(parameter)
    adapted = encode(transformer, random_windows())
    assert not torch.allclose(adapted, plain, atol=0.01)
    assert fingerprint(transformer) == identity
    with torch.no_grad():
        torch.testing.assert_close(encode(transformer.eval(), random_windows()), adapted)
    transformer.set_adapter(0)
    torch.testing.assert_close(encode(transformer, random_windows()), adapted)
    assert fingerprint(transformer) != identity


def test_loads_original_bert_names_and_half_precision(backbone, tmp_path):
    shutil.copytree(backbone, tmp_path, dirs_exist_ok=True)
    weights = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor.half()
        for name, tensor in load_file(f"{backbone}/model.safetensors").items()
    }
    save_file(weights, tmp_path / "model.safetensors")
    found, expected = (
        encode(load_backbone(name).transformer, random_windows())
        for name in (str(tmp_path), backbone)
    )
    torch.testing.assert_close(found, expected, atol=0.02, rtol=0)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_padding_round_trips(lengths):
    packing = Packing(torch.tensor(lengths))
    rows = torch.arange(sum(lengths) * 2.0).view(-1, 2)
    padded = packing.pad(rows)
    for sequence, expected in zip(padded, rows.split(lengths), strict=True):
        assert torch.equal(sequence[: len(expected)], expected)
    assert torch.equal(packing.unpad(padded), rows)
    expected = torch.stack([part.mean(0) for part in rows.split(lengths)])
    torch.testing.assert_close(RangeSums(rows).mean(packing.starts, packing.ends), expected)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout = Dropout()
    dropout.p = 0.1
    output = dropout(torch.ones(50_000, 4))
    assert (output == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.01)
    assert output.mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("word", ["<s>", "</s>", "[SEP]", "x<pad>y"])
def test_typed_special_tokens_are_text(checkpoints, family, word):
    pieces = Wordpieces.from_backbone(load_backbone(str(checkpoints[family])))(word)
    assert len(pieces) > 1
    assert {0, 1, 2, 4}.isdisjoint(pieces)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit_config(folder, model_type="t5"), "not supported.*'t5'.*roberta"),
        (lambda folder: edit_config(folder, hidden_act="silu"), "not supported.*silu"),
        (
            lambda folder: edit_config(folder, position_embedding_type="relative_key"),
            "relative_key",
        ),
        (lambda folder: (folder / "model.safetensors").unlink(), "pickled weights are never"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"x"), "damaged"),
        (lambda folder: (folder / "config.json").unlink(), "no readable config.json"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
    ],
)
def test_a_bad_backbone_names_its_fault(backbone, tmp_path, damage, message):
    damage(shutil.copytree(backbone, tmp_path / "copy"))
    with pytest.raises(GptreError, match=message):
        make_nlp(tmp_path / "copy").initialize()


def test_a_failed_download_names_the_fix(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(GptreError, match="could not be downloaded.*set `backbone` to that folder"):
        make_nlp("nobody/nothing").initialize()
