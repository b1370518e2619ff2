"""Time and memory for one very long text, with a fact in its last line."""

import re
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import spacy
import typer

from spacy_gptre.corpora import read_records
from spacy_gptre.output.table import format_table

FACT = "Ottilie Brandvold was born in Trondheim."


def main(corpus: Path, n_characters: int = 1_000_000) -> None:
    """CORPUS supplies the text before the fact, repeated if need be."""
    prose = "\n".join(record.text for record in read_records(corpus))
    rows = [["punctuation", "characters", "seconds", "peak GB", "last fact found"]]
    for punctuated in (True, False):
        filler, fact = (
            text if punctuated else re.sub(r"[.!?]", "", text) for text in (prose, FACT)
        )
        for size in (n_characters // 10, n_characters):
            text = (filler * (size // len(filler) + 1))[: size - len(fact) - 3]
            ending = " ." if punctuated else "  "
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak memory
                figures = fresh.submit(read_once, f"{text}{ending}\n{fact}").result()
            rows.append([str(punctuated), f"{size:,}", *figures])
    print(format_table(rows))


def read_once(text: str) -> list[str]:
    nlp = spacy.blank("en")
    nlp.add_pipe("gpt_joint_re")
    nlp(FACT)
    start = perf_counter()
    relations = nlp(text)._.relations
    seconds = perf_counter() - start
    found = any(
        "Brandvold" in each.head.text
        and (each.label, each.tail.text) == ("place_of_birth", "Trondheim")
        for each in relations
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB
    return [f"{seconds:.1f}", f"{peak:.2f}", str(found)]


if __name__ == "__main__":
    typer.run(main)
