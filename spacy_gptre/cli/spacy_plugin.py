"""Importing this adds our commands to spaCy's, as `spacy gptre`."""

from spacy.cli import app as spacy_app

from . import app

spacy_app.add_typer(app, name="gptre")
