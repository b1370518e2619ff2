import subprocess
import sys

import pytest

MANY_SHAPES = """
import re, torch
from spacy_gptre.nn.projection import Projection

layer = Projection(768, 768).eval()
with torch.inference_mode():
    for lengths in (range(1, 50), range(50, 450)):
        for length in lengths:
            layer(torch.ones(length, 768))
        # Not ru_maxrss: a child starts with its parent's, which would hide the growth.
        print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_batches_of_ever_new_shapes_do_not_fill_memory():
    before, after = map(int, subprocess.check_output([sys.executable, "-c", MANY_SHAPES]).split())
    assert after - before < 250  # MB; 600 with the default caches
