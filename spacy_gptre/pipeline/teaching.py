"""How labels are taught by example, listed and removed."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..corpora.lessons import read_lessons
from ..errors import GptreError
from ..lessons import Lesson, scheme_of
from ..markup import MarkedText, refusal
from ..relations import Relation
from .bundle import Bundle
from .classifier import RelationClassifier
from .constraints import check_names
from .embedding import Embedder

Types = str | Iterable[str] | None


class TaughtPipe(RelationClassifier):
    """Its lessons are stored as text. They are encoded when a prediction first needs them."""

    type_settings = ("head_types", "tail_types")
    _embedder: Embedder | None = None
    _has_support = False

    def add_examples(
        self,
        label: str,
        examples: Iterable[str | Relation] | str | Relation = (),
        *,
        description: str | None = None,
        head_types: Types = None,
        tail_types: Types = None,
        symmetric: bool | None = None,
        negative: bool = False,
    ) -> None:
        """Teach a label, or more about it. An option that is left out stays as it was.

        examples: texts with <head>...</head> and <tail>...</tail>, or `Relation`s.
        head_types, tail_types: the entity types that it may join. None or empty allows all.
        negative: the examples show what the label is not.
        """
        options = {
            "description": description,
            "head_types": _as_tuple(head_types),
            "tail_types": _as_tuple(tail_types),
            "symmetric": symmetric,
        }
        lesson = replace(
            self.bundle.lessons.get(label) or Lesson(label),
            **{key: value for key, value in options.items() if value is not None},  # type: ignore[arg-type]
        )
        if isinstance(examples, str | Relation):
            examples = [examples]
        marked = list(map(_mark, examples))
        for example in marked:
            self.embedder.require(example)
        self._teach([lesson.with_examples(marked, negative=negative)])

    def add_examples_from(self, path: str | Path) -> list[str]:
        """Teach all of a CSV, YAML or JSON Lines file, or nothing of it. Return its labels."""
        lessons = read_lessons(Path(path), self._nlp, self.bundle.lessons, self.embedder.require)
        self._teach(lessons)
        return [lesson.label for lesson in lessons]

    def add_label(self, label: str) -> int:
        """Return 1 if the label is new, else 0. Its name is then all that is known of it."""
        is_new = label not in self.labels
        self.add_examples(label)
        return int(is_new)

    def remove_label(self, label: str) -> None:
        del self.bundle.lessons[self._lesson(label).label]
        self._teach([])

    def list_examples(self, label: str, *, negative: bool = False) -> list[str]:
        lesson = self._lesson(label)
        return list(map(str, lesson.counter_examples if negative else lesson.examples))

    def explain(self, label: str) -> str:
        return self._lesson(label).description or super().explain(label)

    @property
    def embedder(self) -> Embedder:
        network = self.bundle.network
        self._embedder = self._embedder or Embedder(self._nlp, network, self._cut, self.precision)
        return self._embedder

    def _lesson(self, label: str) -> Lesson:
        check_names([label], list(self.bundle.lessons), "label")
        return self.bundle.lessons[label]

    def _teach(self, lessons: Iterable[Lesson]) -> None:
        self.bundle.lessons |= {lesson.label: lesson for lesson in lessons}
        self._resize(scheme_of(self.bundle.lessons.values()))
        self._has_support = self._types_checked = False

    def _prepare_to_predict(self) -> None:
        super()._prepare_to_predict()
        if not self.labels:
            raise GptreError(
                f"'{self.name}' has no labels yet. Teach it one: nlp.get_pipe('{self.name}')"
                ".add_examples('supplies', ['<head>Bosch</head> sells to <tail>Audi</tail>.']). "
                "On the command line, pass --examples FILE."
            )
        if self._has_support:
            return
        head, lessons = self.embedder.head, list(self.bundle.lessons.values())
        for lesson in lessons:
            if not lesson.examples and not (lesson.text and head.reads_texts):
                raise GptreError(
                    f"Nothing says what the label {lesson.label!r} means. Give it examples"
                    f"{head.reads_texts * ' or a description'} with add_examples, or remove it."
                )
        head.support = self.embedder.support(lessons)
        self._has_support = True

    def _forget_vectors(self) -> None:
        self._embedder, self._has_support = None, False

    def _adopt(self, bundle: Bundle) -> None:
        bundle.network.set_scheme(scheme_of(bundle.lessons.values()))
        super()._adopt(bundle)
        self._forget_vectors()


def _mark(example: Any) -> MarkedText:
    if isinstance(example, Relation):
        return MarkedText.from_relation(example)
    if not isinstance(example, str):
        raise refusal(example, "is neither marked-up text nor a Relation")
    return MarkedText.parse(example)


def _as_tuple(types: Types) -> tuple[str, ...] | None:
    if types is None:
        return None
    return tuple(filter(None, [types] if isinstance(types, str) else types))
