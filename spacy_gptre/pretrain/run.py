"""The folder `run` in a training's output: what it started with, and its last checkpoint."""

import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from ..errors import GptreError, check_version
from ..files import write_files, write_text
from ..nn.transformer import TransformerConfig, restore_transformer
from .language_model import LanguageModel
from .settings import Settings
from .store import Store
from .vocabulary import Vocabulary
from .windows import choose_validation

FORMAT_VERSION = 1
_PACKAGES = ("spacy_gptre", "spacy", "torch", "numpy", "tokenizers", "tables")


class Run:
    def __init__(self, output: Path) -> None:
        self.output = output
        self.folder = output / "run"
        self.checkpoint = self.folder / "checkpoint.safetensors"
        self._manifest = self.folder / "run.json"

    def prepare(self, settings: Settings, stores: Sequence[Store], vocabulary: Vocabulary) -> None:
        """Begin a run, or make sure that the one with a checkpoint here is this one."""
        recipe = settings.recipe() | {
            "the vocabulary": vocabulary.digest,
            "the stores": [asdict(store.counts) for store in stores],
        }
        if self.checkpoint.exists():
            return self._check_same(recipe)
        if (self.output / "config.json").exists():
            raise GptreError(
                f"{self.output} holds a model, which would be overwritten. Choose another output."
            )
        chosen = choose_validation(stores, settings.data, settings.training.seed)
        validation = [
            {"store": str(store.path), "numbers": numbers, "names": store.names(numbers)}
            for store, numbers in zip(stores, chosen, strict=True)
        ]
        versions = {"python": platform.python_version()} | {key: version(key) for key in _PACKAGES}
        manifest = {"version": FORMAT_VERSION, "packages": versions, "recipe": recipe}
        write_files(vocabulary.to_files(), self.folder)
        write_text(self.folder / "config.cfg", settings.to_str())
        write_text(self._manifest, json.dumps(manifest | {"validation": validation}, indent=1))

    def validation(self) -> list[list[int]]:
        """The numbers of each store's held-out documents."""
        with _reading(self._manifest):
            return [each["numbers"] for each in self._read_manifest()["validation"]]

    def save(self, model: LanguageModel, optimizer: torch.optim.Optimizer, step: int) -> None:
        transformer = model.transformer
        tensors = {f"model/{name}": each for name, each in transformer.state_dict().items()}
        for name, parameter in transformer.named_parameters():
            for key, tensor in optimizer.state.get(parameter, {}).items():
                tensors[f"{key}/{name}"] = tensor
        about = {
            "version": FORMAT_VERSION,
            "step": step,
            "transformer": asdict(transformer.config),
            "settings": model.settings,
        }
        content = safetensors.torch.save(tensors, {"about": json.dumps(about)})
        write_files({self.checkpoint.name: content}, self.folder)

    def load_model(self) -> tuple[LanguageModel, int]:
        """Return the checkpoint's model, and how many steps it has taken."""
        if not self.checkpoint.exists():
            raise GptreError(f"There is no {self.checkpoint}. Name the output of `pretrain train`.")
        with _reading(self.checkpoint), safe_open(self.checkpoint, "pt") as file:
            about = json.loads(file.metadata()["about"])
            check_version(about["version"], FORMAT_VERSION, what=str(self.checkpoint))
            weights = {
                key.removeprefix("model/"): file.get_tensor(key).clone()
                for key in file.offset_keys()
                if key.startswith("model/")
            }
            transformer = restore_transformer(TransformerConfig(**about["transformer"]), weights)
        return LanguageModel(transformer, about["settings"], Vocabulary(self.folder)), about["step"]

    def restore_optimizer(self, model: LanguageModel, optimizer: torch.optim.Optimizer) -> None:
        parameters = dict(model.transformer.named_parameters())
        with _reading(self.checkpoint), safe_open(self.checkpoint, "pt") as file:
            for key in file.offset_keys():
                kind, name = key.split("/")
                if kind != "model":
                    parameter = parameters[name]
                    optimizer.state[parameter][kind] = file.get_tensor(key).to(
                        parameter.device, copy=True
                    )

    def _check_same(self, recipe: dict[str, Any]) -> None:
        with _reading(self._manifest):
            began = self._read_manifest()["recipe"]
        for name, value in began.items():
            if recipe[name] != value:
                what = f"{name} = {json.dumps(value)}" if "." in name else f"{name} as they were"
                raise GptreError(
                    f"{self.output} holds a run that needs {what} to resume. Restore that, as in "
                    f"{self.folder / 'config.cfg'}, or choose another output."
                )

    def _read_manifest(self) -> dict[str, Any]:
        manifest = json.loads(self._manifest.read_bytes())
        check_version(manifest["version"], FORMAT_VERSION, what=str(self._manifest))
        return manifest


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, json.JSONDecodeError, SafetensorError) as error:
        raise GptreError(
            f"{path} is damaged or incomplete ({error}). Copy it again, or start anew with "
            "another output."
        ) from None
