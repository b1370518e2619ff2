"""A component's weights with all they need, and the files they are stored in.

A full bundle loads offline. An adapter bundle, such as the starter, holds only what was added
to a backbone, and names that backbone. Under a shared encoder, a bundle holds only the head.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from torch import Tensor

from ..errors import GptreError, check_version
from ..lessons import Lesson
from ..nn.backbone import fingerprint, load_backbone
from ..nn.batch import Scheme
from ..nn.head import Encoder, HeadSpec, SharedEncoder
from ..nn.network import Network
from ..nn.transformer import GPTransformer, TransformerConfig, is_added, restore_transformer
from .wordpieces import WholeWords, Wordpieces

FORMAT_VERSION = 1
MANIFEST = "model.json"
UNTUNED_THRESHOLD = 0.5
_LESSONS = TypeAdapter(dict[str, Lesson])


@dataclass
class Bundle:
    network: Network
    wordpieces: Wordpieces | WholeWords
    backbone: str
    backbone_fingerprint: str
    trained: bool = False
    threshold: float = UNTUNED_THRESHOLD
    meanings: dict[str, str] = field(default_factory=dict)  # by label, with {head} and {tail}
    lessons: dict[str, Lesson] = field(default_factory=dict)  # by label, for a few-shot head

    @property
    def scheme(self) -> Scheme:
        return self.network.head.scheme

    @classmethod
    def from_backbone(cls, name: str, spec: HeadSpec, n_layers: int | None = None) -> Bundle:
        backbone = load_backbone(name, n_layers)
        network = Network(backbone.transformer, spec, Scheme())
        return cls(
            network, Wordpieces.from_backbone(backbone), name, fingerprint(backbone.transformer)
        )

    @classmethod
    def for_shared_encoder(cls, width: int, spec: HeadSpec) -> Bundle:
        return cls(Network(SharedEncoder(width), spec, Scheme()), WholeWords(), "", "")

    @classmethod
    def from_folder(cls, folder: Path, spec: HeadSpec, backbone: str | None = None) -> Bundle:
        return cls.from_files(
            lambda name: (folder / name).read_bytes(), spec, str(folder), backbone
        )

    @classmethod
    def from_files(
        cls, read: Callable[[str], bytes], spec: HeadSpec, place: str, backbone: str | None = None
    ) -> Bundle:
        """`backbone` says where an adapter's backbone is, if not under its usual name."""
        with reading_weights(place):
            manifest = json.loads(read(MANIFEST))
            check_version(manifest["version"], FORMAT_VERSION, what=f"The model in {place}")
            name = backbone if backbone and manifest["adapter_only"] else manifest["backbone"]
            encoder, wordpieces = _read_encoder(read, manifest, place, name)
            network = Network(encoder, spec, _scheme(manifest["scheme"]))
            # Under another head than the stored one, all that fits is still a good start.
            stored, needed = _load(read("head.safetensors")), network.head.state_dict()
            fitting = {
                key: tensor
                for key, tensor in stored.items()
                if key in needed and needed[key].shape == tensor.shape
            }
            network.head.load_state_dict(fitting, strict=False)
            is_whole = len(fitting) == len(needed) and manifest["head"] == network.head.name
            return cls(
                network,
                wordpieces,
                name,
                manifest["backbone_fingerprint"],
                trained=is_whole and manifest["trained"],
                threshold=manifest["threshold"],
                meanings=manifest["meanings"],
                lessons=_LESSONS.validate_python(manifest.get("lessons", {})),
            )

    def to_files(self, *, adapter_only: bool = False) -> dict[str, bytes]:
        encoder = self.network.encoder
        dtype = torch.float16 if adapter_only else torch.float32
        files = {"head.safetensors": _save(self.network.head.state_dict(), dtype)}
        manifest = {
            "version": FORMAT_VERSION,
            "backbone": self.backbone,
            "backbone_fingerprint": self.backbone_fingerprint,
            "adapter_only": adapter_only,
            "head": self.network.head.name,
            "trained": self.trained,
            "threshold": self.threshold,
            "scheme": asdict(self.scheme),
            "meanings": {
                label: self.meanings[label]
                for label in self.scheme.labels
                if label in self.meanings
            },
        }
        if self.lessons:
            manifest["lessons"] = _LESSONS.dump_python(self.lessons, mode="json")
        if isinstance(encoder, SharedEncoder):
            manifest["shared_width"] = encoder.width
        else:
            manifest |= {
                "adapter_rank": encoder.adapter_rank,
                "transformer": asdict(encoder.config),
            }
            weights = self._adapter(encoder) if adapter_only else encoder.state_dict()
            files["transformer.safetensors"] = _save(weights, dtype)
        if isinstance(self.wordpieces, Wordpieces) and not adapter_only:
            files["tokenizer.json"] = self.wordpieces.json.encode()
        return files | {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}

    def _adapter(self, transformer: GPTransformer) -> dict[str, Tensor]:
        if fingerprint(transformer) != self.backbone_fingerprint:
            raise GptreError(
                "Training changed the backbone itself, so an adapter cannot hold this model. "
                "Train from a bare backbone with `adapter_rank` above 0."
            )
        return {name: each for name, each in transformer.state_dict().items() if is_added(name)}


@contextmanager
def reading_weights(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, json.JSONDecodeError, SafetensorError, ValidationError) as error:
        raise GptreError(
            f"The weights in {place} are damaged or incomplete ({error}). Copy or save them again."
        ) from None


def read_manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / MANIFEST).read_bytes())


def _read_encoder(
    read: Callable[[str], bytes], manifest: dict[str, Any], place: str, backbone_name: str
) -> tuple[Encoder, Wordpieces | WholeWords]:
    if "shared_width" in manifest:
        return SharedEncoder(manifest["shared_width"]), WholeWords()
    config = TransformerConfig(**manifest["transformer"])
    weights = _load(read("transformer.safetensors"))
    if manifest["adapter_only"]:
        backbone = load_backbone(backbone_name, config.n_layers)
        if fingerprint(backbone.transformer) != manifest["backbone_fingerprint"]:
            raise GptreError(
                f"The weights in {place} were trained on '{manifest['backbone']}', and the "
                f"backbone '{backbone_name}' differs from that. Set `backbone` to a true copy of "
                "it, or set weights = null to train on your backbone."
            )
        weights = backbone.transformer.state_dict() | weights
        wordpieces = Wordpieces.from_backbone(backbone)
    else:
        wordpieces = Wordpieces(read("tokenizer.json").decode(), config)
    return restore_transformer(config, weights, adapter_rank=manifest["adapter_rank"]), wordpieces


def _scheme(stored: dict[str, Any]) -> Scheme:
    lists: dict[str, Any] = {
        key: tuple(value) for key, value in stored.items() if isinstance(value, list)
    }
    return Scheme(**(stored | lists))


def _save(weights: dict[str, Tensor], dtype: torch.dtype) -> bytes:
    return safetensors.torch.save(
        {name: tensor.to("cpu", dtype) for name, tensor in weights.items()}
    )


def _load(content: bytes) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in safetensors.torch.load(content).items()}
