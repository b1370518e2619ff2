"""Resolve the `weights` and `backbone` settings to the bundle they name."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import GptreError
from ..nn.joint import HeadSpec
from .bundle import MANIFEST, Bundle

DEFAULT_BACKBONE = "FacebookAI/roberta-base"
STARTER_LANGUAGE = "en"
STARTER_FOLDER = Path(__file__).parent.parent / "starter" / STARTER_LANGUAGE


@dataclass(frozen=True)
class StartingPoint:
    weights: str | None  # "auto", "starter", a folder, or None for the bare backbone
    backbone: str | None
    lang: str

    def load(self, spec: HeadSpec, component: str) -> Bundle:
        if self.weights is None or (self.weights == "auto" and self.backbone):
            return Bundle.from_backbone(self.backbone or DEFAULT_BACKBONE, spec)
        return Bundle.from_folder(self._folder(self.weights, component), spec, self.backbone)

    def _folder(self, weights: str, component: str) -> Path:
        if weights == "auto" and self.lang != STARTER_LANGUAGE:
            raise GptreError(
                f"The starter weights are English, and this pipeline's language is '{self.lang}'. "
                "Set `weights` to a model trained for it, or set `backbone` (for example to "
                "'FacebookAI/xlm-roberta-base') and train one, or set weights = 'starter' to use "
                "the English ones anyway."
            )
        if weights in ("auto", "starter"):
            return STARTER_FOLDER
        folder = Path(weights)
        # A saved pipeline holds one folder for each component.
        for candidates in (
            [folder / MANIFEST],
            [folder / component / MANIFEST],
            folder.glob(f"*/{MANIFEST}"),
        ):
            manifests = [path for path in candidates if path.is_file()]
            if len(manifests) == 1:
                return manifests[0].parent
        raise GptreError(
            f"weights = '{weights}' does not name one model. Give 'starter', the folder of a saved "
            f"pipeline or of one of its components (with a {MANIFEST}), or null."
        )
