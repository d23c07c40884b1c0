"""What makes a step faster must not change what it computes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cl_bench.encoders.precision import has_bfloat16
from cl_bench.training import matmul
from support.records import weights
from support.runs import Stateless, run, with_plugins

SIDES = st.sampled_from([0, 1, 15, 130, 200])


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@given(SIDES, SIDES, SIDES, st.booleans(), st.booleans(), st.sampled_from([0, 1, 2]))
def test_products_through_onednn_agree_with_double_precision(n, k, m, flip_a, flip_b, bias_axes):
    a = torch.randn(k, n).T if flip_a else torch.randn(n, k)
    b = torch.randn(m, k).T if flip_b else torch.randn(k, 2 * m)[:, ::2] if bias_axes == 2 else torch.randn(k, m)
    bias, slope = torch.randn([n, m][2 - bias_axes :]), torch.randn(n, m)

    def results(dtype):
        inputs = [part.detach().to(dtype).requires_grad_() for part in (bias, a, b)]
        output = torch.addmm(*inputs) + inputs[1] @ inputs[2]
        return [part.float() for part in (output, *torch.autograd.grad(output, inputs, slope.to(dtype)))]

    with matmul.through_onednn():
        ours = results(torch.float32)
    torch.testing.assert_close(ours, results(torch.float64), rtol=1e-4, atol=1e-3)


def test_a_device_without_bfloat16_gets_a_warning(monkeypatch):
    monkeypatch.setattr("cl_bench.training.execution.has_bfloat16", lambda device: False)
    with pytest.warns(UserWarning, match="float32 would be much faster"):
        run("finetune", options={"train.precision": "bfloat16", "train.epochs": 1})


@pytest.mark.filterwarnings("ignore:This device has no bfloat16")
def test_bfloat16_is_for_training_alone_and_is_in_the_record():
    seen = set()

    class Watches(Stateless):
        def after_forward(self, strategy, **kwargs):
            seen.add(("train", strategy.mb_output.dtype))

        def after_eval_forward(self, strategy, **kwargs):
            seen.add(("exam", strategy.mb_output.dtype))

    mixed = run(with_plugins(Watches()), options={"train.precision": "bfloat16"})
    assert seen == {("train", torch.bfloat16), ("exam", torch.float32)}
    assert mixed.train["precision"] == "bfloat16"
    assert {value.dtype for value in weights(mixed).values()} == {torch.float32}
    assert mixed.metrics.final_accuracy == pytest.approx(run(with_plugins()).metrics.final_accuracy, abs=0.03)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("kernel", ["torch", "onednn"])
def test_the_kernel_can_be_chosen_and_is_in_the_record(monkeypatch, kernel):
    calls, linear = [], matmul._linear
    monkeypatch.setenv("CL_BENCH_MATMUL", kernel)
    monkeypatch.setattr(matmul, "_linear", lambda *parts: calls.append(1) or linear(*parts))
    assert run("finetune", options={"train.epochs": 1}).environment.matmul == kernel
    assert (len(calls) > 10) == (kernel == "onednn")


def test_a_hosts_process_keeps_torchs_kernel_even_where_another_is_faster(monkeypatch):
    monkeypatch.delenv("CL_BENCH_MATMUL", raising=False)
    monkeypatch.setattr(matmul, "_is_faster", lambda: True)
    assert run("finetune", options={"train.epochs": 1}).environment.matmul == "torch"


def test_a_kernel_that_fails_its_self_test_is_not_used(monkeypatch):
    monkeypatch.setenv("CL_BENCH_MATMUL", "onednn")
    monkeypatch.setattr(matmul, "_linear", lambda a, b, bias: a.new_zeros(len(a), b.shape[1]))
    monkeypatch.setattr(matmul, "passes_self_test", matmul.passes_self_test.__wrapped__)
    with pytest.warns(UserWarning, match="failed its self-test"):
        assert matmul.kernel() == "torch"


@pytest.mark.parametrize("native", [True, False])
def test_a_processor_that_only_emulates_bfloat16_does_not_have_it(monkeypatch, native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_supported", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert has_bfloat16(torch.device("cpu")) == native
