"""Imported as a library, cl-bench leaves the process as it found it."""

import gc
import json
import subprocess
import sys
from pathlib import Path

import pytest

from cl_bench.storage.collection import collect
from support.runs import run
from support.samples import machines, saved, write_image_folder

HOST = """
import csv, gc, json, logging, os, random, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, torch
from PIL import Image

def state():
    tiny = torch.full((2**20,), 1e-40)
    return {
        "random": hash(random.getstate()),
        "numpy": np.random.get_state()[1].tolist(),
        "torch": torch.get_rng_state().tolist(),
        "threads": torch.get_num_threads(),
        "denormals": [sys.float_info.min / 2, int((tiny * 2 > 0).sum()) if done else 2**20],
        "csv": csv.field_size_limit(),
        "pillow": Image.MAX_IMAGE_PIXELS,
        "gc": [gc.isenabled(), gc.get_freeze_count()],
        "folder": os.getcwd(),
        "logging": logging.root.manager.disable,
        "stand-ins": [
            name for name, module in list(sys.modules.items()) if name.startswith("avalanche")
            for value in vars(module).values() if type(value) is type(sys) and value.__spec__ is None
        ],
    }

done = False  # torch's threads must first start within the run
torch.set_num_threads(2)
before = state()
import cl_bench
cl_bench.run("replay", data="machines.csv", preset="smoke")
model = cl_bench.load(cl_bench.run("ncm", data="photos").folder)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(model.predict, ["photos"] * 8))
done = True
print(json.dumps([before, state()]))
"""


def test_from_python_the_callers_objects_are_never_frozen():
    collect([run("finetune").folder])  # `support` has imported Avalanche in the same way
    assert gc.get_freeze_count() == 0


@pytest.mark.slow
def test_the_host_is_the_same_before_and_after():
    saved(machines(), "machines.csv")
    write_image_folder(Path("photos"), {0: "zero", 1: "one"})
    result = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    before, after = json.loads(result.stdout)
    assert after == before
