"""A component's weights with all they need, and the files they are stored in.

A full bundle loads offline. An adapter bundle, such as the starter, holds only what was added
to a backbone, and names that backbone.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ..errors import GptreError, check_version
from ..nn.backbone import fingerprint, load_backbone
from ..nn.batch import Scheme
from ..nn.joint import HeadSpec, JointNetwork
from ..nn.transformer import TransformerConfig, is_added, restore_transformer
from .wordpieces import Wordpieces

FORMAT_VERSION = 1
MANIFEST = "model.json"
UNTUNED_THRESHOLD = 0.5


@dataclass
class Bundle:
    network: JointNetwork
    wordpieces: Wordpieces
    backbone: str
    backbone_fingerprint: str
    trained: bool = False
    threshold: float = UNTUNED_THRESHOLD
    meanings: dict[str, str] = field(default_factory=dict)  # by label, with {head} and {tail}

    @property
    def scheme(self) -> Scheme:
        return self.network.head.scheme

    @classmethod
    def from_backbone(cls, name: str, spec: HeadSpec) -> "Bundle":
        backbone = load_backbone(name)
        network = JointNetwork(backbone.transformer, spec, Scheme())
        return cls(
            network, Wordpieces.from_backbone(backbone), name, fingerprint(backbone.transformer)
        )

    @classmethod
    def from_folder(cls, folder: Path, spec: HeadSpec, backbone: str | None = None) -> "Bundle":
        return cls.from_files(
            lambda name: (folder / name).read_bytes(), spec, str(folder), backbone
        )

    @classmethod
    def from_files(
        cls, read: Callable[[str], bytes], spec: HeadSpec, place: str, backbone: str | None = None
    ) -> "Bundle":
        """`backbone` says where an adapter's backbone is, if not under its usual name."""
        try:
            return cls._load(read, spec, place, backbone)
        except (OSError, KeyError, json.JSONDecodeError, SafetensorError) as error:
            raise GptreError(
                f"The weights in {place} are damaged or incomplete ({error}). "
                "Copy or save them again."
            ) from None

    def to_files(self, *, adapter_only: bool = False) -> dict[str, bytes]:
        transformer = self.network.transformer
        manifest = {
            "version": FORMAT_VERSION,
            "backbone": self.backbone,
            "backbone_fingerprint": self.backbone_fingerprint,
            "adapter_only": adapter_only,
            "adapter_rank": transformer.adapter_rank,
            "transformer": asdict(transformer.config),
            "trained": self.trained,
            "threshold": self.threshold,
            "scheme": asdict(self.scheme),
            "meanings": {
                label: self.meanings[label]
                for label in self.scheme.labels
                if label in self.meanings
            },
        }
        files = {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}
        weights, dtype = transformer.state_dict(), torch.float32
        if adapter_only:
            if fingerprint(transformer) != self.backbone_fingerprint:
                raise GptreError(
                    "Training changed the backbone itself, so an adapter cannot hold this model. "
                    "Train from a bare backbone with `adapter_rank` above 0."
                )
            weights, dtype = (
                {name: weights[name] for name in filter(is_added, weights)},
                torch.float16,
            )
        else:
            files["tokenizer.json"] = self.wordpieces.json.encode()
        files["transformer.safetensors"] = _save(weights, dtype)
        files["head.safetensors"] = _save(self.network.head.state_dict(), dtype)
        return files

    @classmethod
    def _load(
        cls, read: Callable[[str], bytes], spec: HeadSpec, place: str, backbone_name: str | None
    ) -> "Bundle":
        manifest = json.loads(read(MANIFEST))
        check_version(manifest["version"], FORMAT_VERSION, what=f"The model in {place}")
        name = manifest["backbone"]
        config = TransformerConfig(**manifest["transformer"])
        weights = _load(read("transformer.safetensors"))
        if manifest["adapter_only"]:
            name = backbone_name or name
            backbone = load_backbone(name)
            if fingerprint(backbone.transformer) != manifest["backbone_fingerprint"]:
                raise GptreError(
                    f"The weights in {place} were trained on '{manifest['backbone']}', and the "
                    f"backbone '{name}' differs from that. Set `backbone` to a true copy of it, "
                    "or set weights = null to train on your backbone."
                )
            weights = backbone.transformer.state_dict() | weights
            wordpieces = Wordpieces.from_backbone(backbone)
        else:
            wordpieces = Wordpieces(read("tokenizer.json").decode(), config)
        transformer = restore_transformer(config, weights, adapter_rank=manifest["adapter_rank"])

        network = JointNetwork(transformer, spec, _scheme(manifest["scheme"]))
        head = _load(read("head.safetensors"))
        # Under another head than the stored one, the transformer is still a good start.
        fits = _shapes(head) == _shapes(network.head.state_dict())
        if fits:
            network.head.load_state_dict(head)
        return cls(
            network,
            wordpieces,
            name,
            manifest["backbone_fingerprint"],
            trained=fits and manifest["trained"],
            threshold=manifest["threshold"],
            meanings=manifest["meanings"],
        )


def read_labels(folder: Path) -> tuple[str, ...]:
    return tuple(json.loads((folder / MANIFEST).read_bytes())["scheme"]["labels"])


def write_files(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _scheme(stored: dict[str, Any]) -> Scheme:
    lists: dict[str, Any] = {
        key: tuple(value) for key, value in stored.items() if isinstance(value, list)
    }
    return Scheme(**(stored | lists))


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}


def _save(weights: dict[str, Tensor], dtype: torch.dtype) -> bytes:
    return safetensors.torch.save(
        {name: tensor.to("cpu", dtype) for name, tensor in weights.items()}
    )


def _load(content: bytes) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in safetensors.torch.load(content).items()}
