"""Callbacks for the configs of `spacy train`."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.training import Example
from spacy.util import compile_infix_regex, registry, resolve_dot_names

from ..errors import GptreError
from .loading import relation_pipes, run_earlier


@registry.callbacks("spacy_gptre.warm_up_and_decay.v1")
def make_schedule(max_steps: int, warmup_share: float = 0.1) -> Callable[[Language, Any], None]:
    """For `[training.before_update]`: raise the learning rate, then lower it linearly to zero.

    A schedule inside the optimizer would be saved with the pipeline. `nlp.resume_training()`
    cannot resolve its link to `max_steps`, and `nlp.update` would stay at its first rate, zero.
    """
    if max_steps < 1 or not 0 <= warmup_share <= 1:
        raise GptreError(
            "The learning rate falls to zero at the last step. Set `training.max_steps` to 1 or "
            "more and `warmup_share` between 0 and 1, or remove [training.before_update]."
        )
    warmup_steps = round(warmup_share * max_steps)

    def before_update(nlp: Language, progress: dict[str, int]) -> None:
        step = progress["step"]
        rising = (step + 1) / (warmup_steps + 1)
        falling = (max_steps - step) / max(max_steps - warmup_steps, 1)
        for pipe in relation_pipes(nlp):
            pipe.scale_next_step(min(rising, falling))

    return before_update


@registry.callbacks("spacy_gptre.split_hyphens.v1")
def make_hyphen_splitter() -> Callable[[Language], Language]:
    """For `[nlp.after_creation]`: let "Google" in "Google-Tochter" be a token, and so an entity."""
    return _split_hyphens


def _split_hyphens(nlp: Language) -> Language:
    infixes = [*(nlp.Defaults.infixes or ()), r"(?<=[\w.])[-\u2010\u2011](?=\w)"]
    nlp.tokenizer.infix_finditer = compile_infix_regex(infixes).finditer  # type: ignore[union-attr]
    return nlp


@registry.callbacks("spacy_gptre.tune_threshold.v1")
def make_threshold_tuner() -> Callable[[Language], Language]:
    """For `[training.before_to_disk]`: save each checkpoint with its best threshold on dev."""
    return _tune_thresholds


def _tune_thresholds(nlp: Language) -> Language:
    config = nlp.config.interpolate()
    (dev_corpus,) = resolve_dot_names(config, [config["training"]["dev_corpus"]])
    for pipe in relation_pipes(nlp):
        if (
            pipe.name not in config["training"]["frozen_components"]
            and pipe.threshold is None
            and pipe.bundle.trained
        ):
            examples = list(dev_corpus(nlp))
            docs = run_earlier(nlp, pipe, (example.predicted for example in examples))
            references = (example.reference for example in examples)
            pipe.tune_threshold(map(Example, docs, references, strict=True))
    return nlp
