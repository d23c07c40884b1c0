"""Ctrl-C in the middle of a write, and a stdout that is not UTF-8."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from cl_bench.common.files import atomic
from cl_bench.storage import checkpoint
from support.runs import own
from support.samples import machines, saved


def save_arrays(path, content):
    with atomic(path) as file:
        np.savez(file, **content)


@pytest.mark.parametrize("save", [checkpoint.save, save_arrays])
@pytest.mark.parametrize("writes", [0, 1, 3, 5])
def test_ctrl_c_at_any_write_stays_an_interrupt_and_leaves_the_old_file(monkeypatch, save, writes):
    count = iter(range(1000))

    class Interrupted(io.FileIO):
        def write(self, content):
            if next(count) == writes:
                raise KeyboardInterrupt
            return super().write(content)

    Path("file").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, mode: Interrupted(path, "w"))
        with pytest.raises(KeyboardInterrupt):
            save(Path("file"), {"a": torch.ones(9000), "b": torch.ones(9000)})
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("file", "old")]


@pytest.mark.slow
def test_a_stdout_in_cp1252_gets_utf_8():
    folder = own(saved(machines(("Łódź", "Kraków")), "Łódź.csv"), "ncm").folder
    record = json.loads((folder / "result.json").read_text("utf-8"))
    (folder / "result.json").write_text(json.dumps(record | {"label": "Łódź"}))
    for words in (["predict", folder, "Łódź.csv"], ["leaderboard", "runs", "--format", "html"]):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        result = subprocess.run([sys.executable, "-m", "cl_bench", *words], env=environment, capture_output=True)
        assert (result.returncode, "Łódź" in result.stdout.decode()) == (0, True), result.stderr
