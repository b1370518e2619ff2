"""What gpt_doc_re costs: the structure bias, a long text, and memory in training."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import spacy
import torch
import typer
from spacy.tokens import Doc, Span

from spacy_gptre.corpora import read_records, write_records
from spacy_gptre.corpora.examples import read_references
from spacy_gptre.nn.structure import PAIR_TYPES, TRANSFORMATIONS, Structure, StructureBias
from spacy_gptre.output.table import format_table
from spacy_gptre.relations import SPANS_KEY

CONFIG = Path(__file__).parents[1] / "configs" / "documents.cfg"
app = typer.Typer(add_completion=False)


@app.command()
def bias(corpus: Path, n_texts: int = 12, rounds: int = 3) -> None:
    """Time the transformer with each transformation, as a ratio to the plain one."""
    nlp = spacy.blank("en")
    pipe: Any = nlp.add_pipe("gpt_doc_re", config={"spans_key": SPANS_KEY})
    docs = islice(read_references(corpus, nlp), n_texts)
    batches = pipe._pack([pipe._lay_out(doc, pipe.entities(doc)) for doc in docs])
    parts = [part for _, documents in batches for part in documents.parts]
    network = pipe.bundle.network
    encoder, reader = network.encoder, network.head.reader

    def plain() -> None:
        for part in parts:
            encoder(part.batch.ids, part.batch.pieces)

    def biased(structure: torch.nn.Module) -> None:
        reader.structure = structure
        for part in parts:
            reader.encode(encoder, part, Structure(part))

    loops: dict[str, Callable[[], None]] = {
        name: partial(biased, StructureBias(encoder.config, PAIR_TYPES, TRANSFORMATIONS[name]))
        for name in ("biaffine", "decomposed")
    }
    with network.predicting("auto"):
        plain()
        times = [[_seconds(loop) for loop in (plain, *loops.values())] for _ in range(rounds)]
    ratios = [median(each[column] / each[0] for each in times) for column in (1, 2)]
    print(format_table([list(loops), [f"{ratio:.2f}" for ratio in ratios]]))


@app.command()
def long_text(corpus: Path, n_words: int = 20_000, n_entities: int = 300) -> None:
    """Join documents into one text, and share all of their mentions among so many entities."""
    nlp = spacy.blank("en")
    nlp.add_pipe("gpt_doc_re", config={"spans_key": SPANS_KEY})
    words: list[str] = []
    mentions = []
    numbers: dict[tuple[int, str], int] = {}
    for row, each in enumerate(read_references(corpus, nlp)):
        for span in each.spans[SPANS_KEY]:
            number = numbers.setdefault((row, span.id_), len(numbers)) % n_entities
            mentions.append((len(words) + span.start, len(words) + span.end, str(number)))
        words += [token.text for token in each]
        if len(words) >= n_words:
            break
    doc = Doc(nlp.vocab, words)
    doc.spans[SPANS_KEY] = [Span(doc, start, end, kb_id=name) for start, end, name in mentions]
    nlp("")  # loads the weights
    seconds = _seconds(lambda: nlp(doc))
    peak = _gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    counts = {"words": len(doc), "mentions": len(mentions)}
    print(counts, f"{seconds:.1f} s, {peak:.2f} GB")


@app.command()
def memory(corpus: Path, n_steps: int = 20) -> None:
    """Peak memory of `spacy train` on the corpus's first 300 documents, and on ten of each."""
    records = list(islice(read_records(corpus), 300))
    with tempfile.TemporaryDirectory() as folder:
        train, dev = Path(folder, "train.spacy"), Path(folder, "dev.spacy")
        write_records(records[:2], dev, spacy.blank("en"))
        for size in (300, 3000):
            write_records(islice(cycle(records), size), train, spacy.blank("en"))
            options = ["--paths.train", train, "--paths.dev", dev, "--training.max_steps", n_steps]
            command = [sys.executable, "-m", "spacy", "train", CONFIG, *options]
            process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit("The training failed.")
            print(f"{size:,} documents: {_gigabytes(usage):.2f} GB")


def _seconds(function: Callable[[], object]) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


def _gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * 1024 / 1e9  # Linux counts KiB


if __name__ == "__main__":
    app()
