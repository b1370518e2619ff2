"""Train the document-level starter, after a first stage on distant labels if there are any."""

from pathlib import Path

import typer
from spacy.cli._util import parse_config_overrides
from spacy.cli.train import train

from spacy_gptre.pipeline.starting_point import STARTER_FOLDER

CONFIG = Path(__file__).parents[2] / "configs" / "docred.cfg"


def main(
    corpus: Path,
    output: Path,
    backbone: str = "null",
    distant_steps: int = 50_000,
    seed: int = 0,
    gpu_id: int = -1,
) -> None:
    """Without a BACKBONE it starts from the joint starter's encoder."""

    def stage(name: str, folder: Path, start: dict[str, str], **settings: int) -> None:
        overrides = {
            "paths.train": str(corpus / f"{name}.spacy"),
            "paths.dev": str(corpus / "dev.spacy"),
            "system.seed": seed,
            **{f"components.gpt_doc_re.{key}": value for key, value in start.items()},
            **{f"training.{key}": value for key, value in settings.items()},
        }
        train(CONFIG, folder, use_gpu=gpu_id, overrides=overrides | parse_config_overrides([]))

    start = {"weights": str(STARTER_FOLDER)} if backbone == "null" else {"backbone": backbone}
    if (corpus / "distant.spacy").exists():
        first = output.with_name(f"{output.name}-distant")
        stage("distant", first, start, max_steps=distant_steps, max_epochs=-1)  # streamed
        start = {"weights": str(first / "model-last")}
    stage("train", output, start)


if __name__ == "__main__":
    typer.run(main)
