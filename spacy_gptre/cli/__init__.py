"""The `spacy-gptre` command."""

import functools
from collections.abc import Callable
from typing import Any

import typer

from ..errors import GptreError
from . import cluster, pretrain
from .convert import convert
from .evaluate import evaluate
from .extract import extract
from .generate import generate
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


for _command in (extract, labels, convert, evaluate, generate):
    app.command()(_without_traceback(_command))

_pretrain = typer.Typer(help="Train a language model for any language.", no_args_is_help=True)
for _step in (pretrain.vocab, pretrain.encode, pretrain.train, pretrain.export):
    _overrides = dict.fromkeys(
        ("allow_extra_args", "ignore_unknown_options"), _step is pretrain.train
    )
    _pretrain.command(context_settings=_overrides)(_without_traceback(_step))
app.add_typer(_pretrain, name="pretrain")

_cluster = typer.Typer(help="Cluster a backbone's embeddings of tokens.", no_args_is_help=True)
for _action in (cluster.sample, cluster.fit, cluster.assign, cluster.show):
    _cluster.command()(_without_traceback(_action))
app.add_typer(_cluster, name="cluster")
