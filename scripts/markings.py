"""Compare the markings and ablations of Eberts (2019), with one short run of each."""

import json
import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

import spacy
import typer
from spacy.cli.train import train
from spacy.tokens import DocBin

from spacy_gptre.corpora.examples import make_corpus, read_references
from spacy_gptre.files import write_text
from spacy_gptre.output.table import format_table

CONFIG = Path(__file__).parents[1] / "configs" / "thesis-relcls.cfg"
# Without the language-model loss, a step takes a quarter less time.
SHORT_SCHEDULE = {
    "training.max_steps": 150,
    "training.batcher.size": 16,
    "components.gpt_relcls.model.lm_weight": 0,
    "components.gpt_relcls.threshold": 0.3,
}
VARIANTS: dict[str, dict[str, Any]] = {
    "entity_indicators": {},
    "appended_markers": {"marking": "appended_markers"},
    "distance_embeddings": {"marking": "distance_embeddings"},
    "mixed": {"marking": "mixed"},
    "segment_average": {"marking": "segment_average"},
    "entity_average": {"marking": "entity_average"},
    "none": {"marking": "none"},
    # A frozen backbone could not learn to read markers.
    "frozen": {"marking": "segment_average", "backbone_rate": 0},
    "entities_only": {"marking": "entities_only"},
    "random_weights": {"pretrained": "none"},
    "embeddings_only": {"pretrained": "embeddings"},
}


def main(train_file: Path, test_file: Path, output: Path, backbone: str, gpu_id: int = -1) -> None:
    """A variant that OUTPUT already holds, with the same settings, is not run again."""
    results = json.loads(output.read_text()) if output.exists() else {}
    for name, variant in VARIANTS.items():
        settings = SHORT_SCHEDULE | {
            "paths.train": str(train_file),
            "components.gpt_relcls.backbone": backbone,
            **{f"components.gpt_relcls.model.{key}": value for key, value in variant.items()},
        }
        run = {"settings": settings, "test_file": str(test_file)}
        if results.get(name, {}).get("run") != run:
            results[name] = {"run": run} | _train_and_score(settings, test_file, gpu_id)
            write_text(output, json.dumps(results, indent=1) + "\n")
    rows = [[name, f"{100 * each['relcls_semeval_f']:.1f}"] for name, each in results.items()]
    print(format_table([["variant", "official macro F1"], *rows]))


def _train_and_score(settings: dict[str, Any], test_file: Path, gpu_id: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        # spaCy insists on scoring a dev set, which chooses nothing here.
        dev_file = Path(folder, "dev.spacy")
        docs = islice(read_references(Path(settings["paths.train"]), spacy.blank("en")), 8)
        DocBin(docs=docs, store_user_data=True).to_disk(dev_file)
        train(CONFIG, folder, use_gpu=gpu_id, overrides=settings | {"paths.dev": str(dev_file)})
        nlp = spacy.load(Path(folder, "model-last"))
        return nlp.evaluate(list(make_corpus(test_file, gold_entities=True)(nlp)))


if __name__ == "__main__":
    typer.run(main)
