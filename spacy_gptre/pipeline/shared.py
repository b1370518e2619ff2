"""Read tokens' vectors from a `tok2vec`, such as a listener to a shared transformer."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d
from torch import Tensor

from ..errors import GptreError
from .windows import Window


def measure_width(tok2vec: Model, vocab: Vocab) -> int:
    docs = [Doc(vocab, words=["a"])]
    try:
        return tok2vec.initialize(X=docs).predict(docs)[0].shape[1]
    except ValueError as error:
        raise GptreError(
            f"The `tok2vec` has no width yet ({error}). Put the component that it listens to "
            "earlier in the pipeline, and call nlp.initialize()."
        ) from None


def _is_unread(doc: Doc, array: Floats2d) -> bool:
    """A listener that got nothing returns zeros. So does a transformer for a text of spaces."""
    return len(doc) > 0 and getattr(doc._, "trf_data", None) is None and not array.any()


class SharedStates:
    """The vectors of some Docs' tokens, as one table that collects their gradients."""

    def __init__(self, tok2vec: Model, docs: Sequence[Doc], *, is_train: bool = False) -> None:
        self._arrays, self._backprop = tok2vec(list(docs), is_train=is_train)
        filled = [array for array in self._arrays if len(array)]
        if not is_train and any(map(_is_unread, docs, self._arrays, strict=True)):
            raise GptreError(
                "The shared encoder has not read this text. Keep its component enabled, and "
                "earlier in the pipeline than the one that listens to it."
            )
        self._table = torch.cat([xp2torch(array) for array in filled] or [torch.zeros(0)])
        self._table.requires_grad_(is_train)
        self._starts = [0, *accumulate(map(len, docs))]
        self._rows = [
            start + np.arange(len(doc)) for start, doc in zip(self._starts, docs, strict=False)
        ]

    @classmethod
    def for_training(cls, tok2vec: Model, examples: Sequence[Example]) -> SharedStates:
        """The encoder has read the predicted Docs. Windows will count the references' tokens."""
        states = cls(tok2vec, [example.predicted for example in examples], is_train=True)
        for index, example in enumerate(examples):
            aligned = example.alignment.y2x
            if aligned.data.size:
                first = np.minimum(
                    aligned.lengths.cumsum() - aligned.lengths, aligned.data.size - 1
                )
                states._rows[index] = states._starts[index] + aligned.data[first]
        return states

    def select(self, windows: Sequence[Window]) -> Tensor:
        """Return states (n_pieces, width). A window's start and end repeat its outer words."""
        rows = [
            self._rows[window.doc_index][[window.tokens[0], *window.tokens, window.tokens[-1]]]
            for window in windows
        ]
        return self._table[torch.from_numpy(np.concatenate(rows)).to(self._table.device)]

    def backprop(self) -> None:
        """Call this for every batch: the last listener's call is what trains the encoder."""
        gradient = self._table.grad
        if gradient is None:
            gradient = torch.zeros_like(self._table)
        parts = gradient.split([len(array) for array in self._arrays])
        self._backprop(
            [
                torch2xp(part) if len(part) else array
                for part, array in zip(parts, self._arrays, strict=True)
            ]
        )
