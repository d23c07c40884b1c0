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


def _with_accuracy(content, accuracy, drop):
    """Every experience ends at `accuracy`, and was better by `drop` until the last exam."""
    size = len(content["accuracy_matrix"])
    along = [accuracy + drop] * (size - 1) + [accuracy]
    content["accuracy_matrix"] = [[value] * (t + 1) + [None] * (size - t - 1) for t, value in enumerate(along)]
    content["by_experience"]["accuracy"] = [dict.fromkeys(("base", "new", "all"), value) for value in along]
    content["metrics"] |= dict.fromkeys(("final_accuracy", "pooled_accuracy", "balanced_accuracy"), accuracy)
    content["metrics"] |= {
        "average_incremental_accuracy": sum(along) / size,
        "forgetting": drop,
        "backward_transfer": -drop,
    }


def variant(record, *, seed=0, accuracy=None, drop=0, **changes):
    """A copy of a record as plain data, with dotted keys changed. With another `accuracy`, it agrees with itself."""
    content = record.model_dump(mode="json")
    if accuracy is not None:
        _with_accuracy(content, accuracy, drop)
    changes = {"seed": seed, **changes}
    for key, value in changes.items():
        *path, last = key.split(".")
        functools.reduce(dict.__getitem__, path, content)[last] = value
    return content


def write_records(folder, contents):
    for i, content in enumerate(contents):
        (folder / str(i)).mkdir(parents=True)
        (folder / str(i) / "result.json").write_text(json.dumps(content))
    return folder


def seeds(record, name, accuracies, **changes):
    """The runs of one row."""
    return [
        variant(record, seed=i, accuracy=value, **{"strategy.name": name}, **changes)
        for i, value in enumerate(accuracies)
    ]
