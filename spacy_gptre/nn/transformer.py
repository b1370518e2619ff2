"""One transformer for every supported checkpoint, computed without padding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .attention import KeyValueCache, attend, attend_causally, causal_bias
from .dropout import Dropout
from .packing import Packing
from .projection import Activation, Projection

# Maps a layer's number, its queries, its keys and its mask to what is added to its logits.
AttentionHook = Callable[[int, Tensor, Tensor, Tensor | None], Tensor | None]
_LayerHook = Callable[[Tensor, Tensor, Tensor | None], Tensor | None]


@dataclass(frozen=True, kw_only=True)
class TransformerConfig:
    vocab_size: int
    n_positions: int
    width: int
    inner_width: int
    n_layers: int
    n_heads: int
    activation: Activation
    norm_eps: float
    causal: bool
    pre_norm: bool  # normalise each block's input and the final output, as GPT-2 does
    embedding_norm: bool
    n_markers: int = 0  # learned tokens of our own; their ids follow the vocabulary's


class Layer(nn.Module):
    """Self-attention and a feed-forward block. Residuals and norms stay in float32."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.query_key_value = Projection(config.width, 3 * config.width)
        self.attention_output = Projection(config.width, config.width)
        self.attention_norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.expand = Projection(config.width, config.inner_width, config.activation)
        self.contract = Projection(config.inner_width, config.width)
        self.feed_forward_norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.dropout = Dropout()

    def forward(
        self,
        states: Tensor,
        packing: Packing,
        bias: Tensor | None = None,
        hook: _LayerHook | None = None,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Map (n_pieces, width) to the same shape. `bias` replaces the usual attention mask."""
        mix = partial(self._attend, packing=packing, bias=bias, hook=hook, cache=cache)
        if self.config.pre_norm:
            states = states + mix(self.attention_norm(states))
            return states + self._feed_forward(self.feed_forward_norm(states))
        states = self.attention_norm(states + mix(states))
        return self.feed_forward_norm(states + self._feed_forward(states))

    def _attend(
        self,
        states: Tensor,
        packing: Packing,
        bias: Tensor | None,
        hook: _LayerHook | None,
        cache: KeyValueCache | None,
    ) -> Tensor:
        padded = packing.pad(self.query_key_value(states))
        # Each is (n_windows, n_heads, longest, head_width).
        query, key, value = (
            part.transpose(1, 2)
            for part in padded.unflatten(2, (3, self.config.n_heads, -1)).unbind(2)
        )
        if cache:
            key, value = cache.extend(key, value)
        if bias is None and self.config.causal and not hook:
            mixed = attend_causally(query, key, value)  # that hides padding too: it comes last
        else:
            if bias is None:
                bias = causal_bias(query) if self.config.causal else packing.bias
            mixed = attend(query, key, value, hook(query, key, bias) if hook else bias)
        return self.dropout(self.attention_output(packing.unpad(mixed.transpose(1, 2).flatten(2))))

    def _feed_forward(self, states: Tensor) -> Tensor:
        return self.dropout(self.contract(self.expand(states)))


class GPTransformer(nn.Module):
    """A causal or bidirectional transformer over packed wordpieces.

    The embedding tables start empty: weights come from a checkpoint.
    """

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.width = config.width
        self.adapter_rank = 0
        self.words = nn.Parameter(torch.empty(config.vocab_size, config.width))
        self.positions = nn.Parameter(torch.empty(config.n_positions, config.width))
        self.markers = nn.Parameter(torch.empty(config.n_markers, config.width))
        self.embedding_norm = self._norm(config.embedding_norm)
        self.dropout = Dropout()
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.n_layers))
        self.final_norm = self._norm(config.pre_norm)

    def forward(self, ids: Tensor, packing: Packing, hook: AttentionHook | None = None) -> Tensor:
        """Map the ids (n_pieces,) of windows laid end to end to states (n_pieces, width)."""
        return self.encode(self.embed(ids), packing.position, packing, hook=hook)

    def embed(self, ids: Tensor) -> Tensor:
        n_words = self.config.vocab_size
        words = F.embedding(ids.clamp(max=n_words - 1), self.words)
        if not self.config.n_markers:
            return words
        markers = F.embedding((ids - n_words).clamp(min=0), self.markers)
        return torch.where(ids[:, None] < n_words, words, markers)

    def encode(
        self,
        inputs: Tensor,
        positions: Tensor,
        packing: Packing,
        bias: Tensor | None = None,
        hook: AttentionHook | None = None,
    ) -> Tensor:
        """Map input embeddings (n_pieces, width) at these positions to states.

        bias: (n_windows, 1, longest, longest), added to the attention logits. It replaces the
            masks for padding and causality.
        """
        states = self._place(inputs, positions)
        for number, layer in enumerate(self.layers):
            states = layer(states, packing, bias, hook and partial(hook, number))
        return self.final_norm(states)

    def states_by_layer(self, ids: Tensor, packing: Packing) -> Iterator[Tensor]:
        """Yield the embedded input and then each layer's output, without the final norm."""
        yield (states := self._place(self.embed(ids), packing.position))
        for layer in self.layers:
            yield (states := layer(states, packing))

    def read_on(self, ids: Tensor, caches: Sequence[KeyValueCache]) -> Tensor:
        """Return the last states (n_texts, width) after `ids` (n_texts, n_new).

        Each layer's cache holds what came before. Once it holds any, `n_new` must be 1.
        """
        packing = Packing(torch.full((len(ids),), ids.shape[1], device=ids.device))
        states = self._place(self.embed(ids.flatten()), packing.position + caches[0].length)
        for layer, cache in zip(self.layers, caches, strict=True):
            states = layer(states, packing, cache=cache)
        return self.final_norm(states[packing.ends - 1])

    def lm_loss(self, states: Tensor, ids: Tensor, packing: Packing) -> Tensor:
        """Each window's mean loss at predicting its next wordpiece, summed over windows."""
        targets = ((packing.position > 0) & (ids < self.config.vocab_size)).nonzero()[:, 0]
        logits = F.linear(states[targets - 1], self.words)  # tied to the input embeddings
        losses = F.cross_entropy(logits.float(), ids[targets], reduction="none")
        windows = packing.sequence[targets]
        return (losses / windows.bincount()[windows]).sum()

    def set_adapter(self, rank: int) -> None:
        """Merge any adapters of another rank, and add ones of this rank unless it is 0."""
        if rank != self.adapter_rank:
            for module in self.modules():
                if isinstance(module, Projection):
                    module.set_adapter(rank)
            self.adapter_rank = rank

    def keep_layers(self, n_layers: int) -> None:
        """Drop any above the first `n_layers`."""
        self.layers = self.layers[:n_layers]
        self.config = replace(self.config, n_layers=len(self.layers))

    def forget(self, *, keep_words: bool) -> None:
        """Replace the pretrained weights with random ones, drawn as GPT drew its own."""
        for name, parameter in self.named_parameters():
            if name == "words" and keep_words:
                continue
            if parameter.ndim > 1:
                nn.init.normal_(parameter, std=0.02)
            else:
                nn.init.constant_(parameter, float(name.endswith("norm.weight")))

    def _place(self, inputs: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.embedding_norm(inputs + F.embedding(positions, self.positions)))

    def _norm(self, present: bool) -> nn.Module:
        config = self.config
        return nn.LayerNorm(config.width, eps=config.norm_eps) if present else nn.Identity()


def is_added(parameter_name: str) -> bool:
    """Whether a transformer's parameter is ours, rather than part of the backbone."""
    return parameter_name == "markers" or ".adapter_" in parameter_name


def restore_transformer(
    config: TransformerConfig, weights: dict[str, Tensor], *, adapter_rank: int = 0
) -> GPTransformer:
    """Build a transformer around `weights`, without drawing random ones first."""
    with torch.device("meta"):
        transformer = GPTransformer(config)
    for name, module in transformer.named_modules():
        if adapter_rank and isinstance(module, Projection):
            module.adapter_down = nn.Parameter(weights[f"{name}.adapter_down"])
            module.adapter_up = nn.Parameter(weights[f"{name}.adapter_up"])
    transformer.adapter_rank = adapter_rank
    transformer.load_state_dict(weights, assign=True)
    return transformer
