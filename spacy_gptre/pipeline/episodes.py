"""Score a few-shot component on episodes. Each relation is encoded once for all of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from spacy.tokens import Doc
from spacy.util import logger

from ..errors import GptreError
from ..lessons import Lesson
from ..nn.fewshot_head import Examples, Support
from ..relations import get_relations
from ..scoring.episodes import NONE, Pool, Protocol, Task, score_episodes
from .embedding import Embedder, Placed

_SEEN_TEXTS = 100  # for each label of a training corpus, which only supplies examples


class Episodes:
    def __init__(
        self,
        embedder: Embedder,
        threshold: float,
        docs: Iterable[Doc],
        seen_docs: Iterable[Doc] = (),
        names: Mapping[str, tuple[str, str]] | None = None,
    ) -> None:
        """names: for any of the labels, a better name and a description."""
        self._embedder, self._threshold = embedder, threshold
        placed: list[Placed] = []
        self._pool = self._collect(docs, placed, None)
        self._seen = self._collect(seen_docs, placed, _SEEN_TEXTS)
        self._vectors = embedder.embed_pairs(placed)
        labels = [*self._pool, *self._seen]
        texts = [Lesson(*(names or {}).get(label, (label, ""))).text for label in labels]
        self._texts = dict(zip(labels, embedder.embed_texts(texts), strict=True))

    def score(self, protocol: Protocol) -> dict[str, Any]:
        if not protocol.shot and not (protocol.names and all(map(torch.any, self._texts.values()))):
            raise GptreError(
                "With no examples, each label needs a telling name, and a head that reads names. "
                "Pass --label-names, or raise --shot."
            )
        return self._score(protocol, self._pool)

    def one_shot_accuracy(self) -> float:
        """Suits any corpus: up to five labels, of those that have an example and a query."""
        pool = {label: texts for label, texts in self._pool.items() if len(texts) > 1}
        protocol = Protocol(min(5, len(pool)), shot=1, queries=1, episodes=500, names=False)
        return self._score(protocol, pool)["accuracy"] if len(pool) > 1 else 0.0

    def _score(self, protocol: Protocol, pool: Pool) -> dict[str, Any]:
        with torch.inference_mode():
            return score_episodes(protocol, pool, self._seen, partial(self._answer, protocol))

    def _answer(self, protocol: Protocol, task: Task) -> list[int]:
        labels = torch.arange(protocol.way, device=self._vectors.device)
        examples = Examples(self._vectors[task.examples], labels.repeat_interleave(protocol.shot))
        texts = torch.stack([self._texts[label] for label in task.labels]) * protocol.names
        logits = self._embedder.head.match(self._vectors[task.queries], Support(examples, texts))
        answers = logits[:, 1:].argmax(1)
        if protocol.none_share:
            answers[logits.softmax(1)[:, 1:].amax(1) < self._threshold] = NONE
        return answers.tolist()

    def _collect(self, docs: Iterable[Doc], placed: list[Placed], limit: int | None) -> Pool:
        """Add the Docs' relations to `placed`, and return their rows."""
        rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        n_left_out = 0
        for relation in (each for doc in docs for each in get_relations(doc)):
            if len(rows.get(relation.label, ())) == limit:
                continue
            if found := self._embedder.place_relation(relation):
                example, place = found
                rows[relation.label][example.text].append(len(placed))
                placed.append(place)
            else:
                n_left_out += 1
        if n_left_out:
            logger.warning(
                "%d relations are in no episode: their ends are one span, or share no window.",
                n_left_out,
            )
        return {label: list(texts.values()) for label, texts in rows.items()}
