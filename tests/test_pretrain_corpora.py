import json
import resource
import signal
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from spacy_gptre import GptreError
from spacy_gptre.pretrain import bpe, encoding, sources, store
from spacy_gptre.pretrain.sources import Document, Source, cut, sample_passages
from spacy_gptre.pretrain.store import Store
from spacy_gptre.pretrain.vocabulary import Vocabulary

from .pretrain_helpers import GERMAN, arguments, train_tiny

TEXTS = ["Das Moor ist nass.\nDie Fähre liegt am Ufer.", "Jette lacht."]
PAGES = [path.read_text(encoding="utf-8").strip() for path in sorted(GERMAN.iterdir())]


@pytest.fixture(scope="module")
def vocabulary(german):
    return Vocabulary(german)


def stored_ids(path, vocabulary):
    opened = Store(path, vocabulary)
    windows = [(number, 0, length) for number, length in enumerate(opened.lengths)]
    return [each.tolist() for each in opened.read(windows)]


@contextmanager
def full_disk(room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("", bytes),
        (".gz", gzip.compress),
        (".BZ2", bz2.compress),
        (".xz", lzma.compress),
        (".zst", zstd.compress),
    ],
)
def test_text_and_json_lines_read_alike_however_saved(tmp_path, suffix, pack):
    windows = [text.replace("\n", "\r\n") for text in TEXTS]
    lines = "\r\n\r\n".join(json.dumps({"text": text}) for text in [*windows, " "])
    for name, content in (("a.TXT", windows[0]), ("b.md", windows[1]), ("c.jsonl", lines)):
        (tmp_path / f"{name}{suffix}").write_bytes(pack(content.encode("utf-8-sig")))
    assert [each.text for each in Source([tmp_path])] == 2 * TEXTS


@given(st.lists(st.text("ab. \n", max_size=30)), st.integers(1, 20))
def test_cutting_loses_nothing_and_ignores_how_text_arrives(chunks, size):
    parts = list(cut(chunks, size))
    assert "".join(parts) == "".join(chunks)
    assert all(0 < len(part) <= size for part in parts)
    assert parts == list(cut(["".join(chunks)], size))


def test_a_huge_file_becomes_several_documents(monkeypatch):
    monkeypatch.setattr(sources, "MAX_DOCUMENT", 900)
    texts = [each.text for each in Source([GERMAN / "moor.txt"])]
    assert len(texts) > 1
    assert "\n\n".join(texts) == PAGES[1]


def test_a_sample_is_bounded_and_comes_from_everywhere():
    documents = [Document("", f"{number:010}") for number in range(5000)]
    numbers = list(map(int, sample_passages(documents, 2000, seed=0)))
    assert len(set(numbers)) == 200
    assert 2200 < np.mean(numbers) < 2800


@given(st.text(st.sampled_from("aÄß \n\t.„€😀中</s>")).filter(lambda text: text[:1] != " "))
def test_any_text_survives_encoding(vocabulary, text):
    ids = vocabulary.encode(text)
    assert vocabulary.decode(ids) == text


def test_pieces_are_cased_and_blind_to_line_breaks_and_typed_markers(vocabulary):
    assert vocabulary.size == 600
    assert vocabulary.encode("Die") != vocabulary.encode("die")
    assert vocabulary.encode("a\nDie")[2:] == vocabulary.encode("Die")
    assert vocabulary.end[0] not in vocabulary.encode("</s>")
    assert vocabulary.encode("Fa\u0308hre") == vocabulary.encode("Fähre")


def test_the_tokenizer_gives_sentencepieces_ids():
    lines = [line for page in PAGES for line in page.splitlines() if line]
    model = bpe._train(lines[::2], 900)
    assert [each.ids for each in bpe._to_tokenizer(model).encode_batch(lines)] == model.encode(
        lines
    )


def test_a_long_text_gets_the_same_ids_in_blocks(german, vocabulary):
    text = 4 * "\n".join(PAGES)
    assert (
        vocabulary.encode(text)
        == Tokenizer.from_file(str(german / "tokenizer.json")).encode(text).ids
    )


def test_a_whitelist_keeps_foreign_sentences_out_of_the_vocabulary(run, tmp_path):
    (tmp_path / "a.txt").write_text(20 * "Das ist gut. Das ist 北京. ", encoding="utf-8")
    (tmp_path / "chars").write_text("Dasitgu.\r\n", encoding="utf-8-sig")
    run("pretrain", "vocab", "a.txt", "--lang=de", "-o", "all")
    result = run("pretrain", "vocab", "a.txt", "--lang=de", "-o", "few", "--whitelist=chars")
    assert "from 20 sentences. The whitelist left out 20" in result.stdout
    assert [len(Vocabulary(name).encode("北京")) for name in ("all", "few")] == [1, 7]


