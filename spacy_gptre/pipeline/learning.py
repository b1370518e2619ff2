"""How every component learns from examples, and is scored on them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from spacy.util import logger
from thinc.api import Optimizer, set_dropout_rate
from torch import nn

from ..annotation import Annotation
from ..errors import GptreError
from ..nn.batch import Scheme
from ..relations import SPANS_KEY
from ..scoring.threshold import LOWEST_THRESHOLD, best_threshold
from .bundle import UNTUNED_THRESHOLD
from .constraints import check_names
from .predicting import PredictingPipe
from .shared import SharedStates
from .targets import RULED_OUT, DocTargets, count_unreachable, pack_gold, widen_scheme
from .windows import Window


class RelationPipe(PredictingPipe):
    """The base of every component."""

    finds_entities = False  # or it trains on windows cut around the gold entities

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Start from the weights at hand. Labels become `labels` and those of the examples."""
        docs = [example.reference for example in get_examples()]
        annotations = [self.annotation(doc) for doc in docs]
        if labels or any(annotation.relations for annotation in annotations):
            self._start_with(annotations, labels or ())
            self._report_unreachable(docs, annotations)
        elif [doc.text for doc in docs] == ["x y z "]:  # what a bare nlp.initialize() passes
            self._set_scheme(self.bundle.scheme)
        else:
            raise GptreError(
                f"The training examples hold no relations, so '{self.name}' cannot learn. Set "
                "doc._.relations on the reference Docs and save them with "
                "DocBin(store_user_data=True), or list the component in `frozen_components`."
            )

    def annotation(self, reference: Doc) -> Annotation:
        return Annotation.from_doc(reference, self.spans_key or SPANS_KEY)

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
        """Learn from the reference Docs, with their own tokens, sentences and entities."""
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        docs = [example.reference for example in examples]
        if not any(map(len, docs)):
            return losses
        set_dropout_rate(self.model, drop)
        for module in self.bundle.network.modules():
            if isinstance(module, nn.Dropout):
                module.p = drop
        shared = SharedStates.for_training(self._tok2vec, examples) if self._tok2vec else None
        annotations = [self.annotation(doc) for doc in docs]
        self._cover(annotations)
        if self.labels:
            losses[self.name] += self._learn(docs, annotations, shared)
        if shared:
            shared.backprop()
        if sgd:
            self.finish_update(sgd)
        return losses

    def scale_next_step(self, scale: float) -> None:
        """Multiply the optimizer's learning rate by `scale`, for one update."""
        self._shim.next_step_scale = scale

    def score(self, examples: Iterable[Example], **settings: Any) -> dict[str, Any]:
        if self.scorer is None:
            return {}
        return self.scorer(
            examples,
            source=self.name,
            spans_key=self.spans_key or SPANS_KEY,
            symmetric=self.bundle.scheme.symmetric,
            **self._scorer_settings(settings),
        )

    def tune_threshold(self, examples: Iterable[Example]) -> float:
        """Store the threshold with the best F1 on these examples, for `threshold = null`.

        Their predicted Docs must have been through any components that this one relies on.
        """
        examples = list(examples)
        findings = self.find([example.predicted for example in examples], LOWEST_THRESHOLD)
        predicted = [found.relations(top_k=self.top_k, source=self.name) for found in findings]
        gold = [self.annotation(example.reference) for example in examples]
        self.bundle.threshold = best_threshold(predicted, gold, self.bundle.scheme.symmetric)
        return self.bundle.threshold

    def _scorer_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """What else the scorer needs. `settings` are meant for any of the pipeline's scorers."""
        return {}

    def _start_with(self, annotations: list[Annotation], labels: Sequence[str]) -> None:
        scheme = widen_scheme(Scheme(labels=tuple(labels)), annotations)
        bundle, known = self.bundle, self.bundle.scheme
        has_mentions = any(annotation.mentions for annotation in annotations)
        if not has_mentions:
            scheme = replace(known, labels=scheme.labels, type_pairs={})
        self._set_scheme(
            replace(
                scheme,
                entity_types=scheme.entity_types or known.entity_types,
                symmetric=tuple(label for label in known.symmetric if label in scheme.labels),
            )
        )
        if has_mentions:
            check_names(bundle.scheme.type_names, self._valid_types(), "type_pairs")
        if not set(scheme.labels) <= set(known.labels):
            bundle.trained, bundle.threshold = False, UNTUNED_THRESHOLD

    def _cover(self, annotations: list[Annotation]) -> None:
        """Add the labels and types that a batch brings."""
        scheme = widen_scheme(self.bundle.scheme, annotations)
        if scheme.labels:
            self._set_scheme(scheme)

    def _learn(
        self, docs: list[Doc], annotations: list[Annotation], shared: SharedStates | None
    ) -> float:
        bundle, targets = self.bundle, list(map(DocTargets, annotations))
        total = 0.0
        for group, batch in self._batches(self._training_windows(docs, targets), shared):
            gold = pack_gold(group, targets, bundle.scheme, bundle.network.device)
            loss, _ = self.model.begin_update((batch, gold, self.precision))
            total += loss
            bundle.trained = True
        return total

    def _training_windows(self, docs: list[Doc], targets: list[DocTargets]) -> list[Window]:
        given = [None if self.finds_entities else each.entities for each in targets]
        return [
            each for row, doc in enumerate(docs) for each in self._windows(doc, row, given[row])
        ]

    def _count_unreachable(self, doc: Doc, annotation: Annotation) -> dict[str, int]:
        """Count the gold relations that no prediction could give, by reason."""
        targets = DocTargets(annotation)
        windows = self._training_windows([doc], [targets])
        apart, ruled_out = count_unreachable(
            windows, targets, self.bundle.scheme, finds_entities=self.finds_entities
        )
        reason = "their ends share no sentence or window (see `get_spans` and `window`)"
        return {
            reason + self.finds_entities * ", or exceed `max_span_length`": apart,
            RULED_OUT: ruled_out,
        }

    def _report_unreachable(self, docs: list[Doc], annotations: list[Annotation]) -> None:
        total, reasons = 0, Counter[str]()
        for doc, annotation in zip(docs, annotations, strict=True):
            total += len(annotation.relations) + len(annotation.unplaced)
            reasons["one of their ends has no mention"] += len(annotation.unplaced)
            if annotation.relations:
                reasons.update(self._count_unreachable(doc, annotation))
        for reason, count in reasons.items():
            if count:
                logger.warning(
                    "%d of %d gold relations are out of reach of '%s': %s. "
                    "They still count against recall.",
                    *(count, total, self.name, reason),
                )
