import pytest
import spacy
import thinc.compat
import torch

from .document_helpers import ACROSS, FACTS_ACROSS, train_documents
from .fewshot_helpers import train_fewshot
from .helpers import CLASSIFIER, EXHAUSTIVE, SPAN_PAIR, TEXT, TRIPLE, train, triples
from .pretrain_helpers import GERMAN, train_tiny, weights

SOME_MARKINGS = ["pair_reader", "appended_markers", "entity_indicators", "distance_embeddings"]

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and thinc.compat.has_cupy_gpu), reason="no GPU"
)


@pytest.mark.parametrize(
    ("factory", "model"),
    [
        ("gpt_joint_re", SPAN_PAIR),
        ("gpt_joint_re", EXHAUSTIVE),
        *(("gpt_relcls", CLASSIFIER | {"marking": marking}) for marking in SOME_MARKINGS),
    ],
    ids=["span pair", "exhaustive", *SOME_MARKINGS],
)
def test_trains_on_a_gpu_and_loads_on_a_cpu(backbone, tmp_path, factory, model):
    def found(nlp):
        doc = nlp.make_doc(TEXT)
        doc.ents = [doc.char_span(0, 8, "PER"), doc.char_span(19, 26, "ORG")]
        return triples(nlp(doc))

    spacy.require_gpu()
    try:
        nlp = train(backbone, steps=300, factory=factory, model=model)
        assert {each.device.type for each in nlp.get_pipe(factory).bundle.network.parameters()} == {
            "cuda"
        }
        assert TRIPLE in found(nlp)
        nlp.to_disk(tmp_path)
    finally:
        spacy.require_cpu()
    assert TRIPLE in found(spacy.load(tmp_path))


def test_fewshot_trains_on_a_gpu_and_loads_on_a_cpu(backbone, tmp_path):
    spacy.require_gpu()
    try:
        nlp = train_fewshot(backbone)
        assert triples(nlp("Bo runs Ida.")) == [("Bo", "runs", "Ida")]
        nlp.to_disk(tmp_path)
    finally:
        spacy.require_cpu()
    assert triples(spacy.load(tmp_path)("Bo runs Ida.")) == [("Bo", "runs", "Ida")]


def test_documents_train_on_a_gpu_and_load_on_a_cpu(backbone, tmp_path):
    spacy.require_gpu()
    try:
        nlp = train_documents(backbone)
        assert triples(nlp(ACROSS)) == FACTS_ACROSS
        assert all(nlp.get_pipe("gpt_doc_re").mean_bias([nlp(ACROSS)])["intraNE"])
        nlp.to_disk(tmp_path)
    finally:
        spacy.require_cpu()
    assert triples(spacy.load(tmp_path)(ACROSS)) == FACTS_ACROSS


def test_a_language_model_trains_writes_and_clusters_on_a_gpu(run, german, tmp_path):
    folders = [
        train_tiny(german, tmp_path / str(gpu), system__gpu_id=gpu, training__dropout=0)
        for gpu in (-1, 0)
    ]
    torch.testing.assert_close(*map(weights, folders), atol=0.02, rtol=0)
    assert run("generate", folders[1], "--prompt=Die", "--gpu-id=0").stdout.startswith("Die")
    run(
        "cluster",
        "sample",
        GERMAN,
        "--backbone",
        folders[1],
        "--lang=de",
        "-o",
        "s.h5",
        "--gpu-id=0",
    )
    assert len(run("cluster", "fit", "s.h5", "-o", "c.h5", "--gpu-id=0").stdout.splitlines()) == 4
