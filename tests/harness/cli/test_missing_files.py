import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[2] / "fixtures/format-3/table"
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from cl_bench.cli import main; main()"


@pytest.mark.parametrize("command", ["run", "learn", "forget", "evaluate", "discover --labels 3 --output groups"])
def test_a_missing_file_is_refused_before_torch_is_imported(command):
    arguments = [*command.split(), *([] if command == "run" else [RUN]), "--data", "absent.csv"]
    result = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *arguments], capture_output=True, text=True)
    assert (result.returncode, "absent.csv is no file" in result.stderr) == (2, True), result.stderr
