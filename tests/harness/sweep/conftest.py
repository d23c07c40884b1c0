from pathlib import Path

import pytest

TROUBLE = """
import os, pathlib, signal, time
import cl_bench

def build(trouble):
    def make(config, context):
        from avalanche.core import SupervisedPlugin

        class Plugin(SupervisedPlugin):
            def before_training_exp(self, strategy, **kwargs):
                if strategy.clock.train_exp_counter == 2:
                    trouble()
            def state_dict(self):
                return {}
            def load_state_dict(self, state):
                pass

        return cl_bench.Learner(model=context.backbone(), plugins=[Plugin()])
    return make

def wait_once():
    flag = pathlib.Path(os.environ["FLAG"])
    if not flag.exists():
        flag.write_text(f"{os.getpid()} {os.getppid()}")
        time.sleep(300)

@cl_bench.hookimpl
def cl_bench_strategies():
    yield cl_bench.Strategy(name="raises", summary="", build=build(lambda: 1 / 0))
    yield cl_bench.Strategy(name="dies", summary="", build=build(lambda: os.kill(os.getpid(), signal.SIGKILL)))
    yield cl_bench.Strategy(name="waits", summary="", build=build(wait_once))
    yield cl_bench.Strategy(name="wants-ids", summary="", build=build(int), needs=("labels", "task_id"))
"""


@pytest.fixture
def trouble(tmp_path, monkeypatch):
    """A plugin file of strategies that go wrong in their third experience. `waits` writes its process ids to this."""
    Path("trouble.py").write_text(TROUBLE)
    monkeypatch.setenv("FLAG", str(tmp_path / "flag"))
    return tmp_path / "flag"


@pytest.fixture(autouse=True)
def one_kernel(monkeypatch):
    """Workers are compared with runs in this process, which is a host's."""
    monkeypatch.setenv("CL_BENCH_MATMUL", "torch")
