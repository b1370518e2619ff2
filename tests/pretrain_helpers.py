from safetensors.torch import load_file

from spacy_gptre.pretrain.settings import Settings
from spacy_gptre.pretrain.training import pretrain

from .helpers import ROOT

GERMAN = ROOT / "assets" / "german"
CONFIG = ROOT / "configs" / "lm-small.cfg"
TINY = {
    "model.n_layers": 2,
    "model.width": 32,
    "data.context": 24,
    "training.batch_size": 8,
    "training.max_steps": 12,
    "training.warmup_steps": 3,
    "training.learn_rate": 0.01,
    "training.dropout": 0.1,
    "system.precision": "float32",
    "system.micro_batch_size": 2,
    "system.loader_processes": 0,
    "logging.log_frequency": 1,
    "logging.checkpoint_frequency": 4,
}


def overrides(corpus, **changes):
    """`changes` have two underscores for the dot."""
    paths = {"paths.vocab": str(corpus), "paths.stores": str(corpus)}
    return paths | TINY | {key.replace("__", "."): value for key, value in changes.items()}


def arguments(corpus, output, **changes):
    options = [f"--{key}={value}" for key, value in overrides(corpus, **changes).items()]
    return ["pretrain", "train", str(CONFIG), "--output", str(output), *options]


def train_tiny(corpus, output, **changes):
    pretrain(Settings.read(CONFIG, overrides(corpus, **changes)), output)
    return output


def weights(folder):
    return load_file(folder / "model.safetensors")
