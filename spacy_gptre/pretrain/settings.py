"""The config of `pretrain train`. docs/pretraining.md explains each setting."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from thinc.api import Config

from ..errors import GptreError
from ..files import read_lines
from ..nn.precision import Precision

_Share = Annotated[float, Field(ge=0, lt=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Paths(_Section):
    stores: str | list[str]
    vocab: str | None = None
    start: str | None = None

    @property
    def vocabulary(self) -> str:
        return str(self.start or self.vocab)

    def find_stores(self) -> list[Path]:
        paths = map(Path, [self.stores] if isinstance(self.stores, str) else self.stores)
        found = [
            each for path in paths for each in (path.glob("*.h5") if path.is_dir() else [path])
        ]
        if not found:
            raise GptreError(
                f"{self.stores} holds no stores. Write them with `spacy-gptre pretrain encode`."
            )
        return sorted(set(found), key=lambda path: (path.name, path))

    @model_validator(mode="after")
    def _has_vocabulary(self) -> Self:
        if not (self.start or self.vocab):
            raise ValueError("set `vocab`, or `start` to go on from a model")
        return self


class Shape(_Section):
    n_layers: PositiveInt = 12
    n_heads: PositiveInt = 12
    width: PositiveInt = 768

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.width % self.n_heads:
            raise ValueError("`width` must be a multiple of `n_heads`")
        return self


class Data(_Section):
    context: Annotated[int, Field(ge=2)] = 512
    short_documents: Literal["pad", "drop"] = "pad"
    validation_share: _Share = 0.001


class Training(_Section):
    seed: NonNegativeInt = 0
    batch_size: PositiveInt = 64
    max_epochs: PositiveFloat = 30
    max_steps: NonNegativeInt = 0
    warmup_steps: NonNegativeInt = 2000
    learn_rate: PositiveFloat = 2.5e-4
    betas: tuple[_Share, _Share] = (0.9, 0.999)
    weight_decay: NonNegativeFloat = 0.01
    grad_clip: PositiveFloat = 1.0
    dropout: _Share = 0.1

    def n_steps(self, windows_per_epoch: int) -> int:
        n_steps = math.ceil(self.max_epochs * windows_per_epoch / self.batch_size)
        return min(n_steps, self.max_steps or n_steps)

    def rate(self, step: int, n_steps: int) -> float:
        """Rise in a line, then fall to zero along a cosine. Steps count from 0."""
        warmup = min(self.warmup_steps, n_steps // 2)
        if step < warmup:
            return self.learn_rate * (step + 1) / warmup
        return self.learn_rate * (1 + math.cos(math.pi * (step - warmup) / (n_steps - warmup))) / 2


class System(_Section):
    gpu_id: int = -1
    precision: Precision = "auto"
    micro_batch_size: PositiveInt = 8
    loader_processes: NonNegativeInt = 1


class Logging(_Section):
    log_frequency: PositiveInt = 10
    eval_frequency: PositiveInt = 1000
    checkpoint_frequency: PositiveInt = 1000
    validation_windows: PositiveInt = 512
    prompts: list[str] = [""]


class Settings(_Section):
    paths: Paths
    model: Shape = Shape()
    data: Data = Data()
    training: Training = Training()
    system: System = System()
    logging: Logging = Logging()

    @classmethod
    def read(cls, path: Path, overrides: dict[str, Any] | None = None) -> Settings:
        """`overrides` may set what the file leaves out."""
        text = "".join(read_lines(path))
        try:
            sections = dict(Config().from_str(text))
        except Exception as error:  # it passes on those of configparser and json
            reason = " ".join(str(error).split())
            raise GptreError(f"{path} is not a valid config: {reason}") from None
        for name, value in (overrides or {}).items():
            section, _, key = name.partition(".")
            sections.setdefault(section, {})[key] = value
        try:
            return cls.model_validate(sections)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"][:2]))
            reason = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                reason = "there is no such setting"
            raise GptreError(
                f"{path}, `{name}`: {reason}. Correct it there or on the command line; "
                "docs/pretraining.md lists the settings."
            ) from None

    def to_str(self) -> str:
        return Config(self.model_dump(mode="json")).to_str(interpolate=False) + "\n"

    def recipe(self) -> dict[str, Any]:
        """The settings that a run must keep when it resumes."""
        sections = self.model_dump(mode="json", include={"model", "data", "training"})
        return {"paths.start": self.paths.start} | {
            f"{section}.{key}": value
            for section, values in sections.items()
            for key, value in values.items()
        }
