"""Write a model trained on DocRED as the package ships it."""

from dataclasses import replace
from pathlib import Path

import typer

from spacy_gptre.files import write_files
from spacy_gptre.pipeline.loading import load_pipeline, pipe_of

from .labels import read_labels


def main(model: str, data: Path, output: Path) -> None:
    bundle = pipe_of(load_pipeline(model), "gpt_doc_re").bundle
    bundle.meanings = dict(read_labels(data).values())
    # The corpus lists these in both directions.
    symmetric = tuple(sorted({"sibling", "sister_city", "spouse"} & set(bundle.scheme.labels)))
    bundle.network.set_scheme(replace(bundle.scheme, symmetric=symmetric))
    write_files(bundle.to_files(adapter_only=True), output)
    print(f"Wrote {output}, with the threshold {bundle.threshold}.")


if __name__ == "__main__":
    typer.run(main)
