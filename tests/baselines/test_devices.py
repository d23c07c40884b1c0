"""Every strategy, scorer and policy under CUDA's rules of placement, and every strategy in bfloat16."""

import contextlib
import json
import math
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from pretend_gpu import pretend_gpu

import cl_bench
from cl_bench.common.randomness import isolated
from cl_bench.encoders.precision import has_bfloat16
from cl_bench.training import devices
from support.records import same, weights
from support.runs import UNLABELLED, built_in, run, small

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]

a_gpu = contextlib.nullcontext if torch.cuda.is_available() else pretend_gpu

SHORT = {"scenario.experiences": 2, "scenario.train_size": 100, "scenario.test_size": 30, "train.epochs": 1}
CASES = [(name, {}) for name in built_in(cl_bench.Strategy)] + [
    ("dgr", {"strategy.generator": "wgan-gp"}),
    ("vgr", {"strategy.generator": "wgan-gp"}),
    *((name, {"scenario.image_size": 16, "train.backbone": "conv"}) for name in ("openvae", "dgr")),
    ("limix", {"strategy.assignments": "0,0"}),
    ("openvae", {"strategy.sampler": "cone"}),
    ("replay", {"train.augment": "crop-flip", "train.backbone": "conv", "train.normalize": True}),
]
each_case = pytest.mark.parametrize(
    ("name", "options"), CASES, ids=[f"{n}{' ' * bool(o)}{[*o.values()][:1]}" for n, o in CASES]
)


def short_run(name, options, monkeypatch, **rest):
    monkeypatch.setattr("cl_bench_plugins.openvae_plus.plugin.MIN_REPLAY", 20)
    if name == "limix-student":
        return run(name, UNLABELLED, options={"train.epochs": 1} | options, **rest).metrics.mse
    return run(name, "split-digits", options=SHORT | small(name) | options, **rest).metrics.final_accuracy


def test_the_pretended_gpu_refuses_what_cuda_does():
    with pretend_gpu():
        there, here = torch.ones(3, device="cuda"), torch.ones(3)
        assert ((there * 2)[torch.tensor([0])].device, there.cpu().device.type) == (torch.device("cuda", 0), "cpu")
        assert (there + here.sum()).is_cuda
        for fault in (lambda: there + here, there.numpy, lambda: here[there.long()], lambda: torch.cat([here, there])):
            with pytest.raises((RuntimeError, TypeError), match="GPU"):
                fault()


@pytest.mark.slow
@each_case
def test_a_strategy_keeps_its_tensors_on_the_gpu(name, options, monkeypatch):
    with a_gpu():
        assert math.isfinite(short_run(name, options, monkeypatch, device="cuda"))


@pytest.mark.slow
def test_so_do_the_scorers_the_policies_and_an_online_stream():
    scorers = [name for name in built_in(cl_bench.Scorer) if name != "novelty"]
    with a_gpu():
        record = run("openvae", "open-world-digits", options=SHORT, scorers=scorers, device="cuda")
        assert (list(record.open_set), record.environment.device) == (scorers, torch.cuda.get_device_name(0))
        assert run("limix", "open-world-digits", options=SHORT, device="cuda").open_set["novelty"].auroc > 0
        for policy in built_in(cl_bench.Policy):
            assert run("ncm", "discover-digits", policy=policy, device="cuda").cost.labels_asked
        assert run("er-ace", "online", data="digits", device="cuda").metrics.anytime_accuracy > 0.1


@pytest.mark.slow
@each_case
def test_a_strategy_trains_in_bfloat16(name, options, monkeypatch):
    assert math.isfinite(short_run(name, options | {"train.precision": "bfloat16"}, monkeypatch, device="auto"))


def test_the_chosen_gpu_is_asked_about_bfloat16():
    current = []

    class Switch(mock.MagicMock):
        def __call__(self, device):
            current.append(device.index)
            return mock.MagicMock()

    with (
        mock.patch.object(torch.cuda, "device", Switch()),
        mock.patch.object(torch.cuda, "is_bf16_supported", side_effect=lambda including_emulation: current[-1] == 1),
    ):
        assert [has_bfloat16(torch.device("cuda", index)) for index in (0, 1)] == [False, True]


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["replay", "limix", "openvae"])
def test_one_seed_gives_one_result_on_a_gpu(name):
    options = SHORT | {"scenario.image_size": 32, "train.backbone": "conv"}
    assert same(*(weights(run(name, "split-digits", options=options, device="cuda", out=out)) for out in "ab"))


def test_on_a_gpu_convolutions_are_repeatable_and_in_full_float32():
    def flags():
        return torch.backends.cudnn.deterministic, torch.backends.cudnn.allow_tf32

    before = flags()
    with a_gpu(), isolated(0, torch.device("cuda", 0)):
        assert flags() == (True, False)
    assert flags() == before


def test_a_buffer_keeps_bytes_that_were_divided_as_cuda_does_it():
    pixels = torch.arange(256, dtype=torch.uint8).view(4, 1, 8, 8)
    x, y, memory = pixels * torch.tensor(1 / 255), torch.zeros(4).long(), cl_bench.data.Buffer(4)
    memory.add(x, y, y, priority=-torch.arange(4.0))
    assert not torch.equal(x, pixels / 255)
    assert torch.equal(memory.state_dict()["x"], pixels)


def test_mps_is_taken_where_it_is_and_its_lack_of_float64_is_explained():
    with mock.patch.object(torch.backends.mps, "is_available", side_effect=[False, True]):
        with pytest.raises(cl_bench.UsageError, match="needs a Mac"):
            devices.choose_device("mps")
        device = devices.choose_device("MPS")
    with pytest.raises(cl_bench.UsageError, match=r"(?s)float64.*--device cpu"), devices.within_limits_of(device):
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")


@pytest.mark.slow
def test_the_script_for_a_gpu_compares_a_device_with_the_cpu():
    code = "import gpu, json, pathlib; print(json.dumps(gpu.strategies(['ncm', 'l2p'], 'cpu', pathlib.Path.cwd())))"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2] / "benchmarks")}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True).stdout
    results = json.loads(printed.splitlines()[-1])
    assert [(one["passed"], one.get("same answers")) for one in results.values()] == [(True, 1.0)] * 2, results
