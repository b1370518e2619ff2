import typer

from ..output.table import format_table
from ..pipeline.loading import load_pipeline, relation_pipes
from .options import Model


def labels(model: Model = None) -> None:
    """List the relations that a model knows, each with its meaning and direction."""
    pipes = relation_pipes(load_pipeline(model))
    rows = [(label, pipe.explain(label)) for pipe in pipes for label in sorted(pipe.labels)]
    typer.echo(format_table([("label", "meaning"), *rows]), nl=False)
