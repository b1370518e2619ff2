import pytest
import spacy
import thinc.compat
import torch

from .helpers import EXHAUSTIVE, SPAN_PAIR, TEXT, TRIPLE, train, triples

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and thinc.compat.has_cupy_gpu), reason="no GPU"
)


@pytest.mark.parametrize("model", [SPAN_PAIR, EXHAUSTIVE], ids=["span pair", "exhaustive"])
def test_trains_on_a_gpu_and_loads_on_a_cpu(backbone, tmp_path, model):
    spacy.require_gpu()
    try:
        nlp = train(backbone, steps=300, model=model)
        assert nlp.get_pipe("gpt_joint_re").bundle.network.device.type == "cuda"
        assert TRIPLE in triples(nlp(TEXT))
        nlp.to_disk(tmp_path)
    finally:
        spacy.require_cpu()
    assert TRIPLE in triples(spacy.load(tmp_path)(TEXT))
