"""Options that several commands share."""

from typing import Annotated

import typer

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
