"""Let a pipeline read text that is not valid Unicode."""

import re
from collections.abc import Callable
from functools import partial

from spacy.language import Language
from spacy.tokens import Doc

_SURROGATE = re.compile("[\ud800-\udfff]")


def replace_surrogates(text: str) -> str:
    """Swap each lone surrogate, such as half an emoji, for U+FFFD. Offsets stay the same."""
    return _SURROGATE.sub("\ufffd", text)


def accept_surrogates(nlp: Language) -> None:
    """spaCy's tokenizer raises on a lone surrogate, before any component sees the text."""
    if "make_doc" not in vars(nlp):
        nlp.make_doc = partial(_make_doc, nlp)  # type: ignore[method-assign]


def _make_doc(nlp: Language, text: str) -> Doc:
    make_doc: Callable[[Language, str], Doc] = type(nlp).make_doc
    return make_doc(nlp, replace_surrogates(text))
