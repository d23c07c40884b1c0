import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cl_bench.data import Buffer, Stream, batches, class_incremental, tensor_dataset
from support.runs import CPU
from support.samples import digits
from support.stock import stock_strategy


def numbered(n, y=None):
    return torch.arange(n).float()[:, None], torch.zeros(n).long() if y is None else y, torch.zeros(n).long()


@given(st.integers(2, 70), st.integers(2, 20))
def test_an_epoch_has_every_sample_once_and_no_batch_of_one(n, size):
    parts = [x for x, _, _ in batches(tensor_dataset(*numbered(n)), size, CPU, shuffle=True)]
    assert sorted(torch.cat(parts)[:, 0].tolist()) == list(range(n))
    assert min(map(len, parts)) > 1


def test_whole_batches_equal_avalanches_own_samples():
    dataset = tensor_dataset(torch.randint(256, (9, 1, 4, 4), dtype=torch.uint8), torch.arange(9), torch.ones(9).long())
    fast, slow = (next(batches(data, 9, CPU)) for data in (dataset, dataset.subset(range(9))))
    assert all(torch.equal(ours, theirs) for ours, theirs in zip(fast, slow, strict=True))
    assert fast[0].max() <= 1


def test_only_an_unchanged_data_set_stays_on_the_fast_path():
    dataset = tensor_dataset(*numbered(4))
    assert dataset.train().eval().tensors is not None
    assert dataset.replace_current_transform_group(lambda x: x).tensors is None
    assert dataset.concat(dataset).tensors is None


def test_a_stream_is_a_real_avalanche_benchmark():
    data = digits()
    benchmark = Stream(class_incremental(data, 1), data.classes).benchmark()
    strategy = stock_strategy(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10)), [], epochs=15)
    strategy.train(benchmark.train_stream[0])
    results = strategy.eval(benchmark.test_stream)
    assert next(value for key, value in results.items() if key.startswith("Top1_Acc_Stream")) > 0.7


def test_the_buffer_is_a_uniform_sample_of_all_that_was_added():
    buffer = Buffer(1000)
    for part in zip(*(column.split(700) for column in numbered(10_000)), strict=True):
        buffer.add(*part)
    kept = buffer.sample(5000, CPU)[0][:, 0]
    assert len(kept.unique()) == len(buffer) == 1000
    assert kept.histc(4, 0, 10_000).tolist() == pytest.approx([250] * 4, abs=50)


def test_a_balanced_buffer_gives_a_rare_class_all_the_room_it_can_use():
    buffer = Buffer(23, balanced=True)
    buffer.add(*numbered(100))
    buffer.add(*numbered(53, torch.tensor([1] * 50 + [2] * 3)))
    assert buffer.sample(23, CPU)[1].bincount().tolist() == [10, 10, 3]


@pytest.mark.parametrize(("x", "size"), [(torch.arange(8.0).view(2, 4) / 255, 1), (torch.randn(2, 4), 4)])
def test_the_buffer_returns_exactly_what_it_got_and_packs_pixels(x, size):
    buffer, restored = Buffer(5), Buffer(5)
    buffer.add(x, torch.arange(2), torch.zeros(2).long(), logits=2 * x)
    restored.load_state_dict(buffer.state_dict())
    kept, y, _, logits = restored.sample(2, CPU)
    assert torch.equal(kept, x[y])
    assert torch.equal(logits, 2 * x[y])
    assert buffer.state_dict()["x"].element_size() == size
