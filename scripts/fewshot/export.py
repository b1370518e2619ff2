"""Calibrate a few-shot encoder on relations that it has not seen, and write it as an adapter.

Trained relations cluster more tightly than new ones, so weights and a threshold that suit
them would turn down most of what users teach.
"""

from pathlib import Path
from typing import cast

import torch
import typer
from spacy.training import Example
from spacy.util import fix_random_seed

from spacy_gptre.corpora.batching import make_episode_batcher
from spacy_gptre.corpora.examples import make_corpus
from spacy_gptre.files import write_files
from spacy_gptre.nn.head import encode
from spacy_gptre.nn.matching_head import MatchingHead
from spacy_gptre.pipeline.fewshot import FewShotClassifier
from spacy_gptre.pipeline.loading import load_pipeline, pipe_of
from spacy_gptre.pipeline.targets import DocTargets

from .measures import forget_labels, teach_a_few

_N_PASSES = 15


def main(model: str, corpus: Path, output: Path, gpu_id: int = -1) -> None:
    """CORPUS is the folder that scripts.fewshot.corpus wrote."""
    fix_random_seed(0)
    nlp = load_pipeline(model, gpu_id=gpu_id)
    pipe = pipe_of(nlp, "gpt_fewshot")
    dev = list(make_corpus(corpus / "dev.spacy", gold_entities=True)(nlp))
    forget_labels(pipe)
    pipe.add_examples_from(corpus / "dev-labels.jsonl")
    calibrate(pipe, dev)
    pipe.tune_threshold(teach_a_few(pipe, dev, seed=0))
    forget_labels(pipe)
    write_files(pipe.bundle.to_files(adapter_only=True), output)
    print(f"Wrote {output}, with the threshold {pipe.bundle.threshold}.")


def calibrate(pipe: FewShotClassifier, dev: list[Example]) -> None:
    """Fit only the dozen numbers that weigh the evidence."""
    network = pipe.bundle.network
    head = cast(MatchingHead, network.head)
    network.eval()
    episodes = []
    for examples in make_episode_batcher(way=8, shot=5, queries=1)(dev):
        docs = [example.reference for example in examples]
        if packed := pipe.pack_episode(docs, [DocTargets(pipe.annotation(doc)) for doc in docs]):
            with torch.no_grad():
                states = encode(network.encoder, packed[0])
                episodes.append((*packed, *head.embed_episode(network.encoder, states, *packed)))
    optimizer = torch.optim.Adam(head.weighing.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _N_PASSES * len(episodes))
    for episode in _N_PASSES * episodes:
        optimizer.zero_grad()
        head.matching_loss(*episode).backward()
        optimizer.step()
        schedule.step()


if __name__ == "__main__":
    typer.run(main)
