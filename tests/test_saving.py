import json
import os
import shutil
import subprocess
import sys

import pytest
import spacy

from spacy_gptre import GptreError
from spacy_gptre.files import write_files

from .fewshot_helpers import HIRED, MATCHING, train_fewshot, untaught
from .helpers import SPAN_PAIR, TEXT, TRIPLE, make_nlp, save_checkpoint, train, triples

ADAPTED = SPAN_PAIR | {"adapter_rank": 4}
PROGRAM = """
import multiprocessing, sys
import spacy

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    nlp = spacy.load(sys.argv[1])
    for doc in [nlp(sys.argv[2]), *nlp.pipe([sys.argv[2]], n_process=2)]:
        print([(each.head.text, each.label, each.tail.text) for each in doc._.relations])
"""


def scores(nlp):
    return [each.score for each in nlp(TEXT)._.relations]


def test_loads_offline_in_a_new_process_without_importing_us(backbone, tmp_path):
    copy = shutil.copytree(backbone, tmp_path / "backbone")
    train(copy).to_disk(tmp_path / "pipeline")
    shutil.rmtree(copy)
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    command = [sys.executable, "program.py", "pipeline", TEXT]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=200)
    assert output.splitlines() == [str([TRIPLE])] * 2


def test_bytes_round_trip(nlp):
    copy = make_nlp("never/loaded").from_bytes(nlp.to_bytes())
    assert scores(copy) == scores(nlp) != []
    assert copy.get_pipe("gpt_joint_re").backbone == nlp.get_pipe("gpt_joint_re").backbone


def test_loading_reads_the_folder_at_once(saved, tmp_path):
    nlp = spacy.load(shutil.copytree(saved, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    assert triples(nlp(TEXT)) == [TRIPLE]


def test_adapters_save_whole_or_alone(backbone, tmp_path):
    nlp = train(backbone, model=ADAPTED, precision="float32")
    nlp.to_disk(tmp_path / "whole")
    assert scores(spacy.load(tmp_path / "whole")) == scores(nlp) != []

    write_files(nlp.get_pipe("gpt_joint_re").bundle.to_files(adapter_only=True), tmp_path / "alone")
    alone = make_nlp(backbone, weights=str(tmp_path / "alone"), precision="float32")
    assert scores(alone) == pytest.approx(scores(nlp), abs=0.01)
    other = save_checkpoint("bert", tmp_path / "other", seed=1)
    with pytest.raises(GptreError, match="differs"):
        make_nlp(other, weights=str(tmp_path / "alone"))(TEXT)


@pytest.mark.parametrize("n_layers", [1, 5])
def test_a_shortened_backbone_saves_whole_or_alone(backbone, tmp_path, n_layers):
    nlp = train_fewshot(backbone, MATCHING | {"adapter_rank": 4, "n_layers": n_layers}, steps=2)
    nlp.to_disk(tmp_path / "whole")
    bundle = nlp.get_pipe("gpt_fewshot").bundle
    write_files(bundle.to_files(adapter_only=True), tmp_path / "alone")
    found = []
    for name in ("whole", "alone"):
        loaded, pipe = untaught(tmp_path / name, threshold=0, precision="float32")
        pipe.add_examples("R1", HIRED)
        assert len(pipe.bundle.network.encoder.layers) == min(n_layers, 2)
        found.append([each.score for each in loaded("Bo hired Kelmo.")._.relations])
    assert found[0] == pytest.approx(found[1], abs=0.01) != []


def test_a_changed_backbone_is_not_saved_as_an_adapter(nlp):
    with pytest.raises(GptreError, match="adapter_rank"):
        nlp.get_pipe("gpt_joint_re").bundle.to_files(adapter_only=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", json.dumps({"version": 2}), "version 2.*Upgrade"),
        ("model.json", "{", "damaged"),
        ("head.safetensors", "", "damaged"),
        ("tokenizer.json", "{", "damaged"),
    ],
)
def test_damaged_or_newer_weights_are_refused(saved, tmp_path, name, content, message):
    copy = shutil.copytree(saved, tmp_path / "copy")
    (copy / "gpt_joint_re" / name).write_text(content)
    with pytest.raises(GptreError, match=message):
        spacy.load(copy)


def test_unknown_weights_are_refused(tmp_path):
    with pytest.raises(GptreError, match="does not name one model"):
        make_nlp("", weights=str(tmp_path / "nothing"))(TEXT)
