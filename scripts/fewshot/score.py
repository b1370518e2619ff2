"""Score a few-shot encoder on relations that it has not seen, in Wikipedia and outside it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import typer
from spacy.language import Language
from spacy.training import Example

from spacy_gptre.corpora.examples import make_corpus, read_references
from spacy_gptre.corpora.labels import read_label_names
from spacy_gptre.files import write_text
from spacy_gptre.output.scores import episode_table
from spacy_gptre.output.table import format_table
from spacy_gptre.pipeline.loading import load_pipeline, pipe_of
from spacy_gptre.scoring.episodes import Protocol
from spacy_gptre.scoring.scorers import score_classifier

from ..fetch import locate
from .measures import forget_labels, teach_a_few

_N_DRAWS = 5


def main(model: str, data: Path, output: Path, episodes: int = 2000, gpu_id: int = -1) -> None:
    nlp = load_pipeline(model, gpu_id=gpu_id, factory="gpt_fewshot")
    pipe = pipe_of(nlp, "gpt_fewshot")
    usual = [Protocol(way, shot, 5, episodes) for way, shot in product((5, 10), (1, 5))]
    plain = [replace(each, names=False) for each in usual]
    zero_shot = [replace(each, shot=0) for each in usual[::2]]
    corpora = {
        "fewrel/val_wiki.json": {
            "names": usual + zero_shot,
            "examples alone": plain,
            "half none, names": [replace(each, none_share=0.5) for each in usual[:2]],
            "half none, examples alone": [replace(each, none_share=0.5) for each in plain[:2]],
            "5, 9 of 10 labels from training": [
                replace(plain[2], seen_share=share) for share in (0.5, 0.9)
            ],
        },
        "fewrel/val_semeval.json": {"names": usual, "examples alone": plain},
        "scierc/scierc_test.json": {"names": usual[:2], "examples alone": plain[:2]},
    }
    names = read_label_names(data / "fewrel/pid2name.json")
    results: dict[str, Any] = {}
    for name, settings in corpora.items():
        is_mixed = any(each.seen_share for group in settings.values() for each in group)
        seen = read_references(locate(data, "fewrel/train_wiki.json"), nlp) if is_mixed else ()
        prepared = pipe.episodes(read_references(data / name, nlp), seen, names)
        for setting, protocols in settings.items():
            scores = results[f"{name}: {setting}"] = list(map(prepared.score, protocols))
            print(f"{name}: {setting}\n{format_table(episode_table(scores))}", flush=True)
    draws = results["conll04"] = list(_conll04(nlp, data))
    print("CoNLL04:", {name: round(100 * fmean(each[name] for each in draws), 1) for name in "prf"})
    write_text(output, json.dumps(results, indent=1) + "\n")


def _conll04(nlp: Language, data: Path) -> Iterator[dict[str, float]]:
    """Micro scores over all pairs of gold entities, with no types or descriptions given."""
    train, test = (
        list(make_corpus(data / f"conll04/conll04_{part}.json", gold_entities=True)(nlp))
        for part in ("train", "test")
    )
    pipe = pipe_of(nlp, "gpt_fewshot")
    for seed in range(_N_DRAWS):
        forget_labels(pipe)
        teach_a_few(pipe, train, seed)
        docs = pipe.pipe(example.predicted.copy() for example in test)
        references = (example.reference for example in test)
        scores = score_classifier(map(Example, docs, references, strict=True))
        yield {name: scores[f"relcls_strict_micro_{name}"] for name in "prf"}


if __name__ == "__main__":
    typer.run(main)
