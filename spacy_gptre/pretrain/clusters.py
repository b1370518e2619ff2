"""Cluster sampled embeddings layer by layer, and look words up in the result."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tables
import torch
from spacy.tokens import Token
from tqdm import trange

from ..errors import GptreError
from ..text import replace_surrogates
from .embeddings import SAMPLES, Embedder
from .hdf5 import Format
from .medoids import find_medoids, nearest
from .processes import choose_device
from .sources import Words

CLUSTERS = Format("clusters", 1, "cluster fit")
_ROWS = 16_384  # read at once


def fit_clusters(
    samples: Path,
    output: Path,
    *,
    k: int | None = None,
    n_points: int = 100_000,
    max_iterations: int = 50,
    standardize: bool = True,
    seed: int = 0,
    gpu_id: int = -1,
) -> list[int]:
    """Cluster `n_points` of the samples, and assign all. Return how many clusters each layer uses.

    `k` is a tenth of the points by default. The output does not need the samples.
    standardize: else a few large features can draw a whole layer into two clusters.
    """
    device = choose_device(gpu_id)
    with SAMPLES.read(samples) as (file, about):
        n_layers, n_samples, _ = file.root.vectors.shape
        is_point = np.random.default_rng(seed).permutation(n_samples) < n_points
        k = k or max(1, int(is_point.sum()) // 10)
        if k > is_point.sum():
            raise GptreError(
                f"{k:,} clusters are more than the {is_point.sum():,} points taken from {samples}. "
                "Choose fewer clusters, or more points."
            )

        def read(layer: int, start: int) -> torch.Tensor:
            rows = file.root.vectors[layer, start : start + _ROWS]
            return torch.from_numpy(rows).to(device).float()

        starts, scalings, medoids, assignments = range(0, n_samples, _ROWS), [], [], []
        for layer in trange(n_layers, unit="layer", disable=None):
            parts = (
                file.root.vectors[layer, at : at + _ROWS][is_point[at : at + _ROWS]]
                for at in starts
            )
            points = torch.from_numpy(np.concatenate(list(parts))).to(device).float()
            deviation, mean = torch.std_mean(points, 0, correction=0)
            scaling = torch.stack([mean, deviation.where(deviation > 0, 1)])
            if not standardize:
                scaling[0], scaling[1] = 0, 1
            _scale(points, scaling)
            centres = points[find_medoids(points, k, max_iterations=max_iterations, seed=seed)]
            own = torch.cat(
                [nearest(_scale(read(layer, at), scaling), centres)[1] for at in starts]
            )
            scalings.append(scaling.cpu().numpy())
            medoids.append(centres.cpu().numpy())
            assignments.append(own.int().cpu().numpy())
        sentences, places = file.root.sentences.read(), file.root.places.read()
    kept = {key: about[key] for key in ("backbone", "fingerprint", "lang")}
    with CLUSTERS.create(output, kept) as file:
        file.create_array("/", "scalings", np.stack(scalings))
        file.create_array("/", "medoids", np.stack(medoids))
        file.create_array("/", "assignments", np.stack(assignments))
        file.create_array("/", "places", places)
        texts = file.create_vlarray("/", "sentences", tables.VLStringAtom())
        for sentence in sentences:
            texts.append(sentence)
    return [len(np.unique(each)) for each in assignments]


def _scale(vectors: torch.Tensor, scaling: torch.Tensor) -> torch.Tensor:
    """In place. `scaling` (2, width) holds what to subtract and what to divide by."""
    return vectors.sub_(scaling[0]).div_(scaling[1])


@dataclass(frozen=True)
class Occurrence:
    before: str
    word: str
    after: str


class Clusters:
    """What `fit_clusters` wrote. Rows are those of the sampled words."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with CLUSTERS.read(path) as (file, self._about):
            self.assignments: np.ndarray = file.root.assignments.read()  # (n_layers + 1, n_rows)
            self._places = file.root.places.read().tolist()
            self._sentences = [each.decode() for each in file.root.sentences.read()]
        self.backbone: str = self._about["backbone"]
        words = [self._sentences[number][start:end] for number, start, end in self._places]
        self._words = list(dict.fromkeys(words))
        self._numbers = {word: number for number, word in enumerate(self._words)}
        self._word_of = np.array([self._numbers[word] for word in words])

    def rows_of(self, word: str) -> np.ndarray:
        """Where the word stands as given; if nowhere, in any letter case."""
        forms = (
            [word]
            if word in self._numbers
            else [each for each in self._words if each.casefold() == word.casefold()]
        )
        if not forms:
            raise GptreError(
                f"{word!r} is not among the {len(self._places):,} tokens in {self.path}. "
                "Choose a commoner word, or sample more tokens."
            )
        return np.flatnonzero(np.isin(self._word_of, [self._numbers[each] for each in forms]))

    def members(self, layer: int, cluster: int) -> np.ndarray:
        return np.flatnonzero(self.assignments[layer] == cluster)

    def commonest(self, rows: np.ndarray, n: int) -> list[tuple[str, int]]:
        counts = Counter(self._word_of[rows].tolist())
        return [(self._words[number], count) for number, count in counts.most_common(n)]

    def occurrence(self, row: int) -> Occurrence:
        number, start, end = self._places[row]
        sentence = self._sentences[number]
        return Occurrence(sentence[:start], sentence[start:end], sentence[end:])

    def clusters_per_word(self) -> list[float]:
        """For each layer, in how many clusters a word stands on average."""
        keys = (self._word_of.astype(np.int64) << 32) + self.assignments
        return [len(np.unique(each)) / len(self._words) for each in keys]

    def assign(
        self, text: str, *, backbone: str | None = None, gpu_id: int = -1
    ) -> list[tuple[Token, list[int]]]:
        """Return each word with its cluster in each layer. `backbone` says where that is now."""
        embedder = Embedder(backbone := backbone or self.backbone, gpu_id)
        if embedder.fingerprint != self._about["fingerprint"]:
            raise GptreError(
                f"'{backbone}' is not the model that {self.path} was made with. "
                "Name that one with --backbone, or sample and fit again."
            )
        doc = Words(self._about["lang"])(replace_surrogates(text))
        found: dict[int, list[int]] = {}
        with CLUSTERS.read(self.path) as (file, _):
            scalings, medoids = (
                torch.from_numpy(each.read()).to(embedder.device)
                for each in (file.root.scalings, file.root.medoids)
            )
        for words, vectors in embedder([doc]):
            # Rounded as the samples were, so that the same text gets the same clusters.
            pairs = zip(
                map(_scale, vectors.half().float(), scalings, strict=True), medoids, strict=True
            )
            clusters = torch.stack([nearest(*pair)[1] for pair in pairs], dim=1).tolist()
            found.update(zip((token for _, token in words), clusters, strict=True))
        return [(doc[token], found[token]) for token in sorted(found)]
