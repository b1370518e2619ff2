"""Write text with a language model (Eberts, 2019, section 2.3.4)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor

from ..errors import GptreError
from ..nn.attention import KeyValueCache
from ..nn.precision import Precision, autocast
from ..nn.projection import Projection
from ..text import replace_surrogates
from .language_model import LanguageModel

Strategy = Literal["greedy", "softmax", "gumbel"]
_TEXTS_AT_ONCE = 32


def generate(
    model: LanguageModel,
    prompt: str = "",
    *,
    strategy: Strategy = "softmax",
    temperature: float = 1.0,
    max_tokens: int = 100,
    count: int = 1,
    seed: int | None = None,
    precision: Precision = "auto",
) -> list[str]:
    """Return `count` texts, each the prompt and up to `max_tokens` more pieces."""
    if not 0 < temperature < torch.inf:
        raise GptreError("The temperature must be above 0. For no chance at all, choose greedy.")
    vocabulary, device = model.vocabulary, model.transformer.words.device
    prompt = replace_surrogates(prompt).rstrip(" ")  # a space belongs to the next piece
    given = vocabulary.encode(prompt) or vocabulary.start
    generator = torch.Generator(device)
    generator.seed() if seed is None else generator.manual_seed(seed)
    rows = []
    with _predicting(model, precision):
        for ids in torch.tensor(given, device=device).expand(count, -1).split(_TEXTS_AT_ONCE):
            rows += _extend(model, ids, max_tokens, strategy, temperature, generator).tolist()
    known = len(vocabulary.decode(given))
    texts = []
    for row in rows:
        end = min((row.index(each) for each in vocabulary.end if each in row), default=None)
        text = prompt + vocabulary.decode(given + row[:end])[known:]
        texts.append(text if prompt else text.lstrip())
    return texts


@contextmanager
def _predicting(model: LanguageModel, precision: Precision) -> Iterator[None]:
    if model.training:
        model.eval()  # only then, because it drops the prepared weights
    for module in (model.head, *model.modules()):
        if isinstance(module, Projection):
            module.halves_single_rows = precision == "auto"
    with torch.inference_mode(), autocast(precision, model.transformer.words.device):
        yield


def _extend(
    model: LanguageModel,
    ids: Tensor,
    n_new: int,
    strategy: Strategy,
    temperature: float,
    generator: torch.Generator,
) -> Tensor:
    """Return the pieces that follow `ids` (n_texts, n_given), until all texts have ended."""
    transformer, n_given = model.transformer, ids.shape[1]
    limit = transformer.config.n_positions
    caches = [KeyValueCache(min(limit, n_given + n_new)) for _ in transformer.layers]
    ends = ids.new_tensor(model.vocabulary.end)
    has_ended = torch.zeros(len(ids), 1, dtype=torch.bool, device=ids.device)
    unread = ids[:, -limit:]
    while ids.shape[1] < n_given + n_new and not has_ended.all():
        if caches[0].length == limit:  # positions are absolute, so the cache cannot slide
            unread = ids[:, -(limit // 2) :]
            caches = [KeyValueCache(limit) for _ in caches]
        logits = model.head(transformer.read_on(unread, caches)).float()
        unread = choose(logits, strategy, temperature, generator)
        ids = torch.cat([ids, unread], dim=1)
        has_ended |= torch.isin(unread, ends)
    return ids[:, n_given:]


def choose(
    logits: Tensor, strategy: Strategy, temperature: float, generator: torch.Generator
) -> Tensor:
    """Map logits (n_texts, n_pieces) to a piece for each text, (n_texts, 1)."""
    if strategy == "greedy":
        return logits.argmax(1, keepdim=True)
    if strategy == "gumbel":
        uniform = torch.rand(logits.shape, generator=generator, device=logits.device)
        logits = logits - (-uniform.log()).log()
    logits = (logits - logits.amax(1, keepdim=True)) / temperature
    # One random number for each text, where torch.multinomial draws one for each piece.
    totals = logits.softmax(1).cumsum(1)
    draws = 1 - torch.rand(len(logits), 1, generator=generator, device=logits.device)
    return torch.searchsorted(totals, draws * totals[:, -1:])
