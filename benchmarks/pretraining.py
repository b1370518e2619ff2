"""Time pretraining and generation against Hugging Face, and how encoding and clustering scale."""

import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import cycle, pairwise
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import psutil
import torch
import transformers
import typer

from spacy_gptre.output.table import format_table
from spacy_gptre.pretrain.generation import generate
from spacy_gptre.pretrain.language_model import LanguageModel
from spacy_gptre.pretrain.medoids import find_medoids
from spacy_gptre.pretrain.settings import Settings
from spacy_gptre.pretrain.sources import Source
from spacy_gptre.pretrain.training import pretrain

app = typer.Typer(add_completion=False)
_PROMPT = "The committee met on Tuesday to discuss the bridge over the river, and"
_THESIS_TOKENS = 22 * 1.95e9


@app.command()
def train(config: Path, corpus: Path, steps: int = 12, batch_size: int = 0) -> None:
    """CORPUS holds a vocabulary and its stores. The first two steps are not timed."""
    overrides: dict[str, Any] = {"paths.vocab": str(corpus), "paths.stores": str(corpus)}
    overrides |= {
        "training.max_steps": steps,
        "system.gpu_id": 0 if torch.cuda.is_available() else -1,
    }
    overrides |= {
        "logging.log_frequency": 1,
        "logging.validation_windows": 1,
        "logging.prompts": [],
    }
    settings = Settings.read(
        config, overrides | ({"training.batch_size": batch_size} if batch_size else {})
    )
    with tempfile.TemporaryDirectory() as folder:
        pretrain(settings, Path(folder))
        rows = Path(folder, "run", "log.csv").read_text().splitlines()[3:]
        ours = median(float(row.split(",")[3]) for row in rows)
        theirs = _trainer_rate(settings, Path(folder), steps)
    _compare("tokens/s", [("training", theirs, ours)])
    print(f"At our rate, the thesis's tokens take {_THESIS_TOKENS / ours / 86400:,.0f} days.")


def _trainer_rate(settings: Settings, model: Path, steps: int) -> float:
    """Only the shape and the batch are ours: all else is `Trainer`'s and GPT-2's default."""
    ours = transformers.GPT2Config.from_pretrained(model)
    shape = (
        "vocab_size",
        "n_positions",
        "n_embd",
        "n_layer",
        "n_head",
        "bos_token_id",
        "eos_token_id",
    )
    config = transformers.GPT2Config(**{key: getattr(ours, key) for key in shape})
    batch, context = settings.training.batch_size, settings.data.context
    micro = min(batch, settings.system.micro_batch_size)
    ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            ends.append(perf_counter())

    arguments = transformers.TrainingArguments(
        str(model / "theirs"),
        per_device_train_batch_size=micro,
        gradient_accumulation_steps=batch // micro,
        max_steps=steps,
        save_strategy="no",
    )
    windows = torch.randint(config.vocab_size, (steps * batch, context))
    data: Any = [{"input_ids": ids, "labels": ids} for ids in windows]
    network = transformers.GPT2LMHeadModel(config)
    transformers.Trainer(network, arguments, train_dataset=data, callbacks=[Clock()]).train()
    return batch * context / median(after - before for before, after in pairwise(ends[1:]))


@app.command("generate")
def time_generation(name: str = "openai-community/gpt2", n_tokens: int = 60) -> None:
    """Both sides are greedy, or sample from the whole softmax. Rates are medians of three."""
    ours, theirs = LanguageModel.load(name), transformers.AutoModelForCausalLM.from_pretrained(name)
    ours.vocabulary.end = []  # so that both write the same number of pieces
    inputs = transformers.AutoTokenizer.from_pretrained(name)(_PROMPT, return_tensors="pt")
    rows = []
    cases: list[tuple[Any, int]] = [("greedy", 1), ("softmax", 1), ("softmax", 8)]
    for strategy, count in cases:
        options: dict[str, Any] = {"min_new_tokens": n_tokens, "max_new_tokens": n_tokens}
        if strategy == "softmax":
            options |= {"do_sample": True, "top_k": 0, "num_return_sequences": count}
        rounds = []
        for _ in range(3):
            began = perf_counter()
            theirs.generate(**inputs, **options, pad_token_id=0)
            between = perf_counter()
            generate(ours, _PROMPT, strategy=strategy, max_tokens=n_tokens, count=count)
            rounds.append((between - began, perf_counter() - between))
        first, second = (count * n_tokens / median(each) for each in zip(*rounds, strict=True))
        rows.append((f"{strategy}, {count} at once", first, second))
    _compare("tokens/s", rows)


@app.command()
def encode(text: Path, vocab: Path, megabytes: list[int], lang: str = "de") -> None:
    """Repeat TEXT to each size, in rising order, and run `pretrain encode` on it."""
    rows = []
    for size in sorted(megabytes):
        with tempfile.TemporaryDirectory() as folder:
            documents, written = cycle(Source([text])), 0
            corpus = Path(folder, "corpus")
            corpus.mkdir()
            while written < size * 1e6:
                written += (corpus / f"{written}.txt").write_bytes(next(documents).text.encode())
            command = ["pretrain", "encode", corpus, "--vocab", vocab, "--lang", lang, "-o", folder]
            seconds, peak = _watch([sys.executable, "-m", "spacy_gptre", *map(str, command)])
        rows.append((size, f"{seconds:.0f}", f"{size / seconds:.2f}", f"{peak / 1e9:.2f}"))
    print(format_table([("MB", "seconds", "MB/s", "peak GB, all processes"), *rows]))


def _watch(command: list[str]) -> tuple[float, int]:
    began, peak = perf_counter(), 0
    with psutil.Popen(command) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            sleep(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return perf_counter() - began, peak


@app.command()
def medoids(n_points: int = 100_000, width: int = 768, k: int = 10_000) -> None:
    """On random points. The first assignment is the dearest step: later ones skip what stayed."""
    # Of low rank, because among independent points no medoid would ever move.
    points = torch.randn(n_points, 16) @ torch.randn(16, width)
    rows = []
    for iterations in (0, 1):
        began = perf_counter()
        find_medoids(points, k, max_iterations=iterations, seed=0)
        rows.append(
            (f"the first assignment and {iterations} more", f"{perf_counter() - began:.1f} s")
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(format_table([*rows, ("peak memory", f"{peak:.2f} GB")]))


def _compare(unit: str, rates: list[tuple[str, float, float]]) -> None:
    rows = [
        (name, f"{theirs:,.1f}", f"{ours:,.1f}", f"{ours / theirs:.2f}")
        for name, theirs, ours in rates
    ]
    print(format_table([(unit, "Hugging Face", "ours", "ratio"), *rows]))


if __name__ == "__main__":
    app()
