"""Find a pretrained checkpoint, in a folder or on the Hugging Face hub, and load it."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ..errors import GptreError
from .transformer import GPTransformer, is_added, restore_transformer
from .weight_maps import check_supported, translate

_WEIGHT_FILES = ["model.safetensors", "model-*-of-*.safetensors"]
TOKENIZER_FILES = ["tokenizer*.json", "vocab.*", "merges.txt", "sentencepiece.bpe.model"]


@dataclass(frozen=True)
class Backbone:
    folder: Path
    settings: dict[str, Any]  # its config.json
    transformer: GPTransformer


def find_backbone(name: str) -> Path:
    """The folder of this name, or else that of the hub's model."""
    return Path(name) if Path(name).is_dir() else _fetch(name)


def load_backbone(name: str, n_layers: int | None = None, *, markers: bool = True) -> Backbone:
    """Load a hub model or a local folder. Only safetensors are read, and no code is run.

    n_layers: keep at most this many, from the bottom.
    markers: give a causal model start and end tokens, to be learned.
    """
    folder = find_backbone(name)
    settings = _read_settings(folder, name)
    files = _weight_files(folder)
    if not files:
        raise GptreError(
            f"The backbone '{name}' has no model.safetensors, and pickled weights are never "
            "loaded. Save it again with transformers' save_pretrained() and use that folder."
        )
    try:
        checkpoint = {key: tensor for file in files for key, tensor in load_file(file).items()}
        config, weights = translate(settings, checkpoint)
    except (SafetensorError, KeyError) as error:
        raise GptreError(
            f"The backbone in {folder} is damaged or incomplete ({error}). "
            "Delete it and fetch it again."
        ) from None
    if config.causal and markers:
        config = replace(config, n_markers=2)
    weights["markers"] = 0.02 * torch.randn(config.n_markers, config.width)
    transformer = restore_transformer(config, weights)
    transformer.keep_layers(n_layers or config.n_layers)
    return Backbone(folder, settings, transformer)


def fingerprint(transformer: GPTransformer) -> str:
    """Identify the backbone's weights by a sample of each, however the file stored them."""
    digest = hashlib.sha256()
    for name, tensor in sorted(transformer.state_dict().items()):
        if not is_added(name):
            digest.update(tensor.flatten()[::101].half().cpu().numpy().tobytes())
    return digest.hexdigest()


def _weight_files(folder: Path) -> list[Path]:
    return [file for pattern in _WEIGHT_FILES for file in sorted(folder.glob(pattern))]


def _read_settings(folder: Path, name: str) -> dict:
    try:
        settings = json.loads((folder / "config.json").read_bytes())
    except OSError, ValueError:
        raise GptreError(
            f"The backbone '{name}' has no readable config.json. Name a Hugging Face model, "
            "or a folder written by save_pretrained()."
        ) from None
    check_supported(settings, name=name)
    return settings


def _fetch(name: str) -> Path:
    """Use the cached copy if it is whole, so that only the first run needs a network."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "model.safetensors")
        if isinstance(cached, str):
            folder = Path(cached).parent
            if (folder / "config.json").exists() and (folder / "tokenizer.json").exists():
                return folder
        # An unsupported model is refused before its weights are downloaded.
        _read_settings(Path(hf_hub_download(name, "config.json")).parent, name)
        return Path(snapshot_download(name, allow_patterns=_WEIGHT_FILES + TOKENIZER_FILES))
    except GptreError:
        raise
    except Exception as error:  # the hub client passes on its HTTP library's own errors
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise GptreError(
            f"The backbone '{name}' is not a folder and could not be downloaded from the "
            f"Hugging Face hub ({reason}). Check the name and your connection, or download it "
            "elsewhere and set `backbone` to that folder."
        ) from None