def test_encode_counts_each_corpus(run, german, vocabulary, tmp_path):
    (tmp_path / "news.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))
    result = run(
        "pretrain", "encode", "news.jsonl", GERMAN, "--lang=de", "--vocab", german, "-o", "."
    )
    rows = {name: counts for name, *counts in map(str.split, result.stdout.splitlines())}
    ids = [vocabulary.encode(text) for text in TEXTS]
    assert rows["news"] == ["2", "3", "14", str(sum(map(len, ids)))]
    assert (rows["german"][0], rows["total"][0]) == ("5", "7")
    assert stored_ids(tmp_path / "news.h5", vocabulary) == [each + vocabulary.end for each in ids]
    assert Store(tmp_path / "news.h5", vocabulary).names([1]) == ["news.jsonl:2"]


def test_a_pool_writes_what_one_process_does(run, german, vocabulary, tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "_TASK", 1)
    run("pretrain", "encode", GERMAN, "--lang=de", "--vocab", german, "-o", ".", "--n-process=2")
    assert stored_ids(tmp_path / "german.h5", vocabulary) == stored_ids(
        german / "german.h5", vocabulary
    )


def test_ids_above_16_bits_are_kept(run, tmp_path):
    tokenizer = Tokenizer(models.WordLevel({f"w{number}": number for number in range(70_001)}))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "a.txt").write_text("w70000 w3")
    run("pretrain", "encode", "a.txt", "--lang=de", "--vocab=.", "-o", ".")
    assert stored_ids(tmp_path / "a.h5", Vocabulary(tmp_path)) == [[70_000, 3]]


@pytest.mark.parametrize("command", ["vocab", "encode"])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b" \n", "a.txt holds no text"),
        ("a.txt", "Fähre".encode("latin-1"), "a.txt is not UTF-8"),
        ("a.txt", "Fahre".encode("utf-16-le"), "a.txt is not UTF-8"),
        ("a.txt.xz", lzma.compress(b"Das Moor")[:-9], "a.txt.xz cannot be read"),
        ("a.txt.zst", b"Das Moor", "a.txt.zst cannot be read"),
        ("a.jsonl", b'{"text": "Das"}\n{"body": "Moor"}', 'a.jsonl, line 2 has no "text"'),
    ],
)
def test_bad_text_is_named_and_leaves_nothing(
    run, german, tmp_path, command, name, content, message
):
    (tmp_path / name).write_bytes(content)
    options = ["--vocab", german] * (command == "encode")
    result = run("pretrain", command, name, "--lang=de", "-o", "out", *options)
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert not list(tmp_path.glob("out/*"))


def test_mistakes_in_options_are_explained(run, german, language_model):
    vocab = ["pretrain", "vocab", GERMAN, "--lang=de", "-o"]
    assert "Raise --size" in run(*vocab, "out", "--size=270").stderr
    assert "holds a model" in run(*vocab, language_model).stderr
    twice = run("pretrain", "encode", GERMAN, GERMAN, "--lang=de", "--vocab", german, "-o", "out")
    assert "would both become" in twice.stderr


def test_a_store_refuses_another_vocabulary_or_version(german, vocabulary, backbone, monkeypatch):
    with pytest.raises(GptreError, match="german.h5 was encoded with .* encode the corpus again"):
        Store(german / "german.h5", Vocabulary(backbone))
    monkeypatch.setattr(store, "STORE", replace(store.STORE, version=0))
    with pytest.raises(GptreError, match="german.h5 has format version 1"):
        Store(german / "german.h5", vocabulary)


@pytest.mark.parametrize("damage", ["empty", "half", "tail", "flipped"])
def test_a_damaged_store_is_named(run, german, vocabulary, tmp_path, damage):
    content = bytearray((german / "german.h5").read_bytes())
    if damage == "flipped":
        content[content.index(np.uint16(vocabulary.encode(PAGES[0])).tobytes())] ^= 1
    else:
        del content[{"empty": 0, "half": len(content) // 2, "tail": -1}[damage] :]
    (tmp_path / "cut.h5").write_bytes(content)
    result = run(*arguments(german, "lm", paths__stores="cut.h5"))
    assert result.stderr.startswith("Error: cut.h5 is cut off or damaged")


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_full_disk_keeps_the_old_store(run, german, tmp_path, share):
    (tmp_path / "german.h5").write_text("old")
    with full_disk(int(share * (german / "german.h5").stat().st_size)):
        result = run("pretrain", "encode", GERMAN, "--lang=de", "--vocab", german, "-o", ".")
    assert "german.h5 cannot be written" in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("german.h5", "old")]


def test_a_full_disk_stops_training_and_leaves_no_model(german, tmp_path):
    with full_disk(200_000), pytest.raises(GptreError, match="checkpoint.safetensors cannot be wr"):
        train_tiny(german, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert not list(tmp_path.glob("run/checkpoint*"))
