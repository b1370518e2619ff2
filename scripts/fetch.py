"""Download the corpora that project.yml lists, and verify them.

`spacy project assets` exits with 0 after a failed download or a wrong checksum, and never
replaces a wrong file. So each workflow starts here.
"""

import hashlib
import shutil
from pathlib import Path
from urllib.request import urlopen

import srsly
import typer

from spacy_gptre.errors import GptreError
from spacy_gptre.files import side_file

PROJECT = Path(__file__).parents[1] / "project.yml"
_DATA_PREFIX = "${vars.data}/"
# Subsets that may stand in for a full file, with their MD5 sums.
_STAND_INS = {
    "fewrel/train_wiki.json": (
        "fewrel/train_wiki_partial.json",
        "6ee1973b250b7c672c4d8d15c67ab4c8",
    ),
    "redocred/train_annotated.json.gz": (
        "redocred/train_partial.json",
        "e419853a46158f6a169ef190ff62b43e",
    ),
}


def locate(data: Path, name: str) -> Path:
    """Return the named file, or its stand-in if only that is there."""
    stand_in = data / _STAND_INS.get(name, (name,))[0]
    return stand_in if stand_in.exists() and not (data / name).exists() else data / name


def fetch(data: Path, name: str, url: str, checksum: str) -> None:
    path = locate(data, name)
    if path != data / name:
        checksum = _STAND_INS[name][1]
    elif not path.exists():
        print(f"Downloading {url}")
        try:
            with (
                side_file(path) as side,
                urlopen(url, timeout=60) as source,
                side.open("wb") as file,
            ):
                shutil.copyfileobj(source, file)
        except OSError as error:
            raise GptreError(
                f"{path} is missing and could not be downloaded ({error}). "
                f"Save {url} under that name."
            ) from None
    found = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
    if found != checksum:
        raise GptreError(
            f"{path} has the MD5 sum {found}, not {checksum}. "
            "Delete it and run again to fetch it anew."
        )


def main(data: Path, corpora: list[str], project: Path = PROJECT) -> None:
    """Make sure that DATA holds the files of these CORPORA."""
    try:
        for asset in srsly.read_yaml(project)["assets"]:
            name = asset["dest"].removeprefix(_DATA_PREFIX)
            if name.split("/")[0] in corpora:
                fetch(data, name, asset["url"], asset["checksum"])
    except GptreError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    typer.run(main)
