"""cl-bench: one stream, one budget and one sealed exam for every continual-learning method.

Importing this package loads neither torch nor Avalanche.
"""

from typing import TYPE_CHECKING

from .config import Config, RecipeConfig
from .errors import RunError, UsageError
from .hookspecs import hookimpl
from .lazy import lazy_names
from .learner import AnswersByComponent, Artifact, Context, Embeds, Generates, Learner, Reconstructs, ScoresNovelty
from .specs import Dataset, Scenario, Scorer, Strategy

if TYPE_CHECKING:
    from .api import learn, load, run
    from .conformance import check
    from .engine.predictor import Prediction, Predictor
    from .results.record import Record
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "api": ["learn", "load", "run"],
            "conformance": ["check"],
            "engine.predictor": ["Prediction", "Predictor"],
            "results.record": ["Record"],
        },
    )

__all__ = [
    "AnswersByComponent",
    "Artifact",
    "Config",
    "Context",
    "Dataset",
    "Embeds",
    "Generates",
    "Learner",
    "Prediction",
    "Predictor",
    "RecipeConfig",
    "Reconstructs",
    "Record",
    "RunError",
    "Scenario",
    "Scorer",
    "ScoresNovelty",
    "Strategy",
    "UsageError",
    "check",
    "hookimpl",
    "learn",
    "load",
    "run",
]
