"""What a plugin declares. A spec is light: it holds a `build` function, and imports torch only inside that."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar, get_args

from .config import Config, Preset

if TYPE_CHECKING:
    from .data import ArrayData, Sources, Stream
    from .learner import Context, Learner

Need = Literal["labels", "past_data", "task_id"]
Ability = Literal["classify", "embed", "reconstruct", "sample", "novelty"]
PRIVILEGES = ("past_data", "task_id")

# A name becomes a folder, and a part of `--set` keys and comma-separated lists.
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")

C = TypeVar("C", bound=Config)


@dataclass(frozen=True, kw_only=True)
class Spec:
    kind: ClassVar[str]
    name: str
    summary: str

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} cannot name a {self.kind}: use up to 64 of a-z, 0-9, '-' and '_'")

    def _check(self, attribute: str, allowed: object) -> None:
        wrong = set(getattr(self, attribute) or ()) - set(get_args(allowed))
        if wrong:
            raise ValueError(f"{attribute} of {self.name} holds {sorted(wrong)}; choose from {get_args(allowed)}")


@dataclass(frozen=True, kw_only=True)
class Configurable(Spec, Generic[C]):
    config: type[C] = Config  # type: ignore[assignment]
    version: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.config, type) and issubclass(self.config, Config)):
            raise ValueError(f"config of {self.name} must be a subclass of cl_bench.Config, not an instance or a dict")


@dataclass(frozen=True, kw_only=True)
class Strategy(Configurable[C]):
    """A continual-learning method."""

    kind: ClassVar[str] = "strategy"
    build: Callable[[C, Context], Learner]
    needs: Sequence[Need] = ("labels",)
    offers: Sequence[Ability] | None = None
    """What the model can do. If this is None, the model is inspected once it is built, still before any training."""
    presets: Mapping[Preset, Mapping[str, object]] = field(default_factory=dict)
    """Other defaults under a preset, as `strategy.` keys."""
    scorers: Sequence[str] = ()
    """The scorers that speak for it where a scenario asks about unknowns and the user names none, the best first."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("needs", Need)
        self._check("offers", Ability)
        self._check("presets", Preset)
        if any(not key.startswith("strategy.") for values in self.presets.values() for key in values):
            raise ValueError(f"presets of {self.name} may set only strategy.* keys: the scenario sets the budget")


@dataclass(frozen=True, kw_only=True)
class Scenario(Configurable[C]):
    """A stream of experiences, with its budget."""

    kind: ClassVar[str] = "scenario"
    build: Callable[[C, Sources], Stream]
    presets: Mapping[Preset, Mapping[str, object]] = field(default_factory=dict)
    """Each preset's `scenario.` and `train.` values."""
    labels: bool = True
    """False if the learner never gets a label, and is examined on its reconstructions."""
    takes_data: bool = False
    """True if the user supplies the data with `--data`."""
    scorers: Sequence[str] = ()
    """The scorers to run if neither the user nor the strategy names any. Empty if it asks nothing about unknowns."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("presets", Preset)


@dataclass(frozen=True, kw_only=True)
class Scorer(Configurable[C]):
    """A way to tell known from unknown. `build` returns an Avalanche plugin with `score(model, x)`."""

    kind: ClassVar[str] = "scorer"
    build: Callable[[C, Context], Any]
    needs: Sequence[Ability] = ("classify",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("needs", Ability)


@dataclass(frozen=True, kw_only=True)
class Dataset(Spec):
    """A named data set. `<data-dir>/<name>.npz` or `<data-dir>/<name>/` is used if it is there."""

    kind: ClassVar[str] = "dataset"
    fetch: Callable[[Path], ArrayData] | None = None
    """Obtain the data, given a scratch folder for downloads."""
    embedded: bool = False
    """True if `fetch` needs no network and is quick, so that its result need not be kept."""
    read: Callable[[Path], ArrayData] | None = None
    """Read `<data-dir>/<name>/`, if that is not a plain folder of classes."""
    source: str = ""
    """Where its makers publish it, for the message when it is missing."""
    canonical_order: bool = False
    """True if copies of it come in different orders. Each split is then sorted by the hashes of its samples."""
