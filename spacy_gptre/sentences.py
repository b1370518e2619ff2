"""Find sentences without changing the Doc."""

from itertools import pairwise

from spacy.attrs import SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

_STOPS = frozenset(Sentencizer.default_punct_chars)
_CLOSERS = frozenset([*")]}\u2019\u201d\u00bb", "''"])
_QUOTES = frozenset("\"'")
# Abbreviations before a name, which spaCy's English tokenizer parts from their full stop.
_TITLES = frozenset(
    "Amb Atty Brig Capt Cmdr Col Cpl Det Fr Ft Hon Insp Lt Maj Pres Pvt Sgt Sr Ste Supt".split()
)


def sentence_ranges(doc: Doc) -> list[tuple[int, int]]:
    """Return token ranges: the Doc's own sentences if it has them, else by rule."""
    if not len(doc):
        return []
    if doc.has_annotation("SENT_START"):
        starts = (doc.to_array(SENT_START) == 1).nonzero()[0].tolist()
    else:
        starts = _find_starts(doc)
    return list(pairwise(sorted({0, *starts, len(doc)})))


def _find_starts(doc: Doc) -> list[int]:
    """Break after final punctuation and at blank lines. One line break may be a hard wrap."""
    starts = []
    previous = ""
    stopped = glued = has_capitals = False
    for token in doc:
        word = token.text
        if token.is_space:
            glued = False
            if word.count("\n") > 1:
                starts.append(token.i + 1)
                stopped = has_capitals = False
            continue
        if word in _STOPS:
            stopped = not (word == "." and previous in _TITLES)
        elif stopped and not (word in _CLOSERS or (glued and word in _QUOTES)):
            stopped = False
            # In cased text, what goes on in lower case is the same sentence: "Yahoo! was sold".
            if word not in ",;:" and not (has_capitals and word[0].islower()):
                starts.append(token.i)
                has_capitals = False
        has_capitals = has_capitals or word[0].isupper()
        previous, glued = word, not token.whitespace_
    return starts
