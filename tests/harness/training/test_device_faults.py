"""A GPU that fails, is full or is missing is never taken for a damaged file."""

import pickle
import re
from unittest import mock

import pytest
import torch
from pretend_gpu import GPU, pretend_gpu

import cl_bench
from cl_bench.encoders.frozen import ImageEncoder, encoding_on
from cl_bench.training import devices
from support.processes import interrupted
from support.runs import run
from support.samples import digits, machines

NO_KERNELS = RuntimeError("CUDA error: no kernel image is available for execution on the device")
FAULTS = [RuntimeError("CUDA error: unspecified launch failure"), torch.OutOfMemoryError("Tried to allocate 2 GiB")]


@pytest.mark.parametrize("fault", FAULTS, ids=["error", "full"])
@pytest.mark.parametrize("place", ["inference.model.moved", "inference.model.restore_model"])
def test_a_finished_run_is_not_blamed_for_its_gpu(fault, place):
    folder = run("ncm", "split-digits").folder
    with (
        pretend_gpu(),
        mock.patch(f"cl_bench.{place}", side_effect=fault),
        pytest.raises(cl_bench.UsageError, match=r"cannot use cuda:0(.|\n)*not at fault") as caught,
    ):
        cl_bench.load(folder, device="cuda")
    assert not re.search("(?i)damaged|delete", str(caught.value))


@pytest.mark.parametrize("fault", FAULTS, ids=["error", "full"])
def test_nor_is_an_unfinished_one_which_goes_on_afterwards(fault, capsys):
    with interrupted(after=1):
        run("ncm", "split-digits")
    with (
        pretend_gpu(),
        mock.patch("cl_bench.training.strategy_runner.restore_model", side_effect=fault),
        pytest.raises(cl_bench.UsageError, match="not at fault"),
    ):
        run("ncm", "split-digits", device="cuda")
    run("ncm", "split-digits", quiet=False)
    assert "Resuming after experience 1" in capsys.readouterr().err


def test_apples_gpu_is_told_that_it_lacks_float64():
    lacking = TypeError("Cannot convert a MPS Tensor to float64 dtype")
    with pytest.raises(cl_bench.UsageError, match="cannot use mps"), devices.within_limits_of(torch.device("mps")):
        raise lacking


def test_a_pickled_classifier_opens_and_learns_without_its_gpu():
    rows = machines().drop(columns="id")
    x, y = rows.drop(columns="label"), rows.label
    model = cl_bench.Classifier("ncm").fit(x, y).set_params(device="cuda:7")
    with pytest.warns(UserWarning, match="so the model is on the CPU"):
        copy = pickle.loads(pickle.dumps(model)).partial_fit(x, y)
    assert (copy.predict(x) == model.predict(x)).all()


def test_a_gpu_without_kernels_is_passed_over_by_auto_and_refused_by_name():
    with (
        mock.patch.object(torch.cuda, "is_available", return_value=True),
        mock.patch.object(torch.cuda, "device_count", return_value=1),
        mock.patch.object(torch, "ones", side_effect=NO_KERNELS),
    ):
        with pytest.warns(UserWarning, match="cuda:0 is passed over.*no kernel image"):
            assert devices.choose_device("auto").type == "cpu"
        with pytest.raises(cl_bench.UsageError, match="no kernel image"):
            devices.choose_device("cuda")


def test_predict_and_encoders_use_no_tf32_and_a_gpu_has_its_own_features():
    seen, before = [], (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision())

    def note(module, inputs):
        seen.append((torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32))

    folder = run("finetune", "split-digits").folder
    encoder = ImageEncoder("flat", lambda name: torch.nn.Flatten(), None, 8)
    on_the_cpu = encoder.cache_key
    with pretend_gpu(), encoding_on(lambda: GPU):
        model = cl_bench.load(folder, device="cuda")
        with torch.nn.modules.module.register_module_forward_pre_hook(note):
            model.predict(digits().test.x[:2])
            answering = len(seen)
            encoder.encode(digits().test.x[:2].repeat(3, 1), None)
        assert encoder.cache_key != on_the_cpu
    assert (0 < answering < len(seen), set(seen)) == (True, {(False, False)})
    assert (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()) == before
