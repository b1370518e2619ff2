"""The component behind `gpt_joint_re`: entities and relations from raw text."""

from collections.abc import Iterable
from typing import Any

from spacy.tokens import Doc

from .entity_writer import EntityWriter, SetEnts
from .findings import Findings
from .learning import RelationPipe


class JointExtractor(EntityWriter, RelationPipe):
    finds_entities = True
    spans_key: str

    def __init__(self, *args: Any, set_ents: SetEnts, **shared: Any) -> None:
        """Other arguments are those of `RelationPipe`."""
        super().__init__(*args, **shared)
        self.set_ents = set_ents

    def set_annotations(self, docs: Iterable[Doc], findings: Iterable[Findings]) -> None:
        for doc, found in zip(docs, findings, strict=True):
            self._write_entities(doc, found.entities())
            super().set_annotations([doc], [found])
