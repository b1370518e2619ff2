"""A language model's pieces: from text to ids and back."""

import hashlib
import json
from functools import cached_property
from pathlib import Path

from ..files import explain_read_errors
from ..nn.backbone import TOKENIZER_FILES, find_backbone
from ..nn.tokenizer import expects_words, load_tokenizer
from .sources import Words, cut

END = "</s>"
_GPT2_END = "<|endoftext|>"
_BLOCK = 20_000  # characters: the tokenizer needs a hundred times a text's size


class Vocabulary:
    """`name` is what `pretrain vocab` wrote, a model's folder, or a model on the hub."""

    def __init__(self, name: str | Path) -> None:
        self.name = str(name)
        self.folder = find_backbone(self.name)
        with explain_read_errors(self.folder / "tokenizer.json"):
            self._tokenizer = load_tokenizer(self.folder)
        self._words = Words("en") if expects_words(self._tokenizer) else None
        self.size = self._tokenizer.get_vocab_size()
        # What follows each document, if anything.
        self.end = [
            index
            for index, token in self._tokenizer.get_added_tokens_decoder().items()
            if token.content in (END, _GPT2_END)
        ][:1]

    @cached_property
    def start(self) -> list[int]:
        """What a text may follow. Random windows rarely begin a document, but often a sentence."""
        is_gpt2 = self._tokenizer.token_to_id(_GPT2_END) is not None
        return self.end if is_gpt2 else self.encode("a.")[-1:]

    @cached_property
    def digest(self) -> str:
        """Identifies the pieces, however their file is laid out."""
        pieces = sorted(self._tokenizer.get_vocab().items())
        return hashlib.sha256(json.dumps(pieces).encode()).hexdigest()

    def encode(self, text: str) -> list[int]:
        ids = []
        for block in cut([text], _BLOCK, [" "]):
            if self._words:
                block = " ".join(token.text for token in self._words(block))
            ids += self._tokenizer.encode_batch_fast([block], add_special_tokens=False)[0].ids
        return ids

    def decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids)

    def to_files(self) -> dict[str, bytes]:
        paths = (path for pattern in TOKENIZER_FILES for path in self.folder.glob(pattern))
        return {path.name: path.read_bytes() for path in paths}
