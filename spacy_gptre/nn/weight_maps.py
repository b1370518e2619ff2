"""Translate Hugging Face configs and weight names into those of `GPTransformer`."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from ..errors import GptreError
from .projection import Activation
from .transformer import TransformerConfig

Weights = dict[str, Tensor]
Translation = tuple[TransformerConfig, Weights]

GPT_FAMILIES = ("openai-gpt", "gpt2")
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}
# Options that change the arithmetic, with the only value we compute.
_REQUIRED = {
    "position_embedding_type": "absolute",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "add_cross_attention": False,
}
_GPT_LAYER = {
    "query_key_value": "attn.c_attn",
    "attention_output": "attn.c_proj",
    "attention_norm": "ln_1",
    "expand": "mlp.c_fc",
    "contract": "mlp.c_proj",
    "feed_forward_norm": "ln_2",
}
_BERT_LAYER = {
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}
_PARTS = ("weight", "bias")


def check_supported(settings: Mapping[str, Any], *, name: str) -> None:
    """Refuse a `config.json` that describes a network we would compute wrongly."""
    family = settings.get("model_type")
    unsupported = [
        f"{key} = {settings[key]!r}"
        for key, value in _REQUIRED.items()
        if settings.get(key, value) != value
    ] + [
        f"{key} = {settings[key]!r}"
        for key in ("afn", "activation_function", "hidden_act")
        if settings.get(key, "gelu") not in _ACTIVATIONS
    ]
    if family not in _FAMILIES:
        unsupported = [f"model_type = {family!r}"]
    if unsupported:
        raise GptreError(
            f"The backbone '{name}' is not supported: it has {unsupported[0]}. Choose a standard "
            f"model of the type {', '.join(_FAMILIES)}, such as 'FacebookAI/roberta-base'."
        )


def translate(settings: Mapping[str, Any], checkpoint: Weights) -> Translation:
    """Convert a checkpoint saved with or without a task head. The head is left out."""
    weights = {_plain_name(name): tensor for name, tensor in checkpoint.items()}
    config, ours = _FAMILIES[settings["model_type"]](settings, weights)
    return config, {name: tensor.float().contiguous() for name, tensor in ours.items()}


def _plain_name(name: str) -> str:
    for prefix in ("transformer.", "bert.", "roberta."):
        name = name.removeprefix(prefix)
    # The original BERT checkpoints use TensorFlow's names.
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def to_gpt_checkpoint(settings: Mapping[str, Any], ours: Weights) -> Weights:
    """The inverse of `translate`, for the `GPT_FAMILIES`."""
    return {
        f"transformer.{name}": _conv1d(our, ours[our]).contiguous()
        for our, name in _gpt_names(settings).items()
    }


def _gpt_names(settings: Mapping[str, Any]) -> dict[str, str]:
    if settings["model_type"] == "gpt2":
        names = {"words": "wte.weight", "positions": "wpe.weight"}
        names |= {f"final_norm.{part}": f"ln_f.{part}" for part in _PARTS}
    else:
        names = {"words": "tokens_embed.weight", "positions": "positions_embed.weight"}
    return names | {
        f"layers.{index}.{our}.{part}": f"h.{index}.{name}.{part}"
        for index in range(settings["n_layer"])
        for our, name in _GPT_LAYER.items()
        for part in _PARTS
    }


def _conv1d(our_name: str, tensor: Tensor) -> Tensor:
    """GPT's layers store their matrices transposed."""
    return tensor.t() if our_name.startswith("layers.") else tensor


def _from_gpt(settings: Mapping[str, Any], weights: Weights) -> Translation:
    is_gpt2 = settings["model_type"] == "gpt2"
    if is_gpt2:
        activation = _ACTIVATIONS[settings.get("activation_function", "gelu_new")]
    else:  # what GPT calls "gelu" is the tanh form
        activation = "relu" if settings.get("afn") == "relu" else "gelu_tanh"
    ours = {our: _conv1d(our, weights[name]) for our, name in _gpt_names(settings).items()}
    config = TransformerConfig(
        **_sizes(ours),
        n_layers=settings["n_layer"],
        n_heads=settings["n_head"],
        activation=activation,
        norm_eps=settings.get("layer_norm_epsilon", 1e-5),
        causal=True,
        pre_norm=is_gpt2,
        embedding_norm=False,
    )
    return config, ours


def _from_bert(settings: Mapping[str, Any], weights: Weights) -> Translation:
    # RoBERTa counts positions from after its padding id.
    offset = 0 if settings["model_type"] == "bert" else settings.get("pad_token_id", 1) + 1
    positions = weights["embeddings.position_embeddings.weight"][offset:].float()
    ours = {
        "words": weights["embeddings.word_embeddings.weight"],
        # Every piece is of the first token type, so that embedding is a constant.
        "positions": positions + weights["embeddings.token_type_embeddings.weight"][0],
    }
    for part in _PARTS:
        ours[f"embedding_norm.{part}"] = weights[f"embeddings.LayerNorm.{part}"]
        for index in range(settings["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            ours[f"layers.{index}.query_key_value.{part}"] = torch.cat(
                [
                    weights[f"{layer}.attention.self.{role}.{part}"]
                    for role in ("query", "key", "value")
                ]
            )
            for our_name, name in _BERT_LAYER.items():
                ours[f"layers.{index}.{our_name}.{part}"] = weights[f"{layer}.{name}.{part}"]
    config = TransformerConfig(
        **_sizes(ours),
        n_layers=settings["num_hidden_layers"],
        n_heads=settings["num_attention_heads"],
        activation=_ACTIVATIONS[settings.get("hidden_act", "gelu")],
        norm_eps=settings.get("layer_norm_eps", 1e-12),
        causal=settings.get("is_decoder", False),
        pre_norm=False,
        embedding_norm=True,
    )
    return config, ours


def _sizes(ours: Weights) -> dict[str, Any]:
    return {
        "vocab_size": len(ours["words"]),
        "n_positions": len(ours["positions"]),
        "width": ours["words"].shape[1],
        "inner_width": len(ours["layers.0.expand.bias"]),
    }


_FAMILIES: dict[str, Callable[[Mapping[str, Any], Weights], Translation]] = {
    **dict.fromkeys(GPT_FAMILIES, _from_gpt),
    "bert": _from_bert,
    "roberta": _from_bert,
    "xlm-roberta": _from_bert,
}
