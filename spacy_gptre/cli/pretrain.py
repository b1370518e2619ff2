"""`pretrain`. Each command imports its own libraries, because every `spacy` command loads this."""

import math
from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from ..errors import GptreError
from ..files import read_lines
from ..output.table import format_table
from .options import Lang, OutputFolder, Seed, TextInputs, open_source


def vocab(
    inputs: TextInputs,
    output: OutputFolder,
    lang: Lang,
    size: Annotated[int, typer.Option(min=1, help="The most pieces to learn.")] = 40_000,
    whitelist: Annotated[
        Path | None, typer.Option(help="Learn only from sentences of the characters in this file.")
    ] = None,
    sample: Annotated[
        int, typer.Option(min=1, help="The most characters to learn from.")
    ] = 200_000_000,
    seed: Seed = 0,
) -> None:
    """Learn a cased BPE vocabulary."""
    from ..pretrain.bpe import learn_vocabulary

    counts = learn_vocabulary(
        open_source(inputs),
        output,
        lang=lang,
        size=size,
        whitelist="".join(read_lines(whitelist)) if whitelist else None,
        n_characters=sample,
        seed=seed,
    )
    left_out = f" The whitelist left out {counts.left_out:,} more." if whitelist else ""
    typer.echo(f"Learned {counts.pieces:,} pieces from {counts.sentences:,} sentences.{left_out}")


def encode(
    corpora: Annotated[
        list[Path], typer.Argument(help="Folders or files of text. Each becomes one store.")
    ],
    vocab: Annotated[str, typer.Option(help="A vocabulary's folder, or a model to go on from.")],
    output: OutputFolder,
    lang: Lang,
    n_process: Annotated[
        int | None,
        typer.Option(min=1, help="The number of worker processes.", show_default="all cores"),
    ] = None,
) -> None:
    """Encode corpora into HDF5 stores, and count what they hold."""
    from ..pretrain.encoding import encode_corpora
    from ..pretrain.store import Counts
    from ..pretrain.vocabulary import Vocabulary

    sources = [open_source([path]) for path in corpora]
    counts = encode_corpora(sources, Vocabulary(vocab), output, lang=lang, n_process=n_process)
    rows = [*counts.items(), ("total", sum(counts.values(), Counts()))]
    cells = [(name, *(f"{count:,}" for count in astuple(each))) for name, each in rows]
    header = ("corpus", "documents", "sentences", "tokens", "pieces")
    typer.echo(format_table([header, *cells]), nl=False)


def train(
    context: typer.Context,
    config: Annotated[Path, typer.Argument(help="Such as configs/lm-small.cfg.")],
    output: OutputFolder,
) -> None:
    """Train a language model, or resume. Override settings as in --training.max_steps 100."""
    from spacy.cli._util import parse_config_overrides

    from ..pretrain.settings import Settings
    from ..pretrain.training import pretrain

    last = pretrain(Settings.read(config, parse_config_overrides(context.args, None)), output)
    if last:
        loss = last.get("validation_loss")
        quality = "" if loss is None else f" Its validation perplexity is {math.exp(loss):,.1f}."
        typer.echo(f"{output} holds the model after {last['step']:,.0f} steps.{quality}")


def export(
    run: Annotated[Path, typer.Argument(help="The output of `pretrain train`.")],
    output: OutputFolder,
) -> None:
    """Write the last checkpoint of an unfinished run as a model."""
    from ..pretrain.run import Run

    if output.resolve() == run.resolve() or (output / "config.json").exists():
        raise GptreError(f"{output} holds a model or a run. Choose a new folder.")
    model, step = Run(run).load_model()
    model.save(output)
    typer.echo(f"{output} holds the model after {step:,} steps.")
