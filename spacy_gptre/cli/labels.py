import typer

from ..output.table import format_table
from ..pipeline.loading import load_pipeline, pipe_of, relation_pipes
from .options import DocumentLevel, Model


def labels(model: Model = None, document_level: DocumentLevel = False) -> None:
    """List the relations that a model knows, each with its meaning and direction."""
    nlp = load_pipeline(model, factory="gpt_doc_re" if document_level else None)
    pipes = [pipe_of(nlp, "gpt_doc_re")] if document_level else relation_pipes(nlp)
    rows = [(label, pipe.explain(label)) for pipe in pipes for label in sorted(pipe.labels)]
    typer.echo(format_table([("label", "meaning"), *rows]), nl=False)
