"""Relation extraction for spaCy."""

from .errors import GptreError
from .relations import Relation, get_relations, register_extensions, set_relations

__all__ = ["GptreError", "Relation", "get_relations", "register_extensions", "set_relations"]

register_extensions()
