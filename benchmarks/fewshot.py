"""Time gpt_fewshot: adding an example, 5 labels against 100, and each interface."""

import random
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import spacy
import typer

from spacy_gptre import get_relations
from spacy_gptre.corpora.examples import read_references
from spacy_gptre.output.table import format_table

from .baselines import hugging_face_loop
from .entities import read_with_entities
from .speed import measure_rate

_N_ROUNDS = 3


def main(corpus: Path, n_texts: int = 288) -> None:
    """CORPUS holds sentences with relations. Each is timed with four entities."""
    docs = [doc for doc in read_references(corpus, spacy.blank("en")) if len(doc) >= 8]
    relations = [each for doc in docs for each in get_relations(doc)]
    texts = [doc.text for doc in docs[:n_texts]]
    pipelines = {}
    for n_labels in (5, 100):
        nlp = pipelines[n_labels] = spacy.blank("en")
        pipe: Any = nlp.add_pipe("gpt_fewshot")
        for number in range(n_labels):
            pipe.add_examples(f"R{number}", random.Random(number).sample(relations, 5))

    loops = {"baseline": hugging_face_loop(pipe, train=False, tuned=False)}
    for n_labels, nlp in pipelines.items():
        loops[f"nlp.pipe, {n_labels} labels"] = partial(read_with_entities, nlp, 4, 1000)
        loops[f"nlp(), {n_labels} labels"] = partial(read_with_entities, nlp, 4, 1)
    rounds = [[measure_rate(loop, texts) for loop in loops.values()] for _ in range(_N_ROUNDS)]
    rates = list(map(median, zip(*rounds, strict=True)))
    rows = [
        [name, f"{rate:.1f}", f"{rate / rates[0]:.2f}"]
        for name, rate in zip(loops, rates, strict=True)
    ]
    print(format_table([["", "sentences/s", "ratio"], *rows]))

    seconds = []
    for text in texts[:20]:
        start = perf_counter()
        pipe.add_examples("R0", f"<head>Ada</head> <tail>said</tail> {text}")
        nlp("")  # encodes it
        seconds.append(perf_counter() - start)
    print(f"Adding an example to 100 labels, and encoding it: {max(seconds):.3f} s at most")


if __name__ == "__main__":
    typer.run(main)
