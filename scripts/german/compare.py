"""Train joint extraction on each German split, from pretrained and from random weights."""

import json
import shutil
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import spacy
import typer
from spacy.cli._util import parse_config_overrides
from spacy.cli.train import train

from spacy_gptre.corpora.examples import make_corpus
from spacy_gptre.files import write_text
from spacy_gptre.output.table import format_table
from spacy_gptre.pipeline.evaluation import evaluate_pipeline

CONFIG = Path(__file__).parents[2] / "configs" / "german.cfg"
LANGUAGE_MODEL = Path("training/german-lm")
_MODEL = "components.gpt_joint_re.model"
# A model this small takes a higher rate than the usual backbones.
_SMALL = {f"{_MODEL}.backbone_rate": 0.5, "training.max_steps": 400}


def main(
    splits: Path,
    output: Path,
    metrics: Path,
    backbone: str = "null",
    part: str = "test",
    seed: int = 0,
    gpu_id: int = -1,
) -> None:
    """OUTPUT gets the first split's pretrained pipeline. A given BACKBONE has no random twin."""
    variants: dict[str, dict[str, Any]] = {"pretrained": {}}
    if backbone == "null":
        if not (LANGUAGE_MODEL / "config.json").exists():
            raise SystemExit(
                f"Error: there is no {LANGUAGE_MODEL}. Run the workflow pretrain-german first, "
                "or add --vars.backbone FacebookAI/xlm-roberta-base."
            )
        backbone = str(LANGUAGE_MODEL)
        variants = {"pretrained": _SMALL, "random": _SMALL | {f"{_MODEL}.pretrained": "none"}}
    shared = {"components.gpt_joint_re.backbone": backbone, "system.seed": seed}
    results: dict[str, Any] = {}
    for name, settings in variants.items():
        by_split = []
        for number, split in enumerate(sorted(splits.iterdir())):
            with tempfile.TemporaryDirectory() as folder:
                by_split.append(
                    _train_and_score(split, Path(folder), shared | settings, part, gpu_id)
                )
                if (name, number) == ("pretrained", 0):
                    shutil.copytree(folder, output, dirs_exist_ok=True)
        means = {key: fmean(each[key] for each in by_split) for key in by_split[0]}
        results[name] = {"mean": means, "splits": by_split}
    scores = {"backbone": backbone, "part": part, "top_1_accuracy": results}
    write_text(metrics, json.dumps(scores, indent=1) + "\n")
    rows = [
        [name, *(f"{100 * results[name]['mean'][key]:.1f}" for key in means)] for name in results
    ]
    print(format_table([["top-1 accuracy", *means], *rows]))


def _train_and_score(
    split: Path, folder: Path, settings: dict[str, Any], part: str, gpu_id: int
) -> dict[str, float]:
    paths = {f"paths.{name}": str(split / f"{name}.spacy") for name in ("train", "dev")}
    train(CONFIG, folder, use_gpu=gpu_id, overrides=settings | paths | parse_config_overrides([]))
    nlp = spacy.load(folder / "model-best")
    _, (result,) = evaluate_pipeline(nlp, list(make_corpus(split / f"{part}.spacy")(nlp)))
    return {setting: by_k["1"] for setting, by_k in result.analysis["top_k"].items()}


if __name__ == "__main__":
    typer.run(main)
