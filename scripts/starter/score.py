"""Score a starter on the test data, at its own threshold."""

import json
from pathlib import Path

import spacy
import typer

from spacy_gptre.output.table import format_table
from spacy_gptre.pipeline.loading import load_pipeline

from .measures import measure, measure_plain, predict, read_plain, read_split


def main(model: str, data: Path, output: Path, gpu_id: int = -1) -> None:
    scores = measure(predict(load_pipeline(model, gpu_id=gpu_id), read_split(data, "test"), None))
    scores |= {f"relcls_{name}": value for name, value in score_classifier(model, "test").items()}
    print(format_table([[name, f"{100 * value:.1f}"] for name, value in scores.items()]))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(scores, indent=1) + "\n", encoding="utf-8")


def score_classifier(weights: str, split: str) -> dict[str, float]:
    """`gpt_relcls` on the plain sentences' own entities, under type names that it has not seen."""
    records = read_plain(split)
    for record in records:
        for mention in record.mentions():
            mention.label = "UNSEEN"
    nlp = spacy.blank("en")
    nlp.add_pipe("gpt_relcls", config={"weights": weights})
    return measure_plain(predict(nlp, {"plain": records}, None)["plain"])


if __name__ == "__main__":
    typer.run(main)
