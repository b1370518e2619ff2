"""Split spaCy's tokens into a backbone's wordpieces."""

import unicodedata

from ..nn.backbone import Backbone
from ..nn.tokenizer import load_tokenizer, parse_tokenizer
from ..nn.transformer import TransformerConfig

_CACHED_WORDS = 200_000


class Wordpieces:
    """Encodes each word alone, as if after a space.

    So spacing, line breaks and pre-tokenised corpora all give the same pieces, and a word is
    encoded only once.
    """

    def __init__(self, tokenizer_json: str, config: TransformerConfig) -> None:
        self.json = tokenizer_json
        self._config = config
        self._tokenizer = parse_tokenizer(tokenizer_json)
        self._bare_space = self._tokenizer.token_to_id("\u2581")  # SentencePiece's
        self._special = {
            index
            for index, token in self._tokenizer.get_added_tokens_decoder().items()
            if token.special and "unk" not in token.content.lower()
        }
        self._cache: dict[str, list[int]] = {}
        frame = self._tokenizer.encode("").ids
        if config.n_markers:
            frame = [config.vocab_size, config.vocab_size + 1]
        self.start, self.end = frame[:1], frame[-1:]

    @classmethod
    def from_backbone(cls, backbone: Backbone) -> Wordpieces:
        return cls(load_tokenizer(backbone.folder).to_str(), backbone.transformer.config)

    def __call__(self, word: str) -> list[int]:
        """Return the word's pieces: none for whitespace."""
        pieces = self._cache.get(word)
        if pieces is None:
            if len(self._cache) >= _CACHED_WORDS:
                self._cache.clear()
            pieces = self._cache[word] = self._encode(word)
        return pieces

    def __reduce__(self) -> tuple:
        # A pickled Tokenizer forgets `encode_special_tokens`.
        return Wordpieces, (self.json, self._config)

    def _encode(self, word: str) -> list[int]:
        word = unicodedata.normalize("NFC", word.strip())
        if not word:
            return []
        pieces = self._tokenizer.encode(f" {word}", add_special_tokens=False).ids
        if len(pieces) > 1 and pieces[0] == self._bare_space and not word[0].isalnum():
            del pieces[0]  # a comma, say, which pretraining never saw after a space
        if len(word) > 1 and not self._special.isdisjoint(pieces):
            # XLM-R's own vocabulary spells out "<s>".
            return [piece for character in word for piece in self._encode(character)]
        return pieces


class WholeWords:
    """Stands in for `Wordpieces` under a shared encoder, which has one vector for each word."""

    start = end = [0]

    def __call__(self, word: str) -> list[int]:
        return [0] if word.strip() else []
