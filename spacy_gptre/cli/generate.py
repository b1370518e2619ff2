from typing import Annotated, Literal

import typer

from ..nn.precision import Precision
from ..output.table import without_controls
from .options import GpuId


def generate(
    model: Annotated[
        str,
        typer.Argument(
            help="A pretrained folder, or a GPT or GPT-2 such as openai-community/gpt2."
        ),
    ],
    prompt: Annotated[str, typer.Option(help="How the text begins.")] = "",
    strategy: Annotated[
        Literal["greedy", "softmax", "gumbel"],
        typer.Option(case_sensitive=False, help="How each piece is chosen."),
    ] = "softmax",
    temperature: Annotated[float, typer.Option(help="Higher is more varied.")] = 1.0,
    max_tokens: Annotated[int, typer.Option(min=1, help="The most pieces to add.")] = 100,
    count: Annotated[int, typer.Option(min=1, help="How many texts to write.")] = 1,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, max=2**63, help="The same seed gives the same texts.", show_default="random"
        ),
    ] = None,
    precision: Annotated[Precision, typer.Option(help="The number format.")] = "auto",
    gpu_id: GpuId = -1,
) -> None:
    """Write text with a language model."""
    from ..pretrain import generation
    from ..pretrain.language_model import LanguageModel
    from ..pretrain.processes import choose_device

    device = choose_device(gpu_id)
    texts = generation.generate(
        LanguageModel.load(model).to(device),
        prompt,
        strategy=strategy,
        temperature=temperature,
        max_tokens=max_tokens,
        count=count,
        seed=seed,
        precision=precision,
    )
    typer.echo(without_controls("\n\n---\n\n".join(texts)))
