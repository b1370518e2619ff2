import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from tqdm import tqdm

from ..corpora import Record
from ..corpora.texts import find_files, read_texts
from ..errors import GptreError
from ..files import check_outputs, side_file
from ..output import WRITERS
from ..pipeline.extraction import extract_records
from ..pipeline.loading import load_pipeline, pipe_of
from .options import DocumentLevel, GpuId, Model, report_skipped


def extract(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(help="Text files, corpora, folders, or - for standard input."),
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text to read. May be repeated.")] = None,
    model: Model = None,
    examples: Annotated[
        Path | None,
        typer.Option(
            help="Find only the relations that this CSV, YAML or JSON Lines file teaches."
        ),
    ] = None,
    document_level: DocumentLevel = False,
    format: Annotated[
        str | None,
        typer.Option(help="table or jsonl.", show_default="table; jsonl for a .jsonl output"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to this file.")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option(help="Keep only these, separated by commas.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The lowest score to keep.", show_default="the model's"),
    ] = None,
    lang: Annotated[
        str | None, typer.Option(help="The texts' language.", show_default="the model's")
    ] = None,
    batch_size: Annotated[int, typer.Option(min=1, help="The most texts to read ahead.")] = 256,
    n_process: Annotated[int, typer.Option(min=1, help="The number of worker processes.")] = 1,
    gpu_id: GpuId = -1,
) -> None:
    """Find the relations in texts."""
    if not inputs and not text:
        raise GptreError(
            'Nothing to read. Name files or folders, - for standard input, or --text "...".'
        )
    format = (
        format or ("jsonl" if output and output.suffix.lower() == ".jsonl" else "table")
    ).lower()
    if format not in WRITERS:
        raise GptreError(
            f"There is no output format {format!r}. Choose from: {', '.join(WRITERS)}."
        )
    if gpu_id >= 0 and n_process > 1:
        raise GptreError("A GPU is used by one process. Leave out --n-process.")
    if examples and document_level:
        raise GptreError("Examples teach relations within a sentence. Leave out --document-level.")
    files, skipped = find_files(inputs or ())
    check_outputs([output], [*files, examples])
    report_skipped(skipped)
    typed = (Record(id=f"text-{number}", text=each) for number, each in enumerate(text or (), 1))
    factory = "gpt_fewshot" if examples else "gpt_doc_re" if document_level else None
    nlp = load_pipeline(model, lang=lang, gpu_id=gpu_id, factory=factory)
    only: Any = factory and pipe_of(nlp, factory)
    results = extract_records(
        nlp,
        chain(typed, read_texts(files)),
        only=only,
        taught=only.add_examples_from(examples) if examples else (),
        labels=[name for each in labels or () for name in map(str.strip, each.split(",")) if name],
        threshold=threshold,
        batch_size=batch_size,
        n_process=n_process,
    )
    # On a terminal that also shows the results, the bar would break their lines.
    hidden = True if output is None and sys.stdout.isatty() else None
    progress = tqdm(results, unit=" texts", disable=hidden)
    if output is None:
        WRITERS[format](progress, sys.stdout)
    else:
        with side_file(output) as side, side.open("w", encoding="utf-8", newline="\n") as file:
            WRITERS[format](progress, file)
