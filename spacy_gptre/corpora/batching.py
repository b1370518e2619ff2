"""A batcher for `spacy train` whose batches are few-shot episodes."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from spacy.training import Example
from spacy.util import registry

from ..errors import GptreError
from ..relations import get_relations


@registry.batchers("spacy_gptre.episodes.v1")
def make_episode_batcher(
    way: int, shot: int, queries: int, unrelated: int = 0
) -> Callable[[Iterable[Example]], Iterator[list[Example]]]:
    """Draw `way` labels, `shot + queries` texts of each, and `unrelated` texts with no relation.

    A label is drawn by the square root of its frequency. One with fewer texts gives all it has.
    """
    if min(way, shot, queries) < 1 or unrelated < 0:
        raise GptreError(
            "Set `way`, `shot` and `queries` to 1 or more, and `unrelated` to 0 or more."
        )

    def draw_episodes(examples: Iterable[Example]) -> Iterator[list[Example]]:
        examples = list(examples)
        by_label: dict[str, list[Example]] = defaultdict(list)
        without: list[Example] = []
        for example in examples:
            labels = {relation.label for relation in get_relations(example.reference)}
            for group in [by_label[label] for label in sorted(labels)] or [without]:
                group.append(example)
        for _ in range(max(1, len(examples) // (way * (shot + queries) + unrelated))):
            # The first of several exponential clocks to ring is a weighted draw.
            groups = sorted(
                by_label.values(), key=lambda each: random.expovariate(len(each) ** 0.5)
            )
            drawn = [each for group in groups[:way] for each in _some(group, shot + queries)]
            yield list({id(each): each for each in drawn + _some(without, unrelated)}.values())

    return draw_episodes


def _some(examples: list[Example], count: int) -> list[Example]:
    return random.sample(examples, min(count, len(examples)))
