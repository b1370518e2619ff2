import json
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
from spacy.language import Language

from ..corpora.examples import make_corpus
from ..errors import GptreError
from ..files import check_outputs, write_text
from ..output.scores import episode_table, score_tables
from ..output.table import format_table
from ..pipeline.evaluation import evaluate_episodes, evaluate_pipeline
from ..pipeline.loading import lacks_entities, load_pipeline, pipe_of
from ..scoring.episodes import Protocol
from .options import DocumentLevel, GpuId


def _episode_option(help: str, default: str | bool = True, **limits: Any) -> Any:
    return typer.Option(help=help, show_default=default, rich_help_panel="Episodes", **limits)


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
        typer.Option(help="The training corpus, to score the entities and facts that it lacks."),
    ] = None,
    document_level: DocumentLevel = False,
    gpu_id: GpuId = -1,
    episodes: Annotated[
        int | None, _episode_option("Score gpt_fewshot on this many episodes instead.", min=2)
    ] = None,
    way: Annotated[
        list[int] | None, _episode_option("Labels in an episode. May be repeated.", "5", min=1)
    ] = None,
    shot: Annotated[
        list[int] | None, _episode_option("Examples of a label. May be repeated.", "1", min=0)
    ] = None,
    queries: Annotated[int, _episode_option("Queries for each label.", min=1)] = 5,
    none_share: Annotated[
        float,
        _episode_option("The share of queries that have none of the labels.", min=0, max=0.99),
    ] = 0.0,
    seen_share: Annotated[
        float, _episode_option("The share of labels that come from --train.", min=0, max=1)
    ] = 0.0,
    names: Annotated[bool, _episode_option("Let names and descriptions count.")] = True,
    label_names: Annotated[
        Path | None, _episode_option("Names and descriptions, such as FewRel's pid2name.json.")
    ] = None,
    seed: Annotated[int, _episode_option("Decides which episodes are drawn.")] = 0,
) -> None:
    """Score a model on annotated texts."""
    check_outputs([output, report], [data, train, label_names])
    if episodes:
        if report:
            raise GptreError("Episodes have no page. Leave out --report.")
        if seen_share and not train:
            raise GptreError(
                "--seen-share draws labels from the training corpus. Name it with --train."
            )
        protocols = [
            Protocol(*sizes, queries, episodes, none_share, seen_share, names, seed)
            for sizes in product(way or [5], shot or [1])
        ]
        pipe = pipe_of(load_pipeline(model, gpu_id=gpu_id, factory="gpt_fewshot"), "gpt_fewshot")
        seen = train if seen_share else None
        accuracies = evaluate_episodes(pipe, protocols, data, seen, label_names)
        typer.echo(format_table(episode_table(accuracies)), nl=False)
        _write_scores({"episodes": accuracies}, output)
    elif way or shot or none_share or seen_share or label_names:
        raise GptreError("These options describe few-shot episodes. Add --episodes 2000.")
    else:
        nlp = load_pipeline(model, gpu_id=gpu_id, factory="gpt_doc_re" if document_level else None)
        _evaluate_texts(nlp, model, data, output, report, gold_entities, gold_tokens, train)


def _evaluate_texts(
    nlp: Language,
    model: str,
    data: Path,
    output: Path | None,
    report: Path | None,
    gold_entities: bool | None,
    gold_tokens: bool,
    train: Path | None,
) -> None:
    if gold_entities is None:
        gold_entities = lacks_entities(nlp)
    examples = list(make_corpus(data, gold_tokens, gold_entities)(nlp))
    scores, results = evaluate_pipeline(nlp, examples, train)

    setting = f"with {'gold' if gold_entities else 'predicted'} entities"
    analyses = {result.name: result.analysis for result in results}
    _write_scores(scores | {"gold_entities": gold_entities, "analysis": analyses}, output)
    if report:
        from ..output.report import render_report  # matplotlib is slow to import

        write_text(report, render_report(results, model=model, data=str(data), setting=setting))
    for result in results:  # last, so that a closed pipe loses no file
        typer.echo(f"{result.name}, {setting}\n")
        for rows in score_tables(result.scores, result.analysis):
            typer.echo(format_table(rows))


def _write_scores(scores: dict[str, Any], output: Path | None) -> None:
    if output:
        write_text(output, json.dumps(scores, indent=1) + "\n")
