import json
from pathlib import Path
from typing import Annotated

import typer

from ..corpora.docbin import make_corpus
from ..files import side_file
from ..output.table import format_scores
from ..pipeline.loading import load_pipeline
from .options import GpuId


def evaluate(
    model: Annotated[
        str, typer.Argument(help="A trained pipeline's folder or package, or: starter")
    ],
    data: Annotated[Path, typer.Argument(help="A .spacy file, or a folder of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write all scores as JSON.")
    ] = None,
    gold_tokens: Annotated[
        bool,
        typer.Option(
            "--gold-tokens", help="Use the corpus's tokens and sentences, as benchmarks do."
        ),
    ] = False,
    gpu_id: GpuId = -1,
) -> None:
    """Score a model on annotated texts."""
    nlp = load_pipeline(model, gpu_id=gpu_id)
    scores = nlp.evaluate(list(make_corpus(data, gold_tokens)(nlp)))
    typer.echo(format_scores(scores), nl=False)
    if output:
        with side_file(output) as side:
            side.write_text(json.dumps(scores, indent=1) + "\n", encoding="utf-8")
