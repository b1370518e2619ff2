import subprocess
import sys

import pytest

MANY_SHAPES = """
import resource, torch
from spacy_gptre.nn.projection import Projection

layer = Projection(768, 768).eval()
with torch.inference_mode():
    for lengths in (range(1, 50), range(50, 450)):
        for length in lengths:
            layer(torch.ones(length, 768))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
def test_batches_of_ever_new_shapes_do_not_fill_memory():
    before, after = map(int, subprocess.check_output([sys.executable, "-c", MANY_SHAPES]).split())
    assert after - before < 250  # MB; 600 with the default caches
