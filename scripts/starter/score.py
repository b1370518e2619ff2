"""Score a starter on the test data, at its own threshold."""

import json
from pathlib import Path

import typer

from spacy_gptre.output.table import format_table
from spacy_gptre.pipeline.loading import load_pipeline

from .measures import measure, predict, read_split


def main(model: str, data: Path, output: Path, gpu_id: int = -1) -> None:
    scores = measure(predict(load_pipeline(model, gpu_id=gpu_id), read_split(data, "test"), None))
    print(format_table([[name, f"{100 * value:.1f}"] for name, value in scores.items()]))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(scores, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
