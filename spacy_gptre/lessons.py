"""What a user has taught about one label."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

from .errors import GptreError
from .markup import MarkedText, has_tags, refusal
from .nn.batch import ANY_TYPE, Scheme
from .relations import means_no_relation

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLERS = frozenset("rel relation relationship label class type category".split())


@dataclass(frozen=True)
class Lesson:
    label: str
    description: str = ""
    head_types: tuple[str, ...] = ()  # none means any
    tail_types: tuple[str, ...] = ()
    symmetric: bool = False
    examples: tuple[MarkedText, ...] = ()
    counter_examples: tuple[MarkedText, ...] = ()

    def __post_init__(self) -> None:
        label = self.label
        if not isinstance(label, str) or not any(map(str.isalnum, label)) or has_tags(label):
            raise GptreError(f"{label!r} is no label. Give a name, such as 'supplies'.")
        if means_no_relation(self.label):
            raise GptreError(
                f"The label {self.label!r} says that there is no relation. Add its examples to "
                "the label that they could be mistaken for, as negative ones."
            )
        for example in set(self.examples).intersection(self.counter_examples):
            raise refusal(
                str(example),
                f"would count both for and against {self.label!r}",
                "Keep one of the two. To start that label afresh, call remove_label.",
            )

    @property
    def name(self) -> str:
        """The label in words. It is empty for a label such as R1, which says nothing."""
        words = _WORD.findall(_CAMEL_HUMP.sub(" ", self.label).lower())
        telling = [word for word in words if len(word.encode()) > 1]
        return "" if _FILLERS.issuperset(telling) else " ".join(words)

    @property
    def text(self) -> str:
        return ": ".join(filter(None, [self.name, self.description]))

    def with_examples(self, examples: Iterable[MarkedText], *, negative: bool = False) -> Lesson:
        if negative:
            return replace(self, counter_examples=_unique(*self.counter_examples, *examples))
        return replace(self, examples=_unique(*self.examples, *examples))


def scheme_of(lessons: Iterable[Lesson]) -> Scheme:
    lessons = list(lessons)
    return Scheme(
        labels=tuple(lesson.label for lesson in lessons),
        symmetric=tuple(lesson.label for lesson in lessons if lesson.symmetric),
        type_pairs={
            each.label: list(
                map(list, product(each.head_types or [ANY_TYPE], each.tail_types or [ANY_TYPE]))
            )
            for each in lessons
            if each.head_types or each.tail_types
        },
    )


def _unique(*examples: MarkedText) -> tuple[MarkedText, ...]:
    return tuple(dict.fromkeys(examples))
