"""Find the German text that there is, learn a vocabulary from it, and encode it."""

from pathlib import Path

import typer

from spacy_gptre.cli import app

BUNDLED = Path(__file__).parents[2] / "assets" / "german"


def main(data: Path, output: Path, own: str = "null", pieces: int = 4000) -> None:
    """Take OWN, or else DATA's de_wikipedia and de_eltec, or else the bundled pages."""
    found = [path for name in ("de_wikipedia", "de_eltec") if (path := data / name).exists()]
    corpora = [Path(own)] if own != "null" else found
    if not corpora:
        print("Using the few bundled pages. docs/pretraining.md says how to get Wikipedia.")
    shared = [*map(str, corpora or [BUNDLED]), "--lang", "de", "--output", str(output)]
    _run("vocab", *shared, "--size", str(pieces))
    for store in output.glob("*.h5"):  # of the vocabulary that has just been replaced
        store.unlink()
    _run("encode", *shared, "--vocab", str(output))


def _run(*arguments: str) -> None:
    if status := app(["pretrain", *arguments], standalone_mode=False):
        raise SystemExit(status)


if __name__ == "__main__":
    typer.run(main)
