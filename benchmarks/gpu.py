"""Does every strategy work on a GPU, and how fast? `python benchmarks/gpu.py [DEVICE]`, which needs no download.

Each strategy has a short run there and on the CPU. The two draw other random numbers, so their figures need only be
near. The CPU's model must also give the same answers on the device. Exit 1 says that one of these failed.
"""

import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import timings
import timm
import torch
from safetensors.torch import save_file

import cl_bench
from cl_bench import data, networks
from cl_bench.common.process import own_the_process
from cl_bench.common.randomness import isolated
from cl_bench.plugin.registry import Registry
from cl_bench.training import devices

NEAR, SAME_ANSWERS = 0.15, 0.98
SHORT = {"scenario.experiences": 2, "scenario.train_size": 600, "train.epochs": 4}
WARM_UP = 3  # steps, which are not timed
RACES = {"resnet32": (32, 128, 60), "vit_base_patch16_224": (224, 32, 20)}  # the side, the batch and the steps


def random_weights(model: str, folder: Path) -> str:
    with isolated(0, torch.device("cpu")):
        save_file(timm.create_model(model, num_classes=0).state_dict(), folder / f"{model}.safetensors")
    (folder / "config.json").write_text(f'{{"architecture": "{model}", "pretrained_cfg": {{"tag": ""}}}}')
    return f"timm:{folder / model}.safetensors"


def _unlabelled(config: Any, sources: data.Sources) -> data.Stream:
    digits = sources.load("digits", train=600).map(lambda x: data.resize(x, (1, 16, 16)))
    return data.Stream(data.class_incremental(digits, 2), digits.classes)


def short_run(name: str, device: str, vit: str, out: Path) -> cl_bench.Record:
    warnings.simplefilter("ignore")
    common: dict[str, Any] = {"preset": "smoke", "device": device, "out": out, "quiet": True, "threads": 1}
    if "classify" not in (Registry().get(cl_bench.Strategy, name).spec.offers or ["classify"]):
        scenario = cl_bench.Scenario(name="unlabelled", summary="", build=_unlabelled, labels=False)
        return cl_bench.run(name, scenario, options={"train.epochs": 4}, **common)
    try:
        return cl_bench.run(name, "split-digits", options=SHORT, **common)
    except cl_bench.IncompatibleError:  # it needs a transformer
        options = SHORT | {"train.backbone": vit, "scenario.image_size": 32}
        return cl_bench.run(name, "split-digits", options=options, **common)


def compare(here: cl_bench.Record, there: cl_bench.Record, device: str) -> dict[str, Any]:
    if here.metrics.mse is not None:
        ratio = (there.metrics.mse or 0) / here.metrics.mse
        return {"cpu": here.metrics.mse, "device": there.metrics.mse, "passed": abs(ratio - 1) <= NEAR}
    x = data.Sources().load("digits").test.x
    first, second = (
        [answer.label for answer in cl_bench.load(here.folder, device=name).predict(x)] for name in ("cpu", device)
    )
    same = fmean(a == b for a, b in zip(first, second, strict=True))
    figures = {"cpu": here.metrics.final_accuracy or 0, "device": there.metrics.final_accuracy or 0}
    return figures | {
        "same answers": same,
        "passed": abs(figures["cpu"] - figures["device"]) <= NEAR and same >= SAME_ANSWERS,
    }


def strategies(names: list[str], device: str, folder: Path) -> dict[str, dict[str, Any]]:
    vit, results = random_weights("test_vit", folder), {}
    with ProcessPoolExecutor(max(1, min(8, (os.cpu_count() or 1) - 1)), get_context("spawn")) as pool:
        on_cpu = {name: pool.submit(short_run, name, "cpu", vit, folder / "cpu") for name in names}
        for name in names:
            try:
                there = short_run(name, device, vit, folder / "device")
                results[name] = compare(on_cpu[name].result(), there, device)
            except Exception as error:  # the others are still to be tried
                results[name] = {"error": repr(error), "passed": False}
            print(name, results[name], flush=True)
    return results


def _now(device: torch.device) -> float:
    if device.type != "cpu":
        torch.get_device_module(device).synchronize()
    return time.perf_counter()


def race(backbone: str, side: int, batch: int, steps: int, device: torch.device, folder: Path) -> dict[str, float]:
    """Milliseconds for a step of SGD: in a run, whose images are resized from 32 pixels, and in a bare loop."""
    count, marks = batch * (WARM_UP + steps), []
    images = data.Samples(
        np.random.default_rng(0).integers(0, 256, (count, 3, 32, 32), np.uint8), np.arange(count) % 10
    )

    @cl_bench.strategy("timed")
    class Timed(cl_bench.Method):
        """Notes the time after the warm-up and after the last step."""

        def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
            if strategy.clock.train_iterations + 1 in (WARM_UP, WARM_UP + steps):
                marks.append(_now(device))

    stream = data.Stream([data.Experience("noise", images, images[:10], 0)], list("0123456789"))
    scenario = cl_bench.Scenario(name="noise", summary="", build=lambda config, sources: stream)
    options = {"train.backbone": backbone, "train.batch_size": batch, "train.epochs": 1, "train.optimizer": "sgd"}
    options |= {"train.lr": 1e-3, "scenario.image_size": side}
    cl_bench.run(Timed, scenario, options=options, device=str(device), out=folder / "races", quiet=True)

    model = networks.classifier(backbone, (3, side, side), 10).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9)
    x, y = torch.rand(batch, 3, side, side, device=device), torch.arange(batch, device=device) % 10
    with isolated(0, device), devices.tuned(None):
        for step in range(1, WARM_UP + steps + 1):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
            if step in (WARM_UP, WARM_UP + steps):
                marks.append(_now(device))
    return {"ours": 1000 * (marks[1] - marks[0]) / steps, "bare": 1000 * (marks[3] - marks[2]) / steps}


def main(name: str = "cuda") -> None:
    start, device = time.perf_counter(), devices.choose_device(name)
    with tempfile.TemporaryDirectory() as scratch:
        folder, races = Path(scratch), {}
        results = strategies([entry.spec.name for entry in Registry().entries(cl_bench.Strategy)], name, folder)
        for model, (side, batch, steps) in RACES.items():
            backbone = random_weights(model, folder) if model.startswith("vit") else model
            sizes = (2, 2) if device.type == "cpu" else (batch, steps)  # on a CPU, this only tries the script
            races[model] = race(backbone, side, *sizes, device, folder)
            print(model, races[model], flush=True)
    seconds = round(time.perf_counter() - start)
    if device.type != "cpu":
        title = torch.cuda.get_device_name(device) if device.type == "cuda" else name
        timings.store(device.type, {"device": title, "seconds": seconds, "strategies": results, "milliseconds": races})
    failed = [name for name, result in results.items() if not result["passed"]]
    print(f"{len(results) - len(failed)} of {len(results)} strategies passed, in {seconds} seconds.")
    sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    own_the_process()
    try:
        main(*sys.argv[1:2])
    except cl_bench.UsageError as error:
        sys.exit(str(error))
