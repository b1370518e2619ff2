"""`cluster`. Each command imports its own libraries, because every `spacy` command loads this."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import GptreError
from ..files import check_outputs, write_text
from ..output.table import format_table
from .options import GpuId, Lang, Seed, TextInputs, open_source

_Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
_Clusters = Annotated[Path, typer.Argument(help="What `cluster fit` wrote.")]


def sample(
    inputs: TextInputs,
    backbone: Annotated[str, typer.Option(help="A hub name or a folder.")],
    output: _Output,
    lang: Lang,
    tokens: Annotated[int, typer.Option(min=1, help="How many to sample.")] = 100_000,
    per_sentence: Annotated[int, typer.Option(min=1, help="The most from one sentence.")] = 100,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
) -> None:
    """Store the embeddings of random tokens in every layer."""
    from ..pretrain.embeddings import sample_embeddings

    source = open_source(inputs)
    check_outputs([output], source.files)
    count = sample_embeddings(
        source,
        backbone,
        output,
        lang=lang,
        n_tokens=tokens,
        per_sentence=per_sentence,
        seed=seed,
        gpu_id=gpu_id,
    )
    typer.echo(f"{output} holds {count:,} tokens.")


def fit(
    samples: Annotated[Path, typer.Argument(help="What `cluster sample` wrote.")],
    output: _Output,
    clusters: Annotated[
        int | None,
        typer.Option(min=1, help="K, in each layer.", show_default="a tenth of the points"),
    ] = None,
    points: Annotated[
        int, typer.Option(min=1, help="The most tokens to cluster. The rest are then assigned.")
    ] = 100_000,
    iterations: Annotated[int, typer.Option(min=1, help="The most iterations.")] = 50,
    standardize: Annotated[
        bool, typer.Option("--standardize/--raw", help="Give each feature mean 0 and variance 1.")
    ] = True,
    seed: Seed = 0,
    gpu_id: GpuId = -1,
) -> None:
    """Run K-medoids on each layer's embeddings."""
    from ..pretrain.clusters import fit_clusters

    check_outputs([output], [samples])
    used = fit_clusters(
        samples,
        output,
        k=clusters,
        n_points=points,
        max_iterations=iterations,
        standardize=standardize,
        seed=seed,
        gpu_id=gpu_id,
    )
    typer.echo(format_table([("layer", "clusters with members"), *enumerate(used)]), nl=False)


def assign(
    clusters: _Clusters,
    text: Annotated[str, typer.Option(help="The text whose tokens to assign.")],
    layer: Annotated[
        list[int] | None, typer.Option(min=0, help="May be repeated.", show_default="all")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="Where the backbone is, if it moved.")
    ] = None,
    gpu_id: GpuId = -1,
) -> None:
    """Find the clusters of a new text's tokens."""
    from ..pretrain.clusters import Clusters

    fitted = Clusters(clusters)
    layers = range(len(fitted.assignments))
    if not set(layer or ()) <= set(layers):
        raise GptreError(f"{clusters} has the layers 0 to {layers[-1]}. Choose among those.")
    rows: list[tuple] = [("token", "layer", "cluster", "its commonest words")]
    for token, own in fitted.assign(text, backbone=backbone, gpu_id=gpu_id):
        for number in layer or layers:
            words = fitted.commonest(fitted.members(number, own[number]), 6)
            rows.append((token.text, number, own[number], " ".join(word for word, _ in words)))
    typer.echo(format_table(rows), nl=False)


def show(
    clusters: _Clusters,
    words: Annotated[list[str], typer.Argument(help="The words to look at.")],
    output: _Output,
) -> None:
    """Write an HTML page with the words' clusters in context."""
    from ..output.clusters import render_clusters
    from ..pretrain.clusters import Clusters

    check_outputs([output], [clusters])
    write_text(output, render_clusters(Clusters(clusters), words))
