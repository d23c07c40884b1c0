"""Make a full run in the code of OpenVAE's authors (Mundt et al. 2022): `python benchmarks/their_run.py FOLDER`.

FOLDER is a checkout of that code. Its main.py trains the MLP with its own defaults, on our copy of the data. Only what
it draws and saves is left out, and it is examined after each task, where it would be after each epoch. It gets
the same kernels for matrix products and for Adam as our runs do.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import authors
import timings
import torch
from torch.utils.data import TensorDataset

from cl_bench import data
from cl_bench.common.process import own_the_process
from cl_bench.training import devices

NAMES = {"mnist": "MNIST", "fashion-mnist": "FashionMNIST"}
EPOCHS = 120
METHODS = {
    "supervised-vae": "--incremental-data True --generative-replay True",
    "upper-bound": "--incremental-data True --train-incremental-upper-bound True",
}
UNUSED = ("wget", "libmr", "seaborn", "lib.Utility.visualization", "lib.Utility.utils", "torch.utils.tensorboard")
"""What downloads, fits tails, draws and saves."""


def tensors(name: str, channels: int) -> list[TensorDataset]:
    source = data.Sources().load(name)
    return [
        TensorDataset((torch.from_numpy(part.x) / 255).repeat(1, channels, 1, 1), torch.from_numpy(part.y))
        for part in (source.train, source.test)
    ]


@torch.no_grad()
def accuracy_at_the_mean(model: Any, batches: Any) -> float:
    """How we answer. Their exam answers from one draw of z."""
    right = torch.cat([model.classifier(model.encode(x)[0]).argmax(1) == y for x, y in batches])
    return float(right.double().mean())


def run(method: str, name: str, channels: int, seed: int) -> dict[str, list[float]]:
    """The accuracy on the classes so far, after each task."""
    import main
    from lib.Datasets import datasets
    from lib.Training.validate import validate

    found: dict[str, list[float]] = {"drawn": [], "mean": []}

    def exam(source: Any, model: Any, criterion: Any, epoch: int, *rest: Any) -> tuple[float, float]:
        if (epoch + 1) % EPOCHS == 0:
            found["drawn"].append(validate(source, model, criterion, epoch, *rest)[0] / 100)
            found["mean"].append(accuracy_at_the_mean(model.module, source.val_loader))
            print(f"After {epoch + 1} epochs: {found}", file=sys.stderr)
        return 0, 0

    line = f"main.py --architecture MLP --workers 0 --epochs {EPOCHS} --dataset {NAMES[name]} {METHODS[method]}"
    line += " --gray-scale True" * (channels == 1)
    with (
        devices.tuned(threads=1),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        mock.patch.object(sys, "argv", line.split()),
        mock.patch.object(getattr(datasets, NAMES[name]), "get_dataset", return_value=tensors(name, channels)),
        mock.patch.multiple(main, validate=exam, SummaryWriter=silent_writer),
        mock.patch.object(torch.optim, "Adam", partial(torch.optim.Adam, fused=True)),
    ):
        torch.manual_seed(seed)
        main.main()
    return found


def silent_writer(folder: str) -> mock.Mock:
    Path(folder).mkdir(parents=True)
    return mock.Mock()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", choices=METHODS, default="supervised-vae")
    parser.add_argument("--data", dest="name", choices=NAMES, default="mnist")
    parser.add_argument("--channels", type=int, choices=(1, 3), default=3)
    parser.add_argument("--seed", type=int, default=0)
    settings = vars(parser.parse_args())
    checkout = settings.pop("folder").resolve()
    authors.use(checkout)
    sys.modules |= dict.fromkeys(UNUSED, mock.Mock())
    own_the_process()
    start = time.process_time()
    result = {"accuracy": run(**settings), "seconds": round(time.process_time() - start)}
    stored = (timings.load("their_run") or {}).get("runs", [])
    runs = [*(one for one in stored if one["settings"] != settings), {"settings": settings, **result}]
    timings.store("their_run", {"commit": authors.commit_of(checkout), "runs": runs})
