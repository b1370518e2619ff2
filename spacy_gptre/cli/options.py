"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from ..pretrain.sources import Source

Model = Annotated[
    str | None,
    typer.Option(
        "--model", "-m", help="A trained pipeline's folder or package.", show_default="the starter"
    ),
]
GpuId = Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")]
DocumentLevel = Annotated[
    bool,
    typer.Option(
        "--document-level", help="Use gpt_doc_re, which relates entities across sentences."
    ),
]
TextInputs = Annotated[
    list[Path], typer.Argument(help="Text files, JSON Lines with a `text`, or folders of them.")
]
Lang = Annotated[str, typer.Option(help="The texts' language, such as de.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63, help="Decides what is drawn.")]


def open_source(paths: list[Path]) -> Source:
    source = Source(paths)
    report_skipped(source.skipped)
    return source


def report_skipped(files: list[Path]) -> None:
    if files:
        typer.echo(f"Skipping {len(files)} files of other kinds, such as {files[0]}.", err=True)
