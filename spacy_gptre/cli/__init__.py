"""The `spacy-gptre` command."""

import functools
from collections.abc import Callable
from typing import Any

import typer

from ..errors import GptreError
from .convert import convert
from .evaluate import evaluate
from .extract import extract
from .labels import labels

app = typer.Typer(
    help="Relation extraction for spaCy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app(prog_name="spacy-gptre")


def _without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader of our output has gone
        except (GptreError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None

    return run


for _command in (extract, labels, convert, evaluate):
    app.command()(_without_traceback(_command))
