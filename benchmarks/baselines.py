"""The loops that one would write with Hugging Face: the bare encoder, in padded batches of 32."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from spacy.util import minibatch
from transformers import AutoModel, AutoTokenizer

from spacy_gptre.nn.transformer import GPTransformer
from spacy_gptre.pipeline.documents import DocumentClassifier
from spacy_gptre.pipeline.learning import RelationPipe

Loop = Callable[[Sequence[str]], object]


def hugging_face_loop(pipe: RelationPipe, *, train: bool, tuned: bool) -> Loop:
    """Run the pipe's backbone, with as many layers as the pipe keeps.

    tuned: bfloat16, batches sorted by length and a fused optimizer, instead of none of them.
    """
    backbone, n_layers = pipe.backbone, len(cast(GPTransformer, pipe.bundle.network.encoder).layers)
    # Training on 32 documents at once would not fit in memory.
    batch_size = 4 if train and isinstance(pipe, DocumentClassifier) else 32
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    dtype = torch.bfloat16 if tuned and not train else torch.float32
    model = AutoModel.from_pretrained(backbone, dtype=dtype, num_hidden_layers=n_layers)
    model.train(train)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=tuned or None)

    def loop(texts: Sequence[str]) -> None:
        if tuned:
            texts = sorted(texts, key=lambda text: len(tokenizer(text).input_ids))
        for batch in minibatch(texts, batch_size):
            inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            with torch.inference_mode(not train), torch.autocast("cpu", enabled=tuned and train):
                states = model(**inputs).last_hidden_state
            if train:
                states.float().square().mean().backward()
                optimizer.step()
                optimizer.zero_grad()

    return loop
