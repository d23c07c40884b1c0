import json
import tempfile
from pathlib import Path

import pytest

from support.records import write_records
from support.runs import run


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """A real run with scorers and artifacts."""
    return run("openvae", "open-world-digits", out=tmp_path_factory.mktemp("runs"), options={"scenario.experiences": 3})


@pytest.fixture
def boards(cli):
    """The tables of some records, as plain data."""

    def rank(contents, flags=""):
        folder = write_records(Path(tempfile.mkdtemp(dir=".")), contents)
        return json.loads(cli("leaderboard --format json", folder, flags).out)

    return rank
