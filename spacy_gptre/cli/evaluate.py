import json
from pathlib import Path
from typing import Annotated

import typer

from ..annotation import Annotation
from ..corpora.examples import make_corpus
from ..files import check_outputs, write_text
from ..output.scores import score_tables
from ..output.table import format_table
from ..pipeline.evaluation import evaluate_pipeline
from ..pipeline.loading import lacks_entities, load_pipeline
from ..scoring.analysis import SeenEntities
from .options import GpuId


def evaluate(
    model: Annotated[
        str, typer.Argument(help="A trained pipeline's folder or package, or: starter")
    ],
    data: Annotated[Path, typer.Argument(help="An annotated corpus, or a folder of .spacy files.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write all scores as JSON.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write an HTML page with plots and the wrong examples.")
    ] = None,
    gold_entities: Annotated[
        bool | None,
        typer.Option(
            "--gold-entities/--predicted-entities",
            help="Whose entities to label. Gold entities bring their tokens with them.",
            show_default="predicted, if the pipeline finds entities",
        ),
    ] = None,
    gold_tokens: Annotated[
        bool,
        typer.Option(
            "--gold-tokens", help="Use the corpus's tokens and sentences, as benchmarks do."
        ),
    ] = False,
    train: Annotated[
        Path | None,
        typer.Option(help="The training corpus, to score the entities that it lacks on their own."),
    ] = None,
    gpu_id: GpuId = -1,
) -> None:
    """Score a model on annotated texts."""
    check_outputs([output, report], [data, train])
    nlp = load_pipeline(model, gpu_id=gpu_id)
    if gold_entities is None:
        gold_entities = lacks_entities(nlp)
    examples = list(make_corpus(data, gold_tokens, gold_entities)(nlp))
    seen = None
    if train:
        references = (example.reference for example in make_corpus(train, True)(nlp))
        seen = SeenEntities(map(Annotation.from_doc, references))
    scores, results = evaluate_pipeline(nlp, examples, seen)

    setting = f"with {'gold' if gold_entities else 'predicted'} entities"
    for result in results:
        typer.echo(f"{result.name}, {setting}\n")
        for rows in score_tables(result.scores, result.analysis):
            typer.echo(format_table(rows))
    if output:
        analyses = {result.name: result.analysis for result in results}
        scores |= {"gold_entities": gold_entities, "analysis": analyses}
        write_text(output, json.dumps(scores, indent=1) + "\n")
    if report:
        from ..output.report import render_report  # matplotlib is slow to import

        write_text(report, render_report(results, model=model, data=str(data), setting=setting))
