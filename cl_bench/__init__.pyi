from .api import discover, edit, evaluate, export, forget, learn, load
from .checks.conformance import check
from .common.errors import IncompatibleError, RunError, UsageError
from .inference.classifier import Classifier
from .inference.predictor import Prediction, Predictor
from .plugin.config import Config, FadingConfig, RecipeConfig, Train
from .plugin.decorators import metric, policy, scorer, strategy
from .plugin.hookspecs import hookimpl
from .plugin.learner import (
    AnswersByComponent,
    Artifact,
    Context,
    Embeds,
    Generates,
    Learner,
    Reconstructs,
    Refits,
    ScoresNovelty,
)
from .plugin.logged_values import log
from .plugin.method import Method
from .plugin.rounds import Round
from .plugin.specs import Backbone, Dataset, Encoder, Metric, Policy, Scenario, Scorer, Strategy
from .plugin.state import Stateful
from .reporting.frames import frame
from .storage.record import Record
from .training.launch import run

__all__ = [
    "AnswersByComponent",
    "Artifact",
    "Backbone",
    "Classifier",
    "Config",
    "Context",
    "Dataset",
    "Embeds",
    "Encoder",
    "FadingConfig",
    "Generates",
    "IncompatibleError",
    "Learner",
    "Method",
    "Metric",
    "Policy",
    "Prediction",
    "Predictor",
    "RecipeConfig",
    "Reconstructs",
    "Record",
    "Refits",
    "Round",
    "RunError",
    "Scenario",
    "Scorer",
    "ScoresNovelty",
    "Stateful",
    "Strategy",
    "Train",
    "UsageError",
    "check",
    "discover",
    "edit",
    "evaluate",
    "export",
    "forget",
    "frame",
    "hookimpl",
    "learn",
    "load",
    "log",
    "metric",
    "policy",
    "run",
    "scorer",
    "strategy",
]
