import gc

from cl_bench.results.collection import collect
from support.runs import run


def test_from_python_the_callers_objects_are_never_frozen():
    collect([run("finetune").folder])  # `support` has imported Avalanche in the same way
    assert gc.get_freeze_count() == 0
