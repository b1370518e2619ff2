"""The component behind `gpt_joint_re`: entities and relations from raw text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from spacy.util import logger
from thinc.api import Optimizer
from torch import nn

from ..annotation import Annotation
from ..errors import GptreError
from ..nn.batch import Scheme
from ..relations import get_relations, set_relations
from ..scoring.threshold import LOWEST_THRESHOLD, best_threshold
from .base import RelationPipe, Threshold, check_names
from .bundle import UNTUNED_THRESHOLD
from .entity_writer import EntityWriter, SetEnts
from .findings import Findings, collect
from .targets import DocTargets, count_reachable, pack_gold, widen_scheme
from .windows import pack_windows


@dataclass(frozen=True)
class Constraints:
    """The user's settings that override what the weights or the data say. None leaves it."""

    max_span_length: int | None
    symmetric: list[str] | None
    type_pairs: dict[str, list[list[str]]] | None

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
        types = (name for pairs in scheme.type_pairs.values() for pair in pairs for name in pair)
        check_names(types, scheme.entity_types, "type_pairs")
        return scheme


class JointExtractor(EntityWriter, RelationPipe):
    def __init__(
        self,
        *args: Any,
        spans_key: str,
        set_ents: SetEnts,
        constraints: Constraints,
        scorer: Callable[..., dict[str, Any]] | None,
        **shared: Any,
    ) -> None:
        """Other arguments are those of `RelationPipe`."""
        super().__init__(*args, **shared)
        self.spans_key = spans_key
        self.set_ents = set_ents
        self.constraints = constraints
        self.scorer = scorer

    @property
    def entity_types(self) -> tuple[str, ...]:
        return self.bundle.scheme.entity_types

    def predict(self, docs: Iterable[Doc]) -> list[Findings]:
        return self._find(list(docs), self.threshold)

    def set_annotations(self, docs: Iterable[Doc], findings: Iterable[Findings]) -> None:
        for doc, found in zip(docs, findings, strict=True):
            spans, relations = found.resolve(doc, top_k=self.top_k, source=self.name)
            self._write_entities(doc, spans)
            others = [relation for relation in get_relations(doc) if relation.source != self.name]
            set_relations(doc, others + relations)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Start from the weights at hand. Labels become `labels` and those of the examples."""
        docs = [example.reference for example in get_examples()]
        annotations = [Annotation.from_doc(doc, self.spans_key) for doc in docs]
        scheme = widen_scheme(Scheme(labels=tuple(labels or ())), annotations)
        if not scheme.labels:
            if [doc.text for doc in docs] != ["x y z "]:  # what a bare nlp.initialize() passes
                raise GptreError(
                    f"The training examples hold no relations, so '{self.name}' cannot learn. Set "
                    "doc._.relations on the reference Docs and save them with "
                    "DocBin(store_user_data=True), or list the component in `frozen_components`."
                )
            self._set_scheme(self.bundle.scheme)
            return
        bundle, known = self.bundle, self.bundle.scheme
        if not any(annotation.mentions for annotation in annotations):
            scheme = replace(known, labels=scheme.labels, type_pairs={})
        self._set_scheme(
            replace(
                scheme,
                entity_types=scheme.entity_types or known.entity_types,
                symmetric=tuple(label for label in known.symmetric if label in scheme.labels),
            )
        )
        if not set(scheme.labels) <= set(known.labels):
            bundle.trained, bundle.threshold = False, UNTUNED_THRESHOLD
        self._report_unreachable(docs, annotations)

    def add_label(self, label: str) -> int:
        """Return 1 if the label is new, else 0. `update` adds the labels it meets by itself."""
        scheme = self.bundle.scheme
        if label in scheme.labels:
            return 0
        self._resize(replace(scheme, labels=(*scheme.labels, label)))
        return 1

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from the reference Docs, with their own tokens and sentences."""
        examples = list(examples)
        validate_examples(examples, "JointExtractor.update")
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        docs = [example.reference for example in examples]
        annotations = [Annotation.from_doc(doc, self.spans_key) for doc in docs]
        bundle = self.bundle
        scheme = widen_scheme(bundle.scheme, annotations)
        if not scheme.labels:
            return losses
        self._set_scheme(scheme)
        for module in bundle.network.modules():
            if isinstance(module, nn.Dropout):
                module.p = drop
        targets = [DocTargets(annotation) for annotation in annotations]
        device = bundle.network.device
        for windows in self._window_groups(docs):
            gold = pack_gold(windows, targets, bundle.scheme, device)
            loss, backprop = self.model.begin_update(
                (pack_windows(windows, device), gold, self.precision)
            )
            backprop(len(windows))
            losses[self.name] += float(loss)
            bundle.trained = True
        if sgd:
            self.finish_update(sgd)
        return losses

    def score(self, examples: Iterable[Example], **settings: Any) -> dict[str, Any]:
        if self.scorer is None:
            return {}
        symmetric = self.bundle.scheme.symmetric
        return self.scorer(
            examples, source=self.name, spans_key=self.spans_key, symmetric=symmetric
        )

    def tune_threshold(self, examples: Iterable[Example]) -> float:
        """Store the threshold with the best F1 on these examples, for `threshold = null`."""
        examples = list(examples)
        docs = [example.predicted for example in examples]
        predicted = [
            found.resolve(doc, top_k=self.top_k, source=self.name)[1]
            for doc, found in zip(docs, self._find(docs, LOWEST_THRESHOLD), strict=True)
        ]
        gold = [Annotation.from_doc(example.reference, self.spans_key) for example in examples]
        self.bundle.threshold = best_threshold(predicted, gold, self.bundle.scheme.symmetric)
        return self.bundle.threshold

    def _find(self, docs: list[Doc], threshold: Threshold) -> list[Findings]:
        self._prepare_to_predict()
        bundle = self.bundle
        self._set_scheme(bundle.scheme)
        thresholds = self._thresholds(threshold)
        findings = [Findings() for _ in docs]
        for windows in self._window_groups(docs):
            batch = pack_windows(windows, bundle.network.device)
            found = self.model.predict((batch, thresholds, self.precision))
            collect(found, windows, bundle.scheme, findings)
        return findings

    def _set_scheme(self, scheme: Scheme) -> None:
        self._resize(self.constraints.apply(scheme))

    def _resize(self, scheme: Scheme) -> None:
        network = self.bundle.network
        head = network.head
        network.set_scheme(scheme)
        if network.head is not head:
            self._shim.attach(network)

    def _report_unreachable(self, docs: list[Doc], annotations: list[Annotation]) -> None:
        longest = self.bundle.scheme.max_span_length
        total = sum(len(annotation.relations) for annotation in annotations)
        reachable = sum(
            count_reachable(self._windows(doc), DocTargets(annotation), longest)
            for doc, annotation in zip(docs, annotations, strict=True)
            if annotation.relations
        )
        if reachable < total:
            logger.warning(
                "%d of %d gold relations are out of reach of '%s': their ends share no sentence "
                "or window, or exceed `max_span_length`. See `get_spans` and `window`.",
                total - reachable,
                total,
                self.name,
            )
