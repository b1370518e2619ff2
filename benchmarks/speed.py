"""Time each interface against Hugging Face loops on the same backbone and texts."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

import spacy
import typer
from spacy.language import Language
from spacy.training import Example
from spacy.util import load_config, load_model_from_config, registry

from scripts.fewshot.measures import teach_a_few
from spacy_gptre.corpora import Record, read_records, record_to_doc, write_records
from spacy_gptre.output.table import format_table
from spacy_gptre.pipeline.loading import pipe_of, relation_pipes

from .baselines import Loop, hugging_face_loop

CONFIGS = Path(__file__).parents[1] / "configs"
Component = Literal["joint", "relcls", "fewshot", "documents"]
FACTORIES = {
    "joint": "gpt_joint_re",
    "relcls": "gpt_relcls",
    "fewshot": "gpt_fewshot",
    "documents": "gpt_doc_re",
}
Rows = list[list[str]]


def main(
    corpus: Path,
    component: Component = "joint",
    n_texts: int = 288,
    n_train: int = 160,
    precision: str = "auto",
    commands: bool = True,
) -> None:
    """CORPUS holds annotated texts, in any format that `convert` reads."""
    records = list(read_records(corpus))
    rows = [["", "texts/s", "ratio"]]
    rows += time_inference(component, records[:n_texts], precision, commands)
    if n_train:
        rows += time_training(component, records[:n_train], precision, commands)
    print(format_table(rows))


def time_inference(
    component: Component, records: list[Record], precision: str, commands: bool
) -> Rows:
    texts = [record.text for record in records]
    nlp = _pipeline(component, records, precision)
    pipe = relation_pipes(nlp)[0]
    loops: dict[str, Loop] = {
        "Hugging Face, float32, padded": hugging_face_loop(pipe, train=False, tuned=False),
        "nlp.pipe": lambda texts: [doc._.relations for doc in nlp.pipe(texts)],
        "nlp(), on all as one text": lambda texts: nlp("\n\n".join(texts))._.relations,
        "nlp(), one at a time": lambda texts: [nlp(text)._.relations for text in texts],
    }
    if precision != "float32":
        loops["Hugging Face, bfloat16, sorted"] = hugging_face_loop(pipe, train=False, tuned=True)
    rates = {name: measure_rate(loop, texts) for name, loop in loops.items()}
    if commands:
        with tempfile.TemporaryDirectory() as folder:
            write_records(10 * records, Path(folder, "in.jsonl"), nlp)
            nlp.to_disk(f"{folder}/model")
            seconds = _run(
                *("spacy_gptre", "extract", f"{folder}/in.jsonl", "-o", f"{folder}/out.jsonl"),
                *("--model", f"{folder}/model"),
            )
        rates["extract, 10 times the input, with start-up"] = 10 * len(texts) / seconds
    return _rows("Inference", rates)


def time_training(
    component: Component, records: list[Record], precision: str, commands: bool
) -> Rows:
    config, setting = CONFIGS / f"{component}.cfg", f"components.{FACTORIES[component]}.precision"
    nlp = load_model_from_config(load_config(config, {setting: precision}), auto_fill=True)
    settings = registry.resolve(nlp.config.interpolate()["training"])
    examples = [
        Example(nlp.make_doc(record.text), record_to_doc(record, nlp)) for record in records
    ]
    nlp.initialize(lambda: examples)

    def update(texts: Sequence[str]) -> None:
        for batch in settings["batcher"](examples[: len(texts)]):
            nlp.update(batch, drop=settings["dropout"], sgd=settings["optimizer"])

    texts, pipe = [record.text for record in records], relation_pipes(nlp)[0]
    # Episodes draw only some of the sentences in a pass.
    share = sum(map(len, settings["batcher"](examples))) / len(examples)
    rates = {
        "Hugging Face, float32, padded": measure_rate(
            hugging_face_loop(pipe, train=True, tuned=False), texts
        ),
        "nlp.update": share * measure_rate(update, texts),
    }
    if precision != "float32":
        rates["Hugging Face, bfloat16, sorted"] = measure_rate(
            hugging_face_loop(pipe, train=True, tuned=True), texts
        )
    if commands:
        with tempfile.TemporaryDirectory() as folder:
            write_records(records, Path(folder, "train.spacy"), nlp)
            write_records(records[:16], Path(folder, "dev.spacy"), nlp)
            seconds = _run(
                *("spacy", "train", str(config), "--output", folder, "--training.max_epochs", "8"),
                *(f"--{setting}", precision),
                *("--paths.train", f"{folder}/train.spacy", "--paths.dev", f"{folder}/dev.spacy"),
            )
        rates["spacy train, 8 epochs, with start-up and saving"] = 8 * share * len(texts) / seconds
    return _rows("Training", rates)


def _pipeline(component: Component, records: list[Record], precision: str) -> Language:
    """A component that needs entities gets those of the records, from an entity ruler."""
    nlp = spacy.blank("en")
    if component != "joint":
        names = {each.text: each.label for record in records for each in record.entities}
        ruler: Any = nlp.add_pipe("entity_ruler")
        ruler.add_patterns([{"label": label, "pattern": name} for name, label in names.items()])
    nlp.add_pipe(FACTORIES[component], config={"precision": precision})
    if component == "fewshot":
        examples = [Example(nlp.make_doc(each.text), record_to_doc(each, nlp)) for each in records]
        teach_a_few(pipe_of(nlp, "gpt_fewshot"), examples, seed=0)
    return nlp


def measure_rate(loop: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    loop(texts[: min(32, len(texts) // 2)])  # load weights and allocate
    start = perf_counter()
    loop(texts)
    return len(texts) / (perf_counter() - start)


def _run(*arguments: str) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True)
    return perf_counter() - start


def _rows(title: str, rates: dict[str, float]) -> Rows:
    baseline = next(iter(rates.values()))
    return [[title, "", ""]] + [
        [f"  {name}", f"{rate:.1f}", f"{rate / baseline:.1f}"] for name, rate in rates.items()
    ]


if __name__ == "__main__":
    typer.run(main)
