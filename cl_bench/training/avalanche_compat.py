"""What Avalanche's own plugins need from a run, and why some of them cannot have it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from avalanche.benchmarks.scenarios.generic_scenario import CLStream
from avalanche.core import SupervisedPlugin
from avalanche.evaluation.metrics import accuracy_metrics, loss_metrics
from avalanche.training import plugins as built_in
from avalanche.training.supervised.icarl import _ICaRLPlugin
from torch import nn

from ..common.errors import IncompatibleError
from ..data.batching import Batch
from ..data.tensors import detached_experience
from ..plugin.learner import Context, Learner

METRICS = ("Top1_Acc_Stream", "Top1_Acc_Exp", "Loss_Stream", "Loss_Exp")
GSS_REPLAY = 32  # the default of Avalanche's ReplayDataLoader
_MEANS = (built_in.CurrentDataNCMUpdate, built_in.MemoryNCMUpdate, built_in.NCMOracle, _ICaRLPlugin)
_COVARIANCES = (built_in.CurrentDataFeCAMUpdate, built_in.MemoryFeCAMUpdate, built_in.FeCAMOracle)
_NEEDS = (
    (_MEANS, "eval_classifier", "Avalanche's TrainEvalModel with an NCMClassifier"),
    (_COVARIANCES, "eval_classifier", "Avalanche's TrainEvalModel with a FeCAMClassifier"),
    (built_in.FeatureDistillationPlugin, "features", "Avalanche's FeatureExtractorModel"),
    (built_in.LFLPlugin, "get_features", "context.backbone()"),
)


def check(learner: Learner, context: Context) -> None:
    """Refuse, before any training, a plugin that would crash or do nothing."""
    for plugin in learner.plugins:
        if reason := _objection(plugin, learner.model, context):
            raise IncompatibleError(f"Avalanche's {type(plugin).__name__} cannot be used here: {reason}.")


def _objection(plugin: Any, model: nn.Module, context: Context) -> str | None:
    def is_stock(kind: type, method: str) -> bool:
        """A subclass that replaces the faulty method may have mended it."""
        return getattr(type(plugin), method, None) is getattr(kind, method)

    if is_stock(built_in.BiCPlugin, "before_train_dataset_adaptation"):
        return "it assigns to the data set of an experience, which Avalanche itself does not allow"
    if is_stock(built_in.GEMPlugin, "solve_quadprog") and find_spec("quadprog") is None:
        return "it needs a solver that Avalanche does not install. Run: pip install quadprog"
    if is_stock(built_in.SynapticIntelligencePlugin, "before_training_iteration") and context.device.type == "cpu":
        return (
            "on a CPU its snapshots are views of the live weights, so it does nothing. "
            "Clone them in a subclass, as cl-bench's own synaptic intelligence does"
        )
    if isinstance(plugin, built_in.GSS_greedyPlugin) and plugin.mem_size < context.train.batch_size + GSS_REPLAY:
        return f"its mem_size must hold a batch and the {GSS_REPLAY} samples that it replays with each"
    if isinstance(plugin, built_in.EarlyStoppingPlugin) and plugin.metric_name not in METRICS:
        return f"its metric_name must be one of {', '.join(METRICS)}"
    if isinstance(plugin, built_in.EvaluationPlugin) and plugin.strict_checks:
        return "strict_checks looks at the whole benchmark, which is sealed"
    if is_stock(built_in.FeatureDistillationPlugin, "before_backward") and plugin.mode == "mse":
        return "its mode mse fails in Avalanche itself. Use cosine"
    if isinstance(plugin, built_in.GenerativeReplayPlugin) and not hasattr(plugin.generator or model, "generate"):
        return "it needs a generator_strategy, or a model that can generate"
    for kinds, attribute, example in _NEEDS:
        if isinstance(plugin, kinds) and not hasattr(model, attribute):
            return f"it needs a model with {attribute}, such as {example}"
    return None


def in_stream(experience: Any, name: str) -> Any:
    """Metrics ask for the name of an experience's stream. This one is empty, so that it leads to nothing else."""
    experience.origin_stream = CLStream(name, [])
    return experience


def outline_benchmark(experience: Any, plugins: Sequence[Any], labels: Sequence[Sequence[int]], outputs: int) -> None:
    """iCaRL asks the benchmark for the classes. It gets the `labels` of the experiences so far, and no data.

    It sizes its means once, by the sum of the counts, so a last count stands for the rest of the model's `outputs`.
    """
    if any(isinstance(plugin, _ICaRLPlugin) for plugin in plugins):
        order = [label for part in labels for label in part]
        counts = [*map(len, labels), max(0, outputs - len(order))]
        experience.benchmark = SimpleNamespace(n_classes_per_exp=counts, classes_order=order)


@contextmanager
def unmeasured(plugins: Sequence[Any]) -> Iterator[None]:
    """Switch Avalanche's metrics off, as the labels of the exam are blank."""
    active = [plugin for plugin in plugins if isinstance(plugin, built_in.EvaluationPlugin) and plugin.active]
    for plugin in active:
        plugin.active = False
    try:
        yield
    finally:
        for plugin in active:
            plugin.active = True


def _wish(plugin: Any) -> tuple[str, str] | None:
    """The name of the stream that a plugin wants evaluated during training, and how often."""
    if hasattr(plugin, "val_stream_name"):
        return plugin.val_stream_name, getattr(plugin, "peval_mode", "epoch")
    if isinstance(plugin, built_in.LRSchedulerPlugin) and plugin.metric == "val_loss":
        return "valid", plugin.step_granularity
    return ("valid", "experience") if isinstance(plugin, built_in.EvaluationPlugin) else None


class Validation(SupervisedPlugin):
    """Evaluates on the current experience's validation data, with its labels, for the plugins that ask."""

    def __init__(self, plugins: Sequence[Any]) -> None:
        super().__init__()
        self.wishes = sorted(set(filter(None, map(_wish, plugins))))
        with warnings.catch_warnings(action="ignore"):  # that it has no logger
            metrics = (kind(experience=True, stream=True) for kind in (accuracy_metrics, loss_metrics))
            self.evaluator = built_in.EvaluationPlugin(*metrics, collect_all=False)
        self.data: Batch | None = None
        self.running = False

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.evaluator.reset_last_metrics()

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self._evaluate(strategy, "iteration")

    def after_training_epoch(self, strategy: Any, **kwargs: Any) -> None:
        self._evaluate(strategy, "epoch")

    def after_training(self, strategy: Any, **kwargs: Any) -> None:
        self._evaluate(strategy, "experience")

    def _evaluate(self, strategy: Any, period: str) -> None:
        for name in (name for name, wanted in self.wishes if wanted == period):
            if self.data is None or not len(self.data[1]):
                raise IncompatibleError("A plugin needs validation data, and this experience is too small to have any.")
            _, y, task = self.data
            index = strategy.experience.current_experience
            experience = detached_experience(self.data, index, y.unique().tolist(), task.unique().tolist())
            step = (strategy.mbatch, strategy.mb_output, strategy.loss)
            strategy.plugins.append(self.evaluator)
            self.running = True
            try:
                strategy.eval(in_stream(experience, name))
            finally:
                self.running = False
                strategy.plugins.remove(self.evaluator)
            strategy.mbatch, strategy.mb_output, strategy.loss = step
