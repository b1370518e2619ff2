"""Set a pretrained model against a bigram model, on its validation documents."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import typer

from spacy_gptre.files import write_text
from spacy_gptre.pretrain.language_model import LanguageModel
from spacy_gptre.pretrain.run import Run
from spacy_gptre.pretrain.settings import Settings
from spacy_gptre.pretrain.store import Store
from spacy_gptre.pretrain.windows import Corpus

_MOST_PIECES = 100_000_000  # that the bigram model counts, in about 3 GB


class Bigrams:
    """Interpolated Kneser-Ney, with the discount estimated from the counts of rare pairs."""

    def __init__(self, texts: Sequence[np.ndarray], size: int) -> None:
        self._size = size
        self._pairs, self._counts = np.unique(self._number(texts), return_counts=True)
        once, twice = (int((self._counts == count).sum()) for count in (1, 2))
        self._discount = max(once, 1) / (max(once, 1) + 2 * twice)
        firsts, seconds = np.divmod(self._pairs, size)
        self._totals = np.bincount(firsts, self._counts, size)
        self._n_followers = np.bincount(firsts, minlength=size)
        self._fallback = (np.bincount(seconds, minlength=size) + 1) / (len(seconds) + size)

    def probabilities(self, texts: Sequence[np.ndarray]) -> np.ndarray:
        """Of every piece but each text's first."""
        pairs = self._number(texts)
        firsts, seconds = np.divmod(pairs, self._size)
        rows = self._pairs.searchsorted(pairs).clip(max=len(self._pairs) - 1)
        own = np.where(self._pairs[rows] == pairs, self._counts[rows] - self._discount, 0)
        fallback, totals = self._fallback[seconds], self._totals[firsts]
        shared = self._discount * self._n_followers[firsts] * fallback
        return np.where(totals > 0, (own + shared) / totals.clip(min=1), fallback)

    def _number(self, texts: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([ids[:-1] * self._size + ids[1:] for ids in texts])


def main(folder: Path, output: Path, max_windows: int = 4096) -> None:
    """FOLDER is the output of `pretrain train`. Both models predict the same pieces."""
    model, run = LanguageModel.load(folder).eval(), Run(folder)
    settings = Settings.read(run.folder / "config.cfg")
    stores = [Store(path, model.vocabulary) for path in settings.paths.find_stores()]
    corpus = Corpus(stores, run.validation(), settings.data, settings.training.seed)
    documents = np.random.default_rng(0).permutation(corpus.training)
    documents = documents[documents[:, -1].cumsum() <= _MOST_PIECES]
    bigrams = Bigrams(_texts(corpus, documents), model.vocabulary.size)
    if not len(windows := corpus.validation(max_windows)):
        sys.exit(f"Error: {folder} held no documents out. Set data.validation_share above 0.")
    probabilities = bigrams.probabilities(_texts(corpus, windows))
    with torch.no_grad():
        loss = sum(model(part.ids, part.lengths).item() for part in corpus.read(windows, 16))
    scores = {
        "pieces": len(probabilities),
        "perplexity": math.exp(loss / len(probabilities)),
        "bigram_perplexity": math.exp(-np.log(probabilities).mean()),
    }
    write_text(output, json.dumps(scores, indent=1) + "\n")
    print(
        "Perplexity {perplexity:.1f}, against {bigram_perplexity:.1f} for bigrams".format(**scores)
    )


def _texts(corpus: Corpus, table: np.ndarray) -> list[np.ndarray]:
    return [each.ids.numpy() for each in corpus.read(table, 1)]


if __name__ == "__main__":
    typer.run(main)
