"""Encode corpora into stores, with a pool of processes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import GptreError
from ..files import file_suffix
from ..sentences import sentence_ranges
from .sources import Document, Source, Words, cut
from .store import Counts, Encoded, write_store
from .vocabulary import Vocabulary

_TASK = 500_000  # characters
_BLOCK = 50_000
_BYTES_PER_PROCESS = 2_000_000  # for less, a process takes longer to start than to work


def encode_corpora(
    sources: Sequence[Source],
    vocabulary: Vocabulary,
    output: Path,
    *,
    lang: str,
    n_process: int | None = None,
) -> dict[str, Counts]:
    """Write a store for each source into the folder `output`, named as the source is."""
    by_name: dict[str, Source] = {}
    for source in sources:
        if (other := by_name.setdefault(name := _name(source), source)) is not source:
            raise GptreError(
                f"{other.name} and {source.name} would both become {output / name}.h5. Rename one."
            )
    encoder = _Encoder(vocabulary, lang)
    counts = {}
    for name, source in by_name.items():
        n_bytes = sum(path.stat().st_size for path in source.files)
        n_workers = n_process or min(os.process_cpu_count() or 1, n_bytes // _BYTES_PER_PROCESS)
        tasks = _tasks(tqdm(source, name, unit=" documents", disable=None))
        path = output / f"{name}.h5"
        if n_workers <= 1:
            counts[name] = write_store(map(encoder, tasks), path, vocabulary)
            continue
        with ProcessPoolExecutor(n_workers) as pool:
            work = partial(_encode_in_worker, vocabulary.folder, lang)
            parts = pool.map(work, tasks, buffersize=2 * n_workers)
            counts[name] = write_store(parts, path, vocabulary)
    return counts


def _name(source: Source) -> str:
    path = source.paths[0].absolute()
    if path.is_dir():
        return path.resolve().name
    return path.name[: path.name.lower().rfind(file_suffix(path))]


def _tasks(documents: Iterable[Document]) -> Iterator[list[Document]]:
    task, size = [], 0
    for document in documents:
        task.append(document)
        size += len(document.text)
        if size >= _TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


class _Encoder:
    def __init__(self, vocabulary: Vocabulary, lang: str) -> None:
        self._vocabulary = vocabulary
        self._words = Words(lang)

    def __call__(self, documents: list[Document]) -> Encoded:
        vocabulary, arrays, counts = self._vocabulary, [], Counts()
        for document in documents:
            ids = vocabulary.encode(document.text)
            arrays.append(np.array(ids + vocabulary.end, np.uint32))
            counts += Counts(documents=1, pieces=len(ids))
            for doc in map(self._words, map(str.strip, cut([document.text], _BLOCK))):
                n_tokens = len(doc) - int(doc.to_array("IS_SPACE").sum())
                counts += Counts(sentences=len(sentence_ranges(doc)), tokens=n_tokens)
        names = [document.name for document in documents]
        return Encoded(names, list(map(len, arrays)), np.concatenate(arrays), counts)


@cache
def _workers_encoder(vocabulary: Path, lang: str) -> _Encoder:
    return _Encoder(Vocabulary(vocabulary), lang)


def _encode_in_worker(vocabulary: Path, lang: str, documents: list[Document]) -> Encoded:
    return _workers_encoder(vocabulary, lang)(documents)
