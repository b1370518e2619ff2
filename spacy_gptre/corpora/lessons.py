"""Files of few-shot examples: CSV, YAML or JSON Lines. docs/fewshot.md describes them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from spacy.language import Language

from ..errors import GptreError
from ..files import file_suffix, parse_json_lines, read_lines
from ..lessons import Lesson
from ..markup import MarkedText, has_tags
from ..relations import get_relations
from .docs import record_to_doc
from .labels import Spellings
from .record import Label, Record, Text, reading
from .tables import column_name, read_table

_OPTIONS = ("description", "head_types", "tail_types", "symmetric")
_KEYS = frozenset(["label", "text", "example", "sentence", "negative", *_OPTIONS])
_FLAGS = ("yes", "true", "x")
_Rows = Iterator[tuple[str, Any]]  # each with its place in the file


def _split_types(value: Any) -> Any:
    if isinstance(value, str):
        return list(filter(None, map(str.strip, re.split("[,;|]", value))))
    return value


_Types = Annotated[tuple[Label, ...], BeforeValidator(_split_types)]
_Flag = Annotated[bool, BeforeValidator(lambda value: value in ("x", "X") or value)]


class _Row(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    label: Label
    text: Text | None = Field(None, validation_alias=AliasChoices("text", "example", "sentence"))
    negative: _Flag = False
    description: Text | None = None
    head_types: _Types | None = None
    tail_types: _Types | None = None
    symmetric: _Flag | None = None


def read_lessons(
    path: Path,
    nlp: Language,
    known: Mapping[str, Lesson],
    check: Callable[[MarkedText], object],
) -> list[Lesson]:
    """Return the file's lessons, each on top of the `known` one. `check` may refuse an example."""
    lessons: dict[str, Lesson] = {}
    options: dict[str, dict[str, Any]] = defaultdict(dict)
    examples: dict[tuple[str, bool], list[MarkedText]] = defaultdict(list)
    spellings = Spellings(path)
    for place, data in _read_rows(path):
        with reading(f"{path}, {place}", "fewshot"):
            entries = list(_parse(data, nlp))
            for row, example in entries:
                lessons.setdefault(row.label, known.get(row.label) or Lesson(row.label))
                for key, value in row.model_dump(include=set(_OPTIONS), exclude_none=True).items():
                    if options[row.label].setdefault(key, value) != value:
                        raise ValueError(f"{row.label!r} has another `{key}` above; give it once")
                if example:
                    check(example)
                    examples[row.label, row.negative].append(example)
        for row, _ in entries:
            spellings.check("label", row.label, place)
    if not lessons:
        raise GptreError(f"{path} holds no labels. docs/fewshot.md shows what to write.")
    with reading(str(path), "fewshot"):
        return [
            replace(lesson, **options[label])
            .with_examples(examples[label, False])
            .with_examples(examples[label, True], negative=True)
            for label, lesson in lessons.items()
        ]


def _parse(data: Any, nlp: Language) -> Iterator[tuple[_Row, MarkedText | None]]:
    if not isinstance(data, dict):
        raise ValueError("it must have keys such as `label` and `text`")
    if "relations" in data:  # a record of a corpus
        for relation in get_relations(record_to_doc(Record.model_validate(data), nlp)):
            yield _Row.model_validate({"label": relation.label}), MarkedText.from_relation(relation)
        return
    data = {column_name(key): value for key, value in data.items() if value not in ("", None)}
    for key in data.keys() - _KEYS:
        # Other columns hold the user's own notes, unless they look as if they were meant for us.
        value = str(data.pop(key))
        if get_close_matches(key, _KEYS, cutoff=0.75) or has_tags(value) or value.lower() in _FLAGS:
            raise ValueError(f"`{key}` is unknown; choose from {', '.join(_Row.model_fields)}")
    row = _Row.model_validate(data)
    yield row, MarkedText.parse(row.text) if row.text else None


def _read_rows(path: Path) -> _Rows:
    suffix = file_suffix(path)
    if suffix in (".yaml", ".yml"):
        return _read_yaml(path)
    if suffix in (".csv", ".tsv", ".txt"):
        rows = read_table(path, "label")
    elif suffix in (".jsonl", ".ndjson"):
        rows = parse_json_lines(read_lines(path), path)
    else:
        raise GptreError(f"{path} is no file of examples. Save it as .csv, .yaml or .jsonl.")
    return ((f"line {number}", row) for number, row in rows)


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, so that `no` can be a word. A repeated key would lose examples."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        keys = set()
        for key, _ in node.value:
            if key.value in keys:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is there twice", problem_mark=key.start_mark
                )
            keys.add(key.value)
        return mapping


def _read_yaml(path: Path) -> _Rows:
    try:
        data = yaml.load("".join(read_lines(path)), _Loader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise GptreError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML "
            f"({getattr(error, 'problem', error)}). Give each key once, indent with spaces, and "
            "put a text that holds a colon or starts with a quote in single quotes."
        ) from None
    if not isinstance(data, dict):
        rows = data if isinstance(data, list) else [data]
        yield from ((f"item {number}", row) for number, row in enumerate(rows, 1))
        return
    for label, entry in data.items():
        entry = entry if isinstance(entry, dict) else {"examples": entry}
        entry = {column_name(key): value for key, value in entry.items()}
        groups = {key: entry.pop(key, None) or [] for key in ("examples", "negative")}
        yield f"label {label!r}", entry | {"label": label}
        for key, texts in groups.items():
            for number, text in enumerate(texts if isinstance(texts, list) else [texts], 1):
                place = f"item {number} of the `{key}` of {label!r}"
                if not isinstance(text, str):
                    raise GptreError(f"{path}, {place}: this is no text. Put it in single quotes.")
                yield place, {"label": label, "text": text, "negative": key == "negative"}
