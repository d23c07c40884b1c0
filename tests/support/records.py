"""Looking into records and checkpoints, and making variants of them."""

import functools
import json

import torch


def part(record, prefix):
    return {name: value for name, value in weights(record).items() if name.startswith(prefix)}


def numbers(record):
    """All of a record that the seed decides."""
    cost = record.cost.model_dump(exclude={"train_seconds", "eval_seconds", "peak_rss_bytes"})
    return record.model_dump(exclude={"cost"}) | cost


def weights(record):
    state = torch.load(record.folder / "checkpoint.pt", weights_only=True)["trainee"]["model"]
    return {name: value for name, value in state.items() if isinstance(value, torch.Tensor)}


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def variant(record, *, seed=0, accuracy=None, **changes):
    """A copy of a record as plain data, with dotted keys changed."""
    content = record.model_dump(mode="json")
    changes = {"seed": seed, **({} if accuracy is None else {"metrics.final_accuracy": accuracy}), **changes}
    for key, value in changes.items():
        *path, last = key.split(".")
        functools.reduce(dict.__getitem__, path, content)[last] = value
    return content


def write_records(folder, contents):
    for i, content in enumerate(contents):
        (folder / str(i)).mkdir(parents=True)
        (folder / str(i) / "result.json").write_text(json.dumps(content))
    return folder
