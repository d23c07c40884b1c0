import pytest

from support.runs import run


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """A real run with scorers and artifacts."""
    return run("openvae", "open-world-digits", out=tmp_path_factory.mktemp("runs"), options={"scenario.experiences": 3})
