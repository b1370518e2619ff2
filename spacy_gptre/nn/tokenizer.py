"""Load a backbone's tokenizer, so that it reads any text whole and as text."""

from pathlib import Path

from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from ..errors import GptreError

# GPT's vocabulary has only the ASCII forms.
_GPT_REPLACEMENTS = {
    "[\u2018\u2019]": "'",
    "[\u201c\u201d]": '"',
    "[\u2013\u2014]": "-",
    "\u2026": "...",
}


def load_tokenizer(folder: Path) -> Tokenizer:
    path = folder / "tokenizer.json"
    if path.exists():
        tokenizer = parse_tokenizer(path.read_text(encoding="utf-8"))
    elif any(folder.glob("vocab.*")) or any(folder.glob("*.model")):
        from transformers import AutoTokenizer

        loaded = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        tokenizer = parse_tokenizer(loaded.backend_tokenizer.to_str())
    else:
        raise GptreError(
            f"The folder {folder} has no tokenizer.json. Save its tokenizer there with "
            "save_pretrained(), or make one with `spacy-gptre pretrain vocab`."
        )
    if expects_words(tokenizer):
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        steps = [normalizers.Replace(Regex(old), new) for old, new in _GPT_REPLACEMENTS.items()]
        tokenizer.normalizer = normalizers.Sequence([*steps, tokenizer.normalizer])
    return tokenizer


def expects_words(tokenizer: Tokenizer) -> bool:
    """GPT's vocabulary was made from spaCy's tokens, and has pieces such as "n't" and "u.s."."""
    return getattr(tokenizer.model, "end_of_word_suffix", None) == "</w>"


def parse_tokenizer(tokenizer_json: str) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_str(tokenizer_json)
    except Exception as error:  # the library raises nothing more specific
        raise GptreError(
            f"The model's tokenizer.json is damaged ({error}). Copy or fetch it again."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
    return tokenizer
