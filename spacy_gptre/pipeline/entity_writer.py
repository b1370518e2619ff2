"""Write found entities to a Doc without mixing them with anyone else's."""

from typing import Any, Literal

from spacy.pipeline import EntityRecognizer, EntityRuler, SpanRuler
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans

SetEnts = Literal["auto"] | bool


class EntityWriter:
    """A mix-in for components that find entities.

    It follows spaCy's `ListenedToComponent` protocol, which is the only way to learn what comes
    later in the pipeline that still works after `add_pipe(source=...)`.
    """

    name: str
    spans_key: str
    set_ents: SetEnts
    listener_map: dict[str, Any] = {}  # spaCy replaces it whenever the pipeline changes
    listeners = listening_components = ()

    def find_listeners(self, component: Any) -> None:
        """Note a later component that would build on our `doc.ents`."""
        if isinstance(component, EntityRecognizer | EntityRuler) or (
            isinstance(component, SpanRuler) and component.annotate_ents
        ):
            self.listener_map[component.name] = []

    def add_listener(self, listener: Any, component_name: str) -> None:
        raise NotImplementedError("Nothing can listen to this component.")

    def remove_listener(self, listener: Any, component_name: str) -> bool:
        return False

    def _write_entities(self, doc: Doc, spans: list[Span]) -> None:
        fill = self._may_fill_ents(doc) if self.set_ents == "auto" else self.set_ents
        doc.spans[self.spans_key] = SpanGroup(
            doc, name=self.spans_key, attrs={"filled_ents": fill}, spans=spans
        )
        if fill:
            doc.set_ents(filter_spans(spans))

    def _may_fill_ents(self, doc: Doc) -> bool:
        if self.listener_map:
            return False
        if not doc.has_annotation("ENT_IOB"):
            return True
        earlier = doc.spans.get(self.spans_key)
        return (
            earlier is not None
            and earlier.attrs.get("filled_ents", False)
            and list(doc.ents) == filter_spans(earlier)
        )
