"""Seeded N-way K-shot episodes, as FewRel defines them."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist, fmean, stdev
from typing import Any

from ..errors import GptreError

NONE = -1  # the answer for a query that has none of the episode's labels
# For each label, its instances grouped by text. No text is both an example and a query of a label.
Pool = Mapping[str, Sequence[Sequence[int]]]


@dataclass(frozen=True)
class Protocol:
    way: int
    shot: int
    queries: int  # for each new label
    episodes: int
    none_share: float = 0.0  # of the queries
    seen_share: float = 0.0  # of the labels; they get examples and no queries
    names: bool = True  # whether names and descriptions count
    seed: int = 0


@dataclass(frozen=True)
class Task:
    labels: list[str]
    examples: list[int]  # `shot` for each label in turn
    queries: list[int]


def score_episodes(
    protocol: Protocol, pool: Pool, seen: Pool, answer: Callable[[Task], list[int]]
) -> dict[str, Any]:
    """Return the protocol, the accuracy, and its 95% interval over episodes."""
    accuracies = [
        fmean(given == right for given, right in zip(answer(task), answers, strict=True))
        for task, answers in _draw(protocol, pool, seen)
    ]
    mean = fmean(accuracies)
    margin = NormalDist().inv_cdf(0.975) * stdev(accuracies) / len(accuracies) ** 0.5
    interval = {"low": max(0, mean - margin), "high": min(1, mean + margin)}
    return asdict(protocol) | {"accuracy": mean} | interval


def _draw(protocol: Protocol, pool: Pool, seen: Pool) -> Iterator[tuple[Task, list[int]]]:
    rng = random.Random(protocol.seed)
    shot, share = protocol.shot, protocol.none_share
    n_seen = min(round(protocol.way * protocol.seen_share), protocol.way - 1)
    n_new = protocol.way - n_seen
    n_none = round(n_new * protocol.queries * share / (1 - share))
    _check(pool, n_new + bool(n_none), shot + protocol.queries, "The corpus")
    seen = {label: texts for label, texts in seen.items() if label not in pool}
    seen = {label: texts for label, texts in seen.items() if len(texts) >= shot}
    _check(seen, n_seen, shot, "Beside the new ones, the training corpus")

    def instances(texts: Sequence[Sequence[int]], count: int) -> list[int]:
        return [rng.choice(group) for group in rng.sample(texts, count)]

    for _ in range(protocol.episodes):
        labels = rng.sample(sorted(pool), n_new)
        others = sorted(set(pool).difference(labels))
        examples, queries, answers = [], [], []
        for index, label in enumerate(labels):
            drawn = instances(pool[label], shot + protocol.queries)
            examples += drawn[:shot]
            queries += drawn[shot:]
            answers += protocol.queries * [index]
        for label in rng.sample(sorted(seen), n_seen):
            labels.append(label)
            examples += instances(seen[label], shot)
        for _ in range(n_none):
            queries += instances(pool[rng.choice(others)], 1)
        yield Task(labels, examples, queries), answers + n_none * [NONE]


def _check(pool: Pool, n_labels: int, n_texts: int, name: str) -> None:
    if len(pool) < n_labels:
        raise GptreError(
            f"{name} has {len(pool)} labels, and these episodes need {n_labels}. Lower --way."
        )
    for label, texts in pool.items():
        if len(texts) < n_texts:
            raise GptreError(
                f"The label {label!r} occurs in {len(texts)} sentences, and an episode needs "
                f"{n_texts}. Lower --shot or --queries, or take that label out of the corpus."
            )
