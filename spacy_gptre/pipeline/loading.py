"""Load the pipeline that a command names."""

from pathlib import Path

import spacy
from spacy.language import Language

from ..errors import GptreError
from .bundle import MANIFEST
from .joint import JointExtractor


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
            f"The pipeline {model!r} finds no relations. Add gpt_joint_re to it and save it again."
        )
    return nlp


def relation_pipes(nlp: Language) -> list[JointExtractor]:
    return [pipe for _, pipe in nlp.pipeline if isinstance(pipe, JointExtractor)]
