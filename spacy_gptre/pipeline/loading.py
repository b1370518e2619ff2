"""Load the pipeline that a command names."""

from collections.abc import Collection, Iterable
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..errors import GptreError
from .bundle import MANIFEST
from .classifier import RelationClassifier
from .learning import RelationPipe


def blank_pipeline(lang: str) -> Language:
    try:
        return spacy.blank(lang)
    except ImportError as error:
        reason = str(error).splitlines()[0]
        raise GptreError(
            f"spaCy cannot load the language {lang!r}. Give a code such as en or de. {reason}"
        ) from None


def load_pipeline(model: str | None, *, lang: str | None = None, gpu_id: int = -1) -> Language:
    """`model` is a saved or installed pipeline, a folder of weights, or None for the starter."""
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
        except (ValueError, RuntimeError) as error:
            raise GptreError(
                f"GPU {gpu_id} cannot be used ({error}). Install CuPy, or leave out --gpu-id."
            ) from None
    if model in (None, "starter") or (Path(str(model)) / MANIFEST).is_file():
        nlp = blank_pipeline(lang or "en")
        nlp.add_pipe("gpt_joint_re", config={"weights": model or "auto"})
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
    if not relation_pipes(nlp):
        raise GptreError(
            f"The pipeline {model!r} finds no relations. Add gpt_joint_re or gpt_relcls to it "
            "and save it again."
        )
    return nlp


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
