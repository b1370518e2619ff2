"""Resolve the `weights` and `backbone` settings to the bundle they name."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ..errors import GptreError
from ..nn.head import HeadSpec
from ..nn.markings import Rewriter
from ..nn.transformer import GPTransformer
from .bundle import MANIFEST, Bundle, read_manifest
from .shim import Tuning

DEFAULT_BACKBONE = "FacebookAI/roberta-base"
STARTER_LANGUAGE = "en"
STARTER_FOLDER = Path(__file__).parent.parent / "starter" / STARTER_LANGUAGE
FEWSHOT_FOLDER = STARTER_FOLDER.with_name(f"{STARTER_LANGUAGE}-fewshot")
DOCUMENT_FOLDER = STARTER_FOLDER.with_name(f"{STARTER_LANGUAGE}-documents")


@dataclass(frozen=True)
class StartingPoint:
    weights: str | None  # "auto", "starter", a folder, or None for the bare backbone
    backbone: str | None
    lang: str
    starter: Path = STARTER_FOLDER

    def load(self, spec: HeadSpec, component: str, tuning: Tuning) -> Bundle:
        folder, pretrained = self._folder(component), tuning.pretrained
        if folder and pretrained != "all":
            raise GptreError(
                f"pretrained = '{pretrained}' would discard the trained `weights`. "
                "Name a `backbone`, or set weights = null."
            )
        if folder:
            return Bundle.from_folder(folder, spec, self.backbone)
        bundle = Bundle.from_backbone(self.backbone or DEFAULT_BACKBONE, spec, tuning.n_layers)
        transformer = cast(GPTransformer, bundle.network.encoder)
        if pretrained != "all":
            transformer.forget(keep_words=pretrained == "embeddings")
        for module in bundle.network.head.modules():
            if isinstance(module, Rewriter):
                module.start_from(transformer, bundle.wordpieces)
        return bundle

    def load_head(self, spec: HeadSpec, component: str, width: int) -> Bundle:
        """Load only a head, for a shared encoder whose vectors have this width."""
        if self.backbone:
            raise GptreError(
                f"'{component}' reads its text through a `tok2vec`, so it has no use for a "
                "`backbone`. Name that model in the shared component instead."
            )
        folder = self._folder(component)
        return (
            Bundle.from_folder(folder, spec) if folder else Bundle.for_shared_encoder(width, spec)
        )

    def labels(self, component: str) -> tuple[str, ...]:
        """The labels that `load` would give, without loading.

        `spacy.load` asks before it restores a component, when what that component once started
        from may be gone. So this must not fail; `load` reports any fault.
        """
        try:
            folder = self._folder(component)
            return tuple(read_manifest(folder)["scheme"]["labels"]) if folder else ()
        except OSError, ValueError, KeyError:
            return ()

    def _folder(self, component: str) -> Path | None:
        weights = self.weights
        if weights is None or (weights == "auto" and self.backbone):
            return None
        if weights == "auto" and self.lang != STARTER_LANGUAGE:
            raise GptreError(
                f"The starter weights are English, and this pipeline's language is '{self.lang}'. "
                "Set `weights` to a model trained for it, or set `backbone` (for example to "
                "'FacebookAI/xlm-roberta-base') and train one, or set weights = 'starter' to use "
                "the English ones anyway."
            )
        if weights in ("auto", "starter"):
            return self.starter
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
