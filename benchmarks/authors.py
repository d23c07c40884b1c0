"""Time an epoch of OpenVAE's MLP here and in its authors' code (Mundt et al. 2022), in turn on one thread.

`python benchmarks/authors.py FOLDER` takes a checkout of that code. Both learn the same grey images of MNIST, in
batches of 128 and in float32.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import timings
import torch
from torch.utils.data import DataLoader, TensorDataset

import cl_bench
from cl_bench.common.process import own_the_process
from cl_bench.planning.plan import Request, resolve
from cl_bench.training.job import build_scenario
from cl_bench.training.template import Template

ROUNDS, EPOCHS, BATCH = 5, 3, 128
OPTIONS = {"scenario.experiences": 1, "scenario.train_size": 12_000, "train.epochs": EPOCHS, "train.batch_size": BATCH}
UNUSED = ("cv2", "skimage", "skimage.filters")
"""What their augmentation imports, which is off."""


def timed(epoch: Callable[..., None], seconds: list[float]) -> Callable[..., None]:
    def wrapper(*arguments: object, **keywords: object) -> None:
        start = time.process_time()
        epoch(*arguments, **keywords)
        seconds.append(time.process_time() - start)

    return wrapper


def ours(seed: int) -> list[float]:
    seconds: list[float] = []
    epoch = timed(Template.training_epoch, seconds)
    with tempfile.TemporaryDirectory() as out, mock.patch.object(Template, "training_epoch", epoch):
        cl_bench.run("openvae", "split-mnist", seed=seed, options=OPTIONS, out=out, device="cpu", threads=1, quiet=True)
    return seconds


def use(checkout: Path) -> None:
    sys.path.insert(0, str(checkout))
    sys.modules |= dict.fromkeys(UNUSED, mock.Mock())


def commit_of(checkout: Path) -> str:
    return subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=checkout, text=True).strip()


def their_model(classes: int, *, grey: bool = True) -> tuple[Any, Any]:
    """The MLP and the default options, as their main.py sets them up."""
    from lib.cmdparser import parser
    from lib.Models.architectures import MLP
    from lib.Models.initialization import WeightInit

    options, channels = parser.parse_args(["--batch-size", str(BATCH)]), 1 if grey else 3
    options.gray_scale, options.out_channels = grey, channels
    model = torch.nn.DataParallel(MLP("cpu", classes, channels, options))
    WeightInit(options.weight_init).init_model(model)
    return model, options


def their_epoch(batches: Any, model: Any, optimizer: Any, options: Any, criterion: Any = None) -> None:
    from lib.Training.loss_functions import joint_loss_function
    from lib.Training.train import train

    with contextlib.redirect_stdout(io.StringIO()):
        source = mock.Mock(train_loader=batches)
        train(source, model, criterion or joint_loss_function, 0, optimizer, mock.Mock(), "cpu", options)


def theirs(seed: int) -> list[float]:
    torch.manual_seed(seed)
    samples = (
        build_scenario(resolve(Request(strategy="openvae", scenario="split-mnist", options=OPTIONS)))[0]
        .experiences[0]
        .train
    )
    data = TensorDataset(torch.from_numpy(samples.x) / 255, torch.from_numpy(samples.y))
    model, options = their_model(10)
    optimizer, seconds = torch.optim.Adam(model.parameters(), options.learning_rate), list[float]()
    for _ in range(EPOCHS):
        timed(their_epoch, seconds)(DataLoader(data, BATCH, shuffle=True), model, optimizer, options)
    return seconds


def alone(way: str, seed: int, checkout: Path) -> float:
    """In a process of its own, so that neither has the other's settings."""
    return float(timings.usage(Path(__file__).resolve(), checkout, way, seed).printed)


def main(checkout: Path) -> None:
    rounds = [{way: alone(way, seed, checkout) for way in ("ours", "theirs")} for seed in range(ROUNDS)]
    figures = {way: round(median(one[way] for one in rounds), 3) for way in rounds[0]}
    timings.store("authors", figures | {"rounds": ROUNDS, "commit": commit_of(checkout), "options": OPTIONS})
    print(figures)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(Path(sys.argv[1]).resolve())
    elif sys.argv[2] == "ours":
        own_the_process()
        print(median(ours(int(sys.argv[3]))))
    else:
        use(Path(sys.argv[1]))
        print(median(theirs(int(sys.argv[3]))))
