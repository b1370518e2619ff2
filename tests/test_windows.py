from itertools import combinations

import pytest
import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_gptre.nn.backbone import load_backbone
from spacy_gptre.pipeline.windows import cut_windows, group_by_size, pack_windows
from spacy_gptre.pipeline.wordpieces import Wordpieces
from spacy_gptre.sentences import sentence_ranges

BLANK = spacy.blank("en")
words = st.lists(
    st.sampled_from(["ada", "zq", "xyzzy", "\n", "\u200b", "😀", "q" * 90]), max_size=40
)


@pytest.fixture(scope="module")
def wordpieces(backbone):
    return Wordpieces.from_backbone(load_backbone(backbone))


def cut(words, wordpieces, size, overlap):
    doc = Doc(BLANK.vocab, words=words)
    return list(
        cut_windows(doc, [(0, len(doc))], wordpieces, doc_index=0, size=size, overlap=overlap)
    )


@given(words, st.integers(8, 40), st.integers(0, 20))
def test_windows_fit_and_each_range_has_one_owner(wordpieces, words, size, overlap):
    windows = cut(words, wordpieces, size, min(overlap, size // 2))
    assert all(len(window.ids) <= size for window in windows)
    seen, owned = set(), []
    for window in windows:
        for start, end in combinations(range(len(window.tokens) + 1), 2):
            tokens = (window.tokens[start], window.tokens[end - 1])
            seen.add(tokens)
            owned += [tokens] * window.owns(start, end)
    assert sorted(owned) == sorted(seen)
    assert {start for start, _ in seen} == {
        index for index, word in enumerate(words) if wordpieces(word)
    }


@given(words, st.integers(40, 120))
def test_packing_keeps_each_words_pieces(wordpieces, words, max_pieces):
    words = [word[:5] for word in words]
    windows = cut(words, wordpieces, 40, 10)
    groups = list(group_by_size(windows, lambda window: len(window.ids), max_pieces))
    assert sorted(id(window) for group in groups for window in group) == sorted(map(id, windows))
    for group in groups:
        batch = pack_windows(group, torch.device("cpu"))
        assert len(batch.ids) <= max_pieces
        expected = [wordpieces(words[token]) for window in group for token in window.tokens]
        assert [batch.ids[start:end].tolist() for start, end in batch.word_pieces] == expected


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ada left.", "Bo stayed!", "Why?"],
        ['She said "no."', '"Yes," he said.'],
        ["Mr. Lund met Lt. Col. Bo of Acme Inc. on Monday."],
        ["Yahoo! was founded by two students."],
        ["ada left.", "bo stayed."],
        ["A line that was\nwrapped by hand."],
        ["A headline\n\n", "The text."],
        ["A headline\r\n\r\n", "The text."],
    ],
)
def test_sentences_by_rule(sentences):
    doc = BLANK(" ".join(sentences))
    found = [doc[start:end].text.strip() for start, end in sentence_ranges(doc)]
    assert found == [sentence.strip() for sentence in sentences]
    assert not doc.has_annotation("SENT_START")


def test_the_docs_own_sentences_win():
    doc = Doc(BLANK.vocab, words=["A", ".", "B", "C"], sent_starts=[True, False, False, True])
    assert sentence_ranges(doc) == [(0, 3), (3, 4)]


def test_composed_and_decomposed_accents_give_the_same_pieces(checkpoints):
    wordpieces = Wordpieces.from_backbone(load_backbone(str(checkpoints["roberta"])))
    assert wordpieces("Go\u0308del") == wordpieces("G\u00f6del") != wordpieces("Godel")
