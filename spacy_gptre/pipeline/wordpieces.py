"""Split spaCy's tokens into a backbone's wordpieces."""

import unicodedata

from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from ..errors import GptreError
from ..nn.backbone import Backbone
from ..nn.transformer import TransformerConfig

_CACHED_WORDS = 200_000
# GPT's vocabulary has only the ASCII forms.
_GPT_REPLACEMENTS = {
    "[\u2018\u2019]": "'",
    "[\u201c\u201d]": '"',
    "[\u2013\u2014]": "-",
    "\u2026": "...",
}


class Wordpieces:
    """Encodes each word alone, as if after a space.

    So spacing, line breaks and pre-tokenised corpora all give the same pieces, and a word is
    encoded only once.
    """

    def __init__(self, tokenizer_json: str, config: TransformerConfig) -> None:
        self.json = tokenizer_json
        self._config = config
        self._tokenizer = _parse(tokenizer_json)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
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
        path = backbone.folder / "tokenizer.json"
        if path.exists():
            tokenizer = _parse(path.read_text(encoding="utf-8"))
        elif any(backbone.folder.glob("vocab.*")) or any(backbone.folder.glob("*.model")):
            from transformers import AutoTokenizer

            loaded = AutoTokenizer.from_pretrained(backbone.folder, trust_remote_code=False)
            tokenizer = loaded.backend_tokenizer
        else:
            raise GptreError(
                f"The backbone in {backbone.folder} has no tokenizer.json. "
                "Save its tokenizer there with save_pretrained()."
            )
        if backbone.family == "openai-gpt":
            # Its vocabulary was made from spaCy's tokens, and has pieces such as "n't" and "u.s.".
            tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
            steps = [normalizers.Replace(Regex(old), new) for old, new in _GPT_REPLACEMENTS.items()]
            tokenizer.normalizer = normalizers.Sequence([*steps, tokenizer.normalizer])
        return cls(tokenizer.to_str(), backbone.transformer.config)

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
        if len(word) > 1 and not self._special.isdisjoint(pieces):
            # XLM-R's own vocabulary spells out "<s>".
            return [piece for character in word for piece in self._encode(character)]
        return pieces


class WholeWords:
    """Stands in for `Wordpieces` under a shared encoder, which has one vector for each word."""

    start = end = [0]

    def __call__(self, word: str) -> list[int]:
        return [0] if word.strip() else []


def _parse(tokenizer_json: str) -> Tokenizer:
    try:
        return Tokenizer.from_str(tokenizer_json)
    except Exception as error:  # the library raises nothing more specific
        raise GptreError(
            f"The model's tokenizer.json is damaged ({error}). Copy or fetch it again."
        ) from None
