"""Use a few-shot component as users do: teach it a few examples, then give it whole sentences."""

import random
from collections import Counter

from spacy.training import Example

from spacy_gptre import get_relations
from spacy_gptre.pipeline.fewshot import FewShotClassifier

N_EXAMPLES = 5


def forget_labels(pipe: FewShotClassifier) -> None:
    for label in pipe.labels:
        pipe.remove_label(label)


def teach_a_few(pipe: FewShotClassifier, examples: list[Example], seed: int) -> list[Example]:
    """Teach each label from five random texts, and return the texts that were not used."""
    counts: Counter[str] = Counter()
    rest = []
    for example in random.Random(seed).sample(examples, len(examples)):
        wanted = [
            each for each in get_relations(example.reference) if counts[each.label] < N_EXAMPLES
        ]
        if wanted:
            counts[wanted[0].label] += 1
            pipe.add_examples(wanted[0].label, wanted[:1])
        else:
            rest.append(example)
    return rest
