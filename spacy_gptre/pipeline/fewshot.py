"""The component behind `gpt_fewshot`: how its encoder is trained and scored."""

import random
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Optimizer

from ..annotation import Annotation
from ..lessons import Lesson
from ..markup import MarkedText
from ..nn.batch import Batch
from ..nn.fewshot_head import Episode
from ..relations import Relation
from ..scoring.scorers import EPISODE_SCORE
from .episodes import Episodes
from .shared import SharedStates
from .targets import DocTargets, pack_gold
from .teaching import TaughtPipe
from .windows import pack_windows


class FewShotClassifier(TaughtPipe):
    _n_examples = 10

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
        examples_file: Path | None = None,
        n_examples: int = _n_examples,
    ) -> None:
        """Keep all labels, and add those of `examples_file` and of the training examples.

        n_examples: how many training sentences a label without examples gets.
        """
        self._n_examples = n_examples
        if examples_file:
            self.add_examples_from(examples_file)
        super().initialize(get_examples, nlp=nlp, labels=labels)

    def finish_update(self, sgd: Optimizer) -> None:
        super().finish_update(sgd)
        self._forget_vectors()

    def episodes(
        self,
        docs: Iterable[Doc],
        seen_docs: Iterable[Doc] = (),
        names: Mapping[str, tuple[str, str]] | None = None,
    ) -> Episodes:
        """Prepare episodes from the Docs' relations. The component's own labels play no part."""
        self._check_trained()
        is_number = isinstance(self.threshold, int | float)
        threshold: Any = self.threshold if is_number else self.bundle.threshold
        return Episodes(self.embedder, threshold, docs, seen_docs, names)

    def score(self, examples: Iterable[Example], **settings: Any) -> dict[str, Any]:
        """Add the accuracy in one-shot episodes, which also covers labels that were not taught."""
        examples = list(examples)
        scores = super().score(examples, **settings)
        if scores:
            episodes = self.episodes(example.reference for example in examples)
            scores[EPISODE_SCORE] = episodes.one_shot_accuracy()
        return scores

    def _start_with(self, annotations: list[Annotation], labels: Sequence[str]) -> None:
        for label in labels:
            self.add_label(label)
        self._cover(annotations)

    def _cover(self, annotations: list[Annotation]) -> None:
        """Give each label that has no examples its first ones from the training data."""
        lessons = self.bundle.lessons
        relations: dict[str, list[Relation]] = defaultdict(list)
        for relation in (each for annotation in annotations for each in annotation.relations):
            if relation.label not in lessons or not lessons[relation.label].examples:
                relations[relation.label].append(relation)
        for label, candidates in sorted(relations.items()):
            examples: list[MarkedText] = []
            for relation in random.Random(0).sample(candidates, len(candidates)):
                if len(examples) >= self._n_examples:
                    break
                if found := self.embedder.place_relation(relation):
                    examples.append(found[0])
            self._teach([lessons.get(label, Lesson(label)).with_examples(examples)])

    def pack_episode(
        self, docs: list[Doc], targets: list[DocTargets]
    ) -> tuple[Batch, Episode] | None:
        """All of it is one batch, because its relations are each other's examples."""
        bundle, device = self.bundle, self.bundle.network.device
        windows = self._training_windows(docs, targets)
        if not windows:
            return None
        gold = pack_gold(windows, targets, bundle.scheme, device)
        lessons = list(bundle.lessons.values())
        texts, text_labels = self.embedder.pack_texts(
            (index, _as_users_give_it(lessons[index]))
            for index in gold.relations[:, 2].unique().tolist()
        )
        episode = Episode(**vars(gold), texts=texts, text_labels=text_labels)
        return pack_windows(windows, device), episode

    def _learn(
        self, docs: list[Doc], annotations: list[Annotation], shared: SharedStates | None
    ) -> float:
        packed = self.pack_episode(docs, list(map(DocTargets, annotations)))
        if packed is None:
            return 0.0
        loss, _ = self.model.begin_update((*packed, self.precision))
        self.bundle.trained = True
        return loss


def _as_users_give_it(lesson: Lesson) -> str:
    """A label's text: whole, only its name, or a name that means nothing."""
    draw = random.random()
    if draw < 0.05 and lesson.text:
        return "".join(random.choices(string.ascii_lowercase, k=random.randint(2, 5)))
    return (lesson.name if draw < 0.55 else "") or lesson.text
