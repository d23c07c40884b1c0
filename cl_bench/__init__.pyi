from .common.errors import IncompatibleError, RunError, UsageError
from .interface.config import Config, RecipeConfig, Train
from .interface.hookspecs import hookimpl
from .interface.learner import (
    AnswersByComponent,
    Artifact,
    Context,
    Embeds,
    Generates,
    Learner,
    Reconstructs,
    ScoresNovelty,
)
from .interface.specs import Backbone, Dataset, Encoder, Scenario, Scorer, Strategy
from .methods.decorators import scorer, strategy
from .methods.method import Method
from .methods.state import Stateful
from .results.record import Record
from .trained.predictor import Prediction, Predictor
from .workflows.api import run
from .workflows.conformance import check
from .workflows.using import evaluate, export, learn, load

__all__ = [
    "AnswersByComponent",
    "Artifact",
    "Backbone",
    "Config",
    "Context",
    "Dataset",
    "Embeds",
    "Encoder",
    "Generates",
    "IncompatibleError",
    "Learner",
    "Method",
    "Prediction",
    "Predictor",
    "RecipeConfig",
    "Reconstructs",
    "Record",
    "RunError",
    "Scenario",
    "Scorer",
    "ScoresNovelty",
    "Stateful",
    "Strategy",
    "Train",
    "UsageError",
    "check",
    "evaluate",
    "export",
    "hookimpl",
    "learn",
    "load",
    "run",
    "scorer",
    "strategy",
]
