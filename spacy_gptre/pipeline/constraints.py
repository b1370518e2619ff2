"""The settings that narrow what a component may predict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..errors import GptreError
from ..nn.batch import Scheme


@dataclass(frozen=True)
class Constraints:
    """These override what the weights or the data say. None leaves it."""

    symmetric: list[str] | None = None
    type_pairs: dict[str, list[list[str]]] | None = None
    max_span_length: int | None = None

    def __post_init__(self) -> None:
        if self.max_span_length is not None and self.max_span_length < 1:
            raise GptreError("`max_span_length` must be 1 or more, or null to cover the data.")
        for label, pairs in (self.type_pairs or {}).items():
            if any(len(pair) != 2 for pair in pairs):
                raise GptreError(
                    f"`type_pairs` for {label!r} must list pairs of a head type and a tail type, "
                    'like [["PER", "ORG"]].'
                )

    def apply(self, scheme: Scheme) -> Scheme:
        scheme = replace(
            scheme,
            max_span_length=self.max_span_length or scheme.max_span_length,
            symmetric=scheme.symmetric if self.symmetric is None else tuple(self.symmetric),
            type_pairs=scheme.type_pairs if self.type_pairs is None else self.type_pairs,
        )
        check_names(scheme.symmetric, scheme.labels, "symmetric")
        check_names(scheme.type_pairs, scheme.labels, "type_pairs")
        return scheme


def check_names(names: Iterable[str], known: Sequence[str], *settings: str) -> None:
    """settings: where the user may have written the names."""
    place = " or ".join(f"`{setting}`" for setting in settings)
    for name in names:
        if name not in known:
            raise GptreError(
                f"{place} names {name!r}, which the model does not know. "
                f"Choose from: {', '.join(known) or '(it has none)'}."
            )
