"""Choose the starter's threshold on held-out data, and write it as an adapter and a head."""

from pathlib import Path

import typer

from spacy_gptre.files import write_files
from spacy_gptre.output.table import format_table
from spacy_gptre.pipeline.loading import load_pipeline, relation_pipes

from .labels import MEANINGS
from .measures import measure, predict, read_split

_THRESHOLDS = [step / 100 for step in range(30, 72, 2)]


def main(model: str, data: Path, output: Path, gpu_id: int = -1) -> None:
    nlp = load_pipeline(model, gpu_id=gpu_id)
    results = predict(nlp, read_split(data, "dev"), min(_THRESHOLDS))
    scores = {threshold: measure(results, threshold) for threshold in _THRESHOLDS}
    rows = [
        [threshold, *(f"{100 * value:.1f}" for value in each.values())]
        for threshold, each in scores.items()
    ]
    print(format_table([["threshold", *scores[_THRESHOLDS[0]]], *rows]))

    bundle = relation_pipes(nlp)[0].bundle
    bundle.threshold = max(scores, key=lambda threshold: _merit(scores[threshold]))
    bundle.meanings = MEANINGS
    write_files(bundle.to_files(adapter_only=True), output)
    print(f"Wrote {output}, with the threshold {bundle.threshold}.")


def _merit(scores: dict[str, float]) -> tuple[int, float]:
    """How many goals are met, and then how far the weakest measure lies above its goal."""
    margins = (
        scores["fewrel_recall"] - 0.70,
        scores["redocred_precision"] - 0.75,
        scores["plain_recall"] - 0.80,
        0.05 - scores["plain_false_alarms"],
    )
    return sum(margin >= 0 for margin in margins), min(margins)


if __name__ == "__main__":
    typer.run(main)
