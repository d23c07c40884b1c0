"""Small runs, and the strategies and scenarios that they are made of."""

import numpy as np
import torch
from avalanche.core import SupervisedPlugin

import cl_bench
from cl_bench.data import Experience, Stream
from cl_bench.plugin.config import Train
from cl_bench.plugin.registry import Registry

from .samples import tiny_vit

CPU = torch.device("cpu")


class Stateless(cl_bench.Stateful, SupervisedPlugin):
    """A plugin that can be resumed, as it carries nothing."""

    saved = ()


def run(strategy, scenario="digits-domains", **rest):
    return cl_bench.run(strategy, scenario, **{"preset": "smoke", "quiet": True, "device": "cpu", **rest})


def toy(build, **rest):
    return cl_bench.Strategy(name="toy", summary="A toy", build=lambda config, context: build(context), **rest)


def with_plugins(*plugins, **rest):
    return toy(lambda context: cl_bench.Learner(model=context.backbone(), plugins=plugins), **rest)


def context(shape=(1, 8, 8), labels=10, task_labels=False, **train):
    return cl_bench.Context(
        input_shape=shape, num_labels=labels, train=Train(**train), device=CPU, task_labels=task_labels
    )


def _unlabelled(config, sources):
    """The embedded digits at 16 x 16, large enough for SSIM."""
    data = sources.load("digits", train=300, test=60).map(lambda x: x.repeat(2, 2).repeat(2, 3))
    domains = {"a": data, "b": data.map(np.invert), "c": data.map(lambda x: x[:, :, ::-1].copy())}
    return Stream([Experience(name, domains[name].train, domains[name].test) for name in config.order], data.classes)


class _Order(cl_bench.Config):
    order: str = "ab"


UNLABELLED = cl_bench.Scenario(name="unlabelled", summary="No labels", config=_Order, build=_unlabelled, labels=False)


def without_labels(strategy, order="ab", epochs=8, **options):
    options = {f"strategy.{key}": value for key, value in options.items()}
    budget = {"scenario.order": order, "train.epochs": epochs, "train.batch_size": 32}
    return run(strategy, UNLABELLED, options=budget | options)


def build(name, shape=(1, 8, 8), **options):
    """The learner of a strategy, outside a run."""
    spec = Registry().get(cl_bench.Strategy, name).spec
    return spec.build(spec.config(**options), context(shape))


def own(data, strategy=None, **rest):
    """A run on the user's own data, with every default."""
    return cl_bench.run(strategy, data=data, **{"quiet": True, "device": "cpu", **rest})


def built_in(kind):
    return [entry.spec.name for entry in Registry().entries(kind) if entry.plugin.distribution == "cl-bench"]


ON_A_VIT = ("l2p", "dualprompt", "coda-prompt", "sd-lora")
_SMALL = {
    "analytic": {"strategy.features": 140},
    "open-limix": {"strategy.steps": 5, "strategy.rehearsals": 1},
    "patch-lda": {"strategy.filters": 8},
    "ewc": {"strategy.fisher_samples": 8},
    "gdumb": {"strategy.epochs": 1},
    "openpixelvae": {"strategy.pixel_channels": 3, "strategy.pixel_levels": 2},
    "slca": {"strategy.alignment_epochs": 1},
    "vcl": {"strategy.test_samples": 2},
    "ranpac": {"strategy.projections": 50},
}


def small(strategy):
    """The options with which a built-in strategy runs quickly."""
    return tiny_vit() if strategy in ON_A_VIT else _SMALL.get(strategy, {})
