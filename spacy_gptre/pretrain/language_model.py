"""A causal transformer with its vocabulary, and the Hugging Face folder that holds both."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import GptreError
from ..files import write_files
from ..nn.backbone import load_backbone
from ..nn.packing import Packing
from ..nn.precision import autocast, product_dtype
from ..nn.projection import Projection
from ..nn.transformer import GPTransformer, TransformerConfig
from ..nn.weight_maps import GPT_FAMILIES, to_gpt_checkpoint
from .settings import Shape
from .vocabulary import Vocabulary

_IGNORED = -100


class LanguageModel(nn.Module):
    def __init__(
        self, transformer: GPTransformer, settings: dict[str, Any], vocabulary: Vocabulary
    ) -> None:
        """`settings` are those of Hugging Face's config.json."""
        super().__init__()
        self.transformer = transformer
        self.settings = settings
        self.vocabulary = vocabulary
        transformer.markers.requires_grad_(False)  # it has none

    @classmethod
    def load(cls, name: str | Path) -> LanguageModel:
        """`name` is a pretrained folder, or a model of GPT's or GPT-2's type."""
        backbone = load_backbone(str(name), markers=False)
        if (family := backbone.settings["model_type"]) not in GPT_FAMILIES:
            raise GptreError(
                f"'{name}' is of the type {family}, which does not predict the next word. Name a "
                "folder from `pretrain train`, or a model such as 'openai-community/gpt2'."
            )
        if not backbone.settings.get("tie_word_embeddings", True):
            raise GptreError(
                f"'{name}' has tie_word_embeddings = false. Choose a model that predicts with "
                "its input embeddings, as GPT and GPT-2 do."
            )
        return cls(backbone.transformer, backbone.settings, Vocabulary(backbone.folder))

    @classmethod
    def create(cls, shape: Shape, context: int, vocabulary: Vocabulary) -> LanguageModel:
        """Random weights in GPT-2's layout, whose norms keep training stable at high rates."""
        config = TransformerConfig(
            **shape.model_dump(),
            vocab_size=vocabulary.size,
            n_positions=context,
            inner_width=4 * shape.width,
            activation="gelu",
            norm_eps=1e-5,
            causal=True,
            pre_norm=True,
            embedding_norm=False,
        )
        transformer = GPTransformer(config)
        transformer.forget(keep_words=False)
        for name, parameter in transformer.named_parameters():
            if name.endswith(("attention_output.weight", "contract.weight")):
                parameter.data /= (2 * shape.n_layers) ** 0.5  # all of them add to the same states
        settings = {
            "model_type": "gpt2",
            "architectures": ["GPT2LMHeadModel"],
            "vocab_size": config.vocab_size,
            "n_positions": context,
            "n_embd": shape.width,
            "n_layer": shape.n_layers,
            "n_head": shape.n_heads,
            "activation_function": config.activation,
            "bos_token_id": vocabulary.start[0],
            "eos_token_id": next(iter(vocabulary.end), None),
        }
        return cls(transformer, settings, vocabulary)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Sum the loss at predicting each window's next pieces, a chunk of logits at a time."""
        packing = Packing(lengths)
        states, words = self.transformer(ids, packing), self.transformer.words
        targets = ids.roll(-1).index_fill(0, packing.ends - 1, _IGNORED)
        dtype = product_dtype(ids.device)
        options = nn.LinearCrossEntropyOptions(
            batch_chunk_size=2048 if ids.is_cuda else 256,
            chunking_method=None,
            acc_policy="compact",  # the default assumes that a CPU only emulates bfloat16
            acc_dtype=torch.float32,
        )
        with autocast("float32", ids.device):
            return F.linear_cross_entropy(
                states.to(dtype), words.to(dtype), targets, reduction="sum", options=options
            ).float()

    @cached_property
    def head(self) -> Projection:
        """Maps states to logits, for prediction. `train()` drops it."""
        words = self.transformer.words.data
        with torch.device("meta"):
            head = Projection(words.shape[1], len(words))
        # Centring changes no probability. GPT-2's logits lie near -100, too far out for 16 bits.
        centred = words - words.mean(0)
        head.load_state_dict({"weight": centred, "bias": words.new_zeros(len(words))}, assign=True)
        return head.eval()

    def train(self, mode: bool = True) -> Self:
        vars(self).pop("head", None)
        return super().train(mode)

    def save(self, folder: Path) -> None:
        """config.json comes last, because without it nothing takes the folder for a model."""
        weights = to_gpt_checkpoint(self.settings, self.transformer.state_dict())
        settings = {key: each for key, each in self.settings.items() if "dtype" not in key}
        files = self.vocabulary.to_files() | {
            "model.safetensors": safetensors.torch.save(weights, {"format": "pt"}),
            "config.json": json.dumps(settings, indent=1).encode() + b"\n",
        }
        write_files(files, folder)
