import os
import subprocess
import sys
from pathlib import Path

from cl_bench.common.files import atomic, write_text

KILLED = """
import os, pathlib
from cl_bench.common.files import atomic
with atomic(pathlib.Path("table.csv")):
    os._exit(9)
"""


def test_the_next_write_removes_what_a_killed_process_left_and_nothing_that_is_in_use_or_anothers():
    subprocess.run([sys.executable, "-c", KILLED], check=False)
    (left,) = Path().glob(".*.partial")
    recent, old = (Path(f".elsewhere-1-{digit * 32}.partial") for digit in "12")
    users = Path(".my-own-notes.partial")
    for file in (recent, old, users):
        file.touch()
    for file in (old, users):
        os.utime(file, (0, 0))
    with atomic(Path("first.csv")) as stream:
        write_text(Path("second.csv"), "")
        stream.write(b"whole")
    assert (set(Path().glob(".*.partial")), left.exists()) == ({recent, users}, False)
    assert Path("first.csv").read_text() == "whole"


def test_a_folder_is_listed_once_however_many_files_it_is_given(monkeypatch):
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: listed.append(folder.name) or glob(folder, pattern))
    for number in range(6):
        write_text(Path("odd" if number % 2 else "even", f"{number}.txt"), "")
    assert listed == ["even", "odd"]
