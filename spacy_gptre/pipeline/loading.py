"""Load the pipeline that a command names."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..errors import GptreError
from ..nn.document_head import DOCUMENT
from ..nn.matching_head import MATCHING
from .bundle import MANIFEST, read_manifest, reading_weights
from .classifier import RelationClassifier
from .learning import RelationPipe

_FACTORIES = {MATCHING: "gpt_fewshot", DOCUMENT: "gpt_doc_re"}  # by the head in a folder of weights


def blank_pipeline(lang: str) -> Language:
    try:
        return spacy.blank(lang)
    except ImportError as error:
        reason = str(error).splitlines()[0]
        raise GptreError(
            f"spaCy cannot load the language {lang!r}. Give a code such as en or de. {reason}"
        ) from None


def load_pipeline(
    model: str | None, *, lang: str | None = None, gpu_id: int = -1, factory: str | None = None
) -> Language:
    """`model` is a saved or installed pipeline, a folder of weights, or None for the starter.

    factory: a component to add, with its starter, if the pipeline lacks it.
    """
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
        except (ValueError, RuntimeError) as error:
            raise GptreError(
                f"GPU {gpu_id} cannot be used ({error}). Install CuPy, or leave out --gpu-id."
            ) from None
    nlp = _open(model, lang, factory or "gpt_joint_re")
    if factory and pipe_of(nlp, factory) is None:
        nlp.add_pipe(factory)
    if not relation_pipes(nlp):
        raise GptreError(
            f"The pipeline {model!r} finds no relations. Add gpt_joint_re or gpt_relcls to it "
            "and save it again, or teach it some with --examples."
        )
    return nlp


def _open(model: str | None, lang: str | None, factory: str) -> Language:
    is_weights = model is not None and (Path(model) / MANIFEST).is_file()
    if model in (None, "starter") or is_weights:
        nlp = blank_pipeline(lang or "en")
        if is_weights:
            with reading_weights(str(model)):
                head = read_manifest(Path(str(model)))["head"]
            factory = _FACTORIES.get(head.split()[0], "gpt_joint_re")
        nlp.add_pipe(factory, config={"weights": model or "auto"})
        return nlp
    try:
        nlp = spacy.load(str(model))
    except OSError:
        raise GptreError(
            f"{model!r} is neither a saved pipeline nor an installed one. Name a folder such as "
            "training/demo/model-best, or leave it out to use the starter."
        ) from None
    if lang not in (None, nlp.lang):
        raise GptreError(
            f"The pipeline {model!r} is for {nlp.lang!r}, not {lang!r}. Leave out --lang."
        )
    return nlp


def pipe_of(nlp: Language, factory: str) -> Any:
    """The first component that this factory made, or None."""
    made = (pipe for name, pipe in nlp.pipeline if nlp.get_pipe_meta(name).factory == factory)
    return next(made, None)


def relation_pipes(nlp: Language) -> list[RelationPipe]:
    return [pipe for _, pipe in nlp.pipeline if isinstance(pipe, RelationPipe)]


def lacks_entities(nlp: Language) -> bool:
    """Whether the pipeline's first relation component needs entities that nothing in it sets."""
    first = relation_pipes(nlp)[0]
    if not isinstance(first, RelationClassifier):
        return False
    return not first.has_source(*run_earlier(nlp, first, [nlp.make_doc("a")]))


def run_earlier(nlp: Language, pipe: RelationPipe, docs: Iterable[Doc]) -> list[Doc]:
    """Prepare Docs for `pipe` with the components before it."""
    return run_components(nlp, nlp.pipe_names[: nlp.pipe_names.index(pipe.name)], docs)


def run_components(nlp: Language, names: Collection[str], docs: Iterable[Doc]) -> list[Doc]:
    others = [name for name in nlp.pipe_names if name not in names]
    return list(nlp.pipe(docs, disable=others))
