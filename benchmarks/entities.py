"""Time gpt_relcls on the same sentences with 2 entities and with 10."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_gptre.corpora import read_records
from spacy_gptre.output.table import format_table
from spacy_gptre.sentences import sentence_ranges

from .speed import measure_rate

COUNTS = (2, 10)


def main(corpus: Path, model: list[str] | None = None, n_texts: int = 96) -> None:
    """CORPUS holds sentences. Each --model is a saved pipeline to time beside the starter."""
    starter = spacy.blank("en")
    starter.add_pipe("gpt_relcls")
    docs = (starter.make_doc(record.text) for record in read_records(corpus))
    texts = [doc.text for doc in docs if len(doc) >= 20 and len(sentence_ranges(doc)) == 1]
    rows = [["sentences/s", *(f"{count} entities" for count in COUNTS), "time ratio"]]
    for name, nlp in {
        "starter": starter,
        **{each: spacy.load(each) for each in model or ()},
    }.items():
        loops = (partial(read_with_entities, nlp, count, 1000) for count in COUNTS)
        few, many = (measure_rate(loop, texts[:n_texts]) for loop in loops)
        rows.append([name, f"{few:.1f}", f"{many:.1f}", f"{few / many:.2f}"])
    print(format_table(rows))


def read_with_entities(nlp: Language, count: int, batch_size: int, texts: Sequence[str]) -> None:
    docs = (with_entities(nlp.make_doc(text), count) for text in texts)
    for _ in map(nlp, docs) if batch_size == 1 else nlp.pipe(docs, batch_size=batch_size):
        pass


def with_entities(doc: Doc, count: int) -> Doc:
    """Spread them evenly: which words they are does not change the work."""
    starts = (index * len(doc) // count for index in range(count))
    doc.set_ents([Span(doc, start, start + 1, "THING") for start in starts])
    return doc


if __name__ == "__main__":
    typer.run(main)
