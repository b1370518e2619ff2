"""Sample what each layer of a backbone makes of words (Eberts, 2019, section 2.4.1)."""

import random
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from pathlib import Path

import numpy as np
import tables
import torch
from spacy.tokens import Doc
from torch import Tensor
from tqdm import tqdm

from ..errors import GptreError
from ..nn.backbone import fingerprint, load_backbone
from ..nn.batch import pieces_per_batch
from ..nn.packing import RangeSums
from ..pipeline.windows import cut_windows, group_by_size, pack_windows
from ..pipeline.wordpieces import Wordpieces
from ..sentences import sentence_ranges
from .hdf5 import Format
from .processes import choose_device
from .sources import Source, Words, sample_passages
from .vocabulary import Vocabulary

SAMPLES = Format("samples", 1, "cluster sample")
_SENTENCES_AT_ONCE = 256


class Embedder:
    """A word's vector is the mean of its pieces. Layer 0 is the embedded input."""

    def __init__(self, backbone: str, gpu_id: int = -1) -> None:
        self.device = choose_device(gpu_id)
        loaded = load_backbone(backbone, markers=False)
        self.fingerprint = fingerprint(loaded.transformer)
        self._transformer = loaded.transformer.to(self.device).eval()
        self._wordpieces = Wordpieces.from_backbone(loaded)
        self.config = loaded.transformer.config
        if self.config.causal:  # its first state is far longer than all others
            self._wordpieces.start, self._wordpieces.end = Vocabulary(loaded.folder).start, []

    def __call__(self, docs: Sequence[Doc]) -> Iterator[tuple[list[tuple[int, int]], Tensor]]:
        """Yield some words, by their Doc and index, and their vectors (n_layers + 1, n, width)."""
        size = self.config.n_positions
        windows = (
            window
            for index, doc in enumerate(docs)
            for window in cut_windows(
                doc, sentence_ranges(doc), self._wordpieces, doc_index=index, size=size, overlap=0
            )
        )
        for group in group_by_size(
            windows, lambda each: len(each.ids), pieces_per_batch(self.device)
        ):
            batch = pack_windows(group, self.device)
            with torch.inference_mode():
                layers = self._transformer.states_by_layer(batch.ids, batch.pieces)
                vectors = [RangeSums(each).mean(*batch.word_pieces.T) for each in layers]
            words = [(window.doc_index, token) for window in group for token in window.tokens]
            yield words, torch.stack(vectors)


def sample_embeddings(
    source: Source,
    backbone: str,
    output: Path,
    *,
    lang: str,
    n_tokens: int = 100_000,
    per_sentence: int = 100,
    seed: int = 0,
    gpu_id: int = -1,
) -> int:
    """Store up to `n_tokens` words from random sentences. Return how many there were."""
    words, embedder = Words(lang), Embedder(backbone, gpu_id)
    # Enough text for sentences of 400 characters, and for words of 20.
    passages = sample_passages(source, n_tokens * 400 // min(per_sentence, 20), seed)
    about = {"backbone": backbone, "fingerprint": embedder.fingerprint, "lang": lang}
    if Path(backbone).is_dir():
        about["backbone"] = str(Path(backbone).resolve())
    config, chosen = embedder.config, _choose(passages, words, n_tokens, per_sentence, seed)
    with (
        SAMPLES.create(output, about) as file,
        tqdm(total=n_tokens, unit=" tokens", disable=None) as bar,
    ):
        sentences = file.create_vlarray("/", "sentences", tables.VLStringAtom())
        places = file.create_earray("/", "places", tables.Int32Atom(), (0, 3))
        stored = file.create_earray(
            "/",
            "vectors",
            tables.Float16Atom(),
            (config.n_layers + 1, 0, config.width),
            chunkshape=(1, 64, config.width),
        )
        for some in batched(chosen, _SENTENCES_AT_ONCE, strict=False):
            docs, wanted = zip(*some, strict=True)
            for read, vectors in embedder(docs):
                rows = [row for row, (doc, token) in enumerate(read) if token in wanted[doc]]
                tokens = [(doc, docs[doc][token]) for doc, token in map(read.__getitem__, rows)]
                table = [
                    (len(sentences) + doc, each.idx, each.idx + len(each)) for doc, each in tokens
                ]
                places.append(np.array(table).reshape(-1, 3))
                stored.append(vectors[:, rows].half().cpu().numpy())
                bar.update(len(rows))
            for doc in docs:
                sentences.append(doc.text.encode())
        if not (count := len(places)):
            raise GptreError(f"'{backbone}' has pieces for no word of {source.name}.")
    return count


def _choose(
    passages: list[str], words: Words, n_tokens: int, per_sentence: int, seed: int
) -> Iterator[tuple[Doc, set[int]]]:
    """Yield sentences, each with the indices of its tokens to keep."""
    rng = random.Random(seed)
    for doc in map(words, chain.from_iterable(map(words.sentences, passages))):
        chosen = rng.sample(range(len(doc)), min(len(doc), per_sentence, n_tokens))
        yield doc, set(chosen)
        if not (n_tokens := n_tokens - len(chosen)):
            return
