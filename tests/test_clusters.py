import pytest
import tables
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from spacy_gptre.pretrain.clusters import Clusters
from spacy_gptre.pretrain.medoids import find_medoids
from spacy_gptre.pretrain.vocabulary import Vocabulary

from .pretrain_helpers import GERMAN

SENTENCE = "Ida met <b>Bo</b> and $x$ today."


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 6))
def test_medoids_are_those_of_the_thesiss_algorithm(seed, k, iterations):
    points = torch.randn(60, 5, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    medoids = find_medoids(points, k, max_iterations=0, seed=seed)
    for _ in range(iterations):
        clusters = (points @ points[medoids].T).argmax(1)
        for cluster in clusters.unique():
            rows = (clusters == cluster).nonzero()[:, 0]
            medoids[cluster] = rows[(points[rows] @ points[rows].T).sum(1).argmax()]
    assert (
        find_medoids(points, k, max_iterations=iterations, seed=seed).tolist() == medoids.tolist()
    )


def test_samples_are_the_hidden_states_of_words(run, backbone, tmp_path):
    (tmp_path / "a.txt").write_text("Ida met Bo")
    run("cluster", "sample", "a.txt", "--backbone", backbone, "--lang=en", "-o", "samples.h5")
    ids = torch.tensor([[0, *Vocabulary(backbone).encode("Ida met Bo"), 2]])
    layers = transformers.AutoModel.from_pretrained(backbone)(ids, output_hidden_states=True)
    with tables.open_file(tmp_path / "samples.h5") as file:
        vectors = torch.from_numpy(file.root.vectors.read()).float()
    torch.testing.assert_close(vectors, torch.cat(layers.hidden_states)[:, 1:-1], atol=5e-3, rtol=0)


@pytest.fixture(params=["bert", "gpt2"])
def fitted(request, run, checkpoints, tmp_path):
    (tmp_path / "a.txt").write_text(SENTENCE)
    inputs = [GERMAN / "moor.txt", "a.txt", "--backbone", checkpoints[request.param], "--lang=de"]
    run("cluster", "sample", *inputs, "-o", "samples.h5")
    result = run(
        "cluster", "fit", "samples.h5", "-o", "clusters.h5", "--points=200", "--clusters=25"
    )
    assert len(result.stdout.splitlines()) == 4
    (tmp_path / "samples.h5").unlink()
    return Clusters(tmp_path / "clusters.h5")


def test_new_text_gets_the_clusters_of_the_same_sampled_text(run, fitted):
    assigned = {token.text: clusters for token, clusters in fitted.assign(SENTENCE)}
    for word in ("Ida", "met", "today"):
        (row,) = fitted.rows_of(word.upper())
        assert fitted.assignments[:, row].tolist() == assigned[word]
    assert len(set(map(tuple, assigned.values()))) > 2
    table = run("cluster", "assign", "clusters.h5", "--text", SENTENCE, "--layer=2").stdout
    assert table.splitlines()[1].split()[:3] == ["Ida", "2", str(assigned["Ida"][2])]
    assert len(fitted.assign(200 * "Moor ")) == 200


def test_the_page_shows_words_in_context_as_text(run, fitted, tmp_path):
    run("cluster", "show", "clusters.h5", "Ida", "Torf", "-o", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert '<mark class="own">Ida</mark></td><td> met &lt;b&gt;Bo' in page
    assert "bildet sich </td>" in page
    assert (page.count("<img"), page.count("<details")) == (1, 6)


def test_mistakes_are_explained(run, fitted, checkpoints):
    assign = ["cluster", "assign", "clusters.h5", "--text=Ida"]
    assert "is not the model" in run(*assign, "--backbone", checkpoints["roberta"]).stderr
    assert "layers 0 to 2" in run(*assign, "--layer=3").stderr
    assert (
        "'Zebra' is not among" in run("cluster", "show", "clusters.h5", "Zebra", "-o", "p").stderr
    )
    assert (
        "that `spacy-gptre cluster sample` wrote"
        in run("cluster", "fit", "clusters.h5", "-o", "b").stderr
    )


def test_sampling_keeps_its_limits(run, backbone):
    sample = ["cluster", "sample", GERMAN, "--backbone", backbone, "--lang=de", "-o", "s.h5"]
    assert run(*sample, "--tokens=41", "--per-sentence=2").stdout == "s.h5 holds 41 tokens.\n"
    with tables.open_file("s.h5") as file:
        assert len(file.root.sentences) == 21
    assert (
        "more than the 41 points"
        in run("cluster", "fit", "s.h5", "-o", "c", "--clusters=42").stderr
    )


def test_one_large_feature_does_not_swallow_the_clusters(run, backbone):
    run(
        "cluster",
        "sample",
        GERMAN,
        "--backbone",
        backbone,
        "--lang=de",
        "-o",
        "s.h5",
        "--tokens=300",
    )
    with tables.open_file("s.h5", "a") as file:
        file.root.vectors[:, :, 0] = 100 * file.root.vectors[:, :, 0] + 1000
    tops = [
        run("cluster", "fit", "s.h5", "-o", "c.h5", *raw).stdout.split()[-1]
        for raw in ([], ["--raw"])
    ]
    assert int(tops[0]) > 20
    assert int(tops[1]) == 1
