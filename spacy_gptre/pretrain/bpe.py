"""Learn a cased vocabulary with SentencePiece's BPE, and save it as a Hugging Face tokenizer."""

import io
import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import sentencepiece
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from tqdm import tqdm

from ..errors import GptreError
from ..files import write_text
from .sources import Source, Words, sample_passages
from .vocabulary import END

_SPECIAL = {"unk_token": "<unk>", "eos_token": END, "pad_token": "<pad>"}
_SPACE = "\u2581"


@dataclass
class VocabularyCounts:
    sentences: int = 0
    left_out: int = 0  # by the whitelist
    pieces: int = 0


def learn_vocabulary(
    source: Source,
    output: Path,
    *,
    lang: str,
    size: int,
    whitelist: str | None = None,
    n_characters: int,
    seed: int = 0,
) -> VocabularyCounts:
    """Learn at most `size` pieces from a sample of `n_characters`.

    whitelist: leave out sentences with any other character. Such text can still be encoded.
    """
    if (output / "config.json").exists():
        raise GptreError(f"{output} holds a model, which needs its tokenizer. Name another folder.")
    words, counts = Words(lang), VocabularyCounts()
    allowed = None if whitelist is None else {" ", *unicodedata.normalize("NFC", whitelist)}
    passages = sample_passages(tqdm(source, unit=" documents", disable=None), n_characters, seed)
    kept = []
    for passage in tqdm(passages, unit=" passages", disable=None):
        for sentence in words.sentences(unicodedata.normalize("NFC", passage)):
            if allowed is None or allowed.issuperset(sentence):
                kept.append(sentence)
            else:
                counts.left_out += 1
    if not kept:
        raise GptreError(
            f"Every sentence of {source.name} has a character that the whitelist lacks. "
            "List all letters, digits and punctuation marks of the language in it."
        )
    tokenizer = _to_tokenizer(_train(kept, size))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", **_SPECIAL}
    write_text(output / "tokenizer_config.json", json.dumps(settings, indent=1) + "\n")
    write_text(output / "tokenizer.json", tokenizer.to_str())
    counts.sentences, counts.pieces = len(kept), tokenizer.get_vocab_size()
    return counts


def _train(sentences: list[str], size: int) -> sentencepiece.SentencePieceProcessor:
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,  # a small corpus gives fewer pieces
            normalization_rule_name="identity",
            byte_fallback=True,
            max_sentence_length=2**16,  # it would skip longer ones, and no passage is
            bos_id=-1,
            eos_id=1,
            pad_id=2,
            minloglevel=2,
        )
    except RuntimeError as error:
        if "required_chars" not in str(error):
            raise
        raise GptreError(
            f"{size:,} pieces cannot hold 256 bytes and the corpus's characters. Raise --size."
        ) from None
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def _to_tokenizer(model: sentencepiece.SentencePieceProcessor) -> Tokenizer:
    """SentencePiece joins any two neighbours that form a piece, the lowest id first."""
    pieces = model.id_to_piece(list(range(len(model))))
    learned = pieces[len(_SPECIAL) + 256 :]
    known = set(learned)
    halves = ((piece[:at], piece[at:]) for piece in learned for at in range(1, len(piece)))
    ids = {piece: index for index, piece in enumerate(pieces)}
    merges = list(filter(known.issuperset, halves))
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(list(_SPECIAL.values()))
    # A line's first word gets the pieces that it has after a space.
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFC(), normalizers.Replace(Regex("\n(?=[^\n])"), "\n ")]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(_SPACE, prepend_scheme="always")
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace(_SPACE, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Replace("\n ", "\n"),
            decoders.Replace(Regex("\\A "), ""),
        ]
    )
    return tokenizer
