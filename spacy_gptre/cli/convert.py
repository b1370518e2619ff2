from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from ..corpora import FORMATS, Record, read_records, write_records
from ..corpora.labels import check_spelling, rename_labels
from ..files import check_outputs
from ..pipeline.loading import blank_pipeline


def convert(
    inputs: Annotated[list[Path], typer.Argument(help="One corpus, or several to join.")],
    output: Annotated[Path, typer.Argument(help="A .spacy or .jsonl file.")],
    from_format: Annotated[
        str | None,
        typer.Option("--from", help=f"One of {', '.join(FORMATS)}.", show_default="recognised"),
    ] = None,
    to_format: Annotated[
        str | None, typer.Option("--to", help="spacy or jsonl.", show_default="the output's ending")
    ] = None,
    lang: Annotated[str, typer.Option(help="The language, for texts that have no tokens.")] = "en",
    label_names: Annotated[
        Path | None, typer.Option(help="A JSON file from labels to names, such as pid2name.json.")
    ] = None,
) -> None:
    """Convert a corpus for training or for editing."""
    check_outputs([output], inputs)
    counts: Counter[str] = Counter()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            counts.update(texts=1, entities=len(record.entities), relations=len(record.relations))
            counts["unplaced"] += len(record.unplaced)
            yield record

    records: Iterable[Record] = chain.from_iterable(
        read_records(path, from_format and from_format.lower()) for path in inputs
    )
    records = check_spelling(records, " + ".join(map(str, inputs)))
    if label_names:
        records = rename_labels(records, label_names)
    write_records(counted(records), output, blank_pipeline(lang), to_format and to_format.lower())
    summary = ", ".join(f"{counts[name]:,} {name}" for name in ("texts", "entities", "relations"))
    typer.echo(f"Wrote {summary} to {output}.", err=True)
    if counts["unplaced"]:
        typer.echo(
            f"{counts['unplaced']:,} more relations name an id that no mention has. They are kept "
            "as `unplaced`, and every score counts them as missed.",
            err=True,
        )
