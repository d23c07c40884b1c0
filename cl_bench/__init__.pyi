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
from .interface.specs import Backbone, Dataset, Encoder, Policy, Scenario, Scorer, Strategy
from .methods.curves import log
from .methods.decorators import policy, scorer, strategy
from .methods.method import Method
from .methods.rounds import Round
from .methods.state import Stateful
from .results.frames import frame
from .results.record import Record
from .trained.predictor import Prediction, Predictor
from .workflows.api import run
from .workflows.conformance import check
from .workflows.using import discover, evaluate, export, learn, load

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
    "Policy",
    "Prediction",
    "Predictor",
    "RecipeConfig",
    "Reconstructs",
    "Record",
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
    "evaluate",
    "export",
    "frame",
    "hookimpl",
    "learn",
    "load",
    "log",
    "policy",
    "run",
    "scorer",
    "strategy",
]
