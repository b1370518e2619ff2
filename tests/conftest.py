import pytest
import spacy
from typer.testing import CliRunner

from spacy_gptre.cli import app

from .document_helpers import train_documents
from .fewshot_helpers import train_fewshot
from .helpers import FAMILIES, save_checkpoint, train
from .pretrain_helpers import GERMAN, train_tiny


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """A tiny random Hugging Face checkpoint of each family."""
    return {name: save_checkpoint(name, tmp_path_factory.mktemp(name)) for name in FAMILIES}


@pytest.fixture(scope="session")
def backbone(checkpoints):
    return str(checkpoints["bert"])


@pytest.fixture(scope="session")
def saved(backbone, tmp_path_factory):
    """The folder of a pipeline that has learned `helpers.FACTS`."""
    folder = tmp_path_factory.mktemp("pipeline")
    train(backbone).to_disk(folder)
    return folder


@pytest.fixture(scope="session")
def fewshot_weights(backbone, tmp_path_factory):
    """The folder of a few-shot pipeline that has learned `fewshot_helpers.WORDINGS`."""
    folder = tmp_path_factory.mktemp("fewshot")
    train_fewshot(backbone).to_disk(folder)
    return folder


@pytest.fixture(scope="session")
def document_weights(backbone, tmp_path_factory):
    """The folder of a document-level pipeline that has learned `document_helpers.STORIES`."""
    folder = tmp_path_factory.mktemp("documents")
    train_documents(backbone).to_disk(folder)
    return folder


@pytest.fixture(scope="session")
def german(tmp_path_factory):
    """A folder with a vocabulary of the bundled German pages, and their store."""
    folder = tmp_path_factory.mktemp("german")
    shared = [str(GERMAN), "--lang=de", f"--output={folder}"]
    for step in (["vocab", "--size=600"], ["encode", f"--vocab={folder}"]):
        assert not app(["pretrain", *step, *shared], standalone_mode=False)
    return folder


@pytest.fixture(scope="session")
def language_model(german, tmp_path_factory):
    return train_tiny(german, tmp_path_factory.mktemp("lm"))


@pytest.fixture
def nlp(saved):
    return spacy.load(saved)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: CliRunner().invoke(
        app, list(map(str, arguments)), **options
    )
