"""One job, done in several ways: a 2 x 400 MLP on split-fashion, with the same data, batch size, rate and steps."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from statistics import fmean
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor, nn
from torchvision import datasets, transforms

import cl_bench
from cl_bench.common.process import import_avalanche
from cl_bench.data import Stream
from cl_bench.networks import adam, classifier
from cl_bench.planning.plan import Request, resolve
from cl_bench.training import devices
from cl_bench.training.job import build_scenario

BATCH, LR, MEMORY, STRENGTH = 128, 1e-3, 500, 150.0


class Outcome(NamedTuple):
    seconds: float
    """Of training alone."""
    steps: int
    learned: float
    """The mean accuracy on each experience, right after it."""
    final: float


class Job:
    def __init__(self, epochs: int, backbone: str = "mlp", train_size: int | None = None) -> None:
        self.epochs, self.backbone = epochs, backbone
        self.options = {"train.epochs": epochs, "train.backbone": backbone, "scenario.train_size": train_size}
        request = Request(strategy="finetune", scenario="split-fashion", options=self.options)
        self.stream: Stream = build_scenario(resolve(request))[0]

    def ours(self, strategy: str, seed: int, *, without: Sequence[str] = (), precision: str = "float32") -> Outcome:
        """`without` leaves the "optimizer" (not fused, with denormal floats) or the "products" as torch has them."""
        options = self.options | {"strategy.lr": LR, "strategy.schedule": "constant", "train.precision": precision}
        options |= {"strategy.fisher_samples": 60_000} if strategy == "ewc" else {}  # all of them, as Avalanche's
        with ExitStack() as stack:
            out = stack.enter_context(tempfile.TemporaryDirectory())
            if "optimizer" in without:
                stack.enter_context(mock.patch("torch.set_flush_denormal"))
                stack.enter_context(
                    mock.patch.object(cl_bench.Context, "optimizer", lambda _, weights: torch.optim.Adam(weights, LR))
                )
            if "products" in without:
                stack.enter_context(mock.patch.dict(os.environ, CL_BENCH_MATMUL="torch"))
            record = cl_bench.run(
                strategy, "split-fashion", seed=seed, options=options, out=out, device="cpu", threads=1, quiet=True
            )
        accuracy = record.by_experience["accuracy"]
        learned = fmean(stage.new or 0 for stage in accuracy)
        return Outcome(record.cost.train_seconds, record.cost.steps, learned, accuracy[-1].all or 0)

    def _timed(self, model: nn.Module, learn: Callable[[int], int]) -> Outcome:
        seconds, steps, rows = 0.0, 0, []
        for index in range(len(self.stream.experiences)):
            start = time.perf_counter()
            steps += learn(index)
            seconds += time.perf_counter() - start
            with torch.no_grad():
                tests = [experience.test for experience in self.stream.experiences[: index + 1]]
                answers = [model.eval()(torch.from_numpy(t.x) / 255)[:, : 2 * index + 2].argmax(1) for t in tests]
            rows.append([float((answer.numpy() == t.y).mean()) for answer, t in zip(answers, tests, strict=True)])
        return Outcome(seconds, steps, fmean(row[-1] for row in rows), fmean(rows[-1]))

    def _model(self, seed: int) -> nn.Module:
        torch.manual_seed(seed)
        return classifier(self.backbone, self.stream.input_shape, 10)

    def bare(self, seed: int, *, compiled: bool = False) -> Outcome:
        """The least that torch needs, with cl-bench's optimizer and products. Compiling is not counted."""
        model = self._model(seed)

        def loss(x: Tensor, y: Tensor) -> Tensor:
            return nn.functional.cross_entropy(model(x), y)

        fast = torch.compile(loss, dynamic=False) if compiled else loss
        if compiled:
            fast(torch.rand(BATCH, *self.stream.input_shape), torch.zeros(BATCH, dtype=torch.long)).backward()

        def learn(index: int) -> int:
            train, optimizer = self.stream.experiences[index].train, adam(model.train().parameters(), LR)
            x, y = torch.from_numpy(train.x), torch.from_numpy(train.y)
            for _ in range(self.epochs):
                for batch in torch.randperm(len(y)).split(BATCH):
                    optimizer.zero_grad()
                    (fast if len(batch) == BATCH else loss)(x.index_select(0, batch) / 255, y[batch]).backward()
                    optimizer.step()
            return self.epochs * -(-len(y) // BATCH)

        with devices.tuned(1):
            return self._timed(model, learn)

    def _torchvision(self, split: str) -> Any:
        """torchvision's own class, which decodes through PIL, around the samples that cl-bench uses."""
        parts = [getattr(experience, split) for experience in self.stream.experiences]
        data = datasets.FashionMNIST.__new__(datasets.FashionMNIST)
        data.data = torch.cat([torch.from_numpy(part.x[:, 0]) for part in parts])
        data.targets = torch.cat([torch.from_numpy(part.y) for part in parts])
        data.transform = data.target_transform = None
        return data

    def stock(self, strategy: str, seed: int) -> Outcome:
        """Avalanche's own strategies, without the metrics and the progress bar that they have by default."""
        import_avalanche()
        from avalanche import training
        from avalanche.benchmarks import nc_benchmark

        to_tensor = {"train_transform": transforms.ToTensor(), "eval_transform": transforms.ToTensor()}
        data = (self._torchvision("train"), self._torchvision("test"))
        benchmark = nc_benchmark(*data, n_experiences=5, task_labels=False, shuffle=False, **to_tensor)
        kind, options = {
            "finetune": (training.Naive, {}),
            "ewc": (training.EWC, {"ewc_lambda": STRENGTH / 2}),  # its penalty lacks the factor 1/2
            "replay": (training.Replay, {"mem_size": MEMORY}),
        }[strategy]
        model = self._model(seed)
        with warnings.catch_warnings(action="ignore"):
            learner = kind(
                model=model,
                optimizer=torch.optim.Adam(model.parameters(), LR),
                criterion=nn.CrossEntropyLoss(),
                train_mb_size=BATCH,
                train_epochs=self.epochs,
                evaluator=training.plugins.EvaluationPlugin(),
                **options,
            )

        def learn(index: int) -> int:
            before = learner.clock.train_iterations
            learner.optimizer.state.clear()
            learner.train(benchmark.train_stream[index])
            return int(learner.clock.train_iterations - before)

        return self._timed(model, learn)
