"""What a plugin declares. A spec is light: it holds a `build` function, and imports torch only inside that."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

from .config import Config, Preset
from .learner import Context, Learner

Need = Literal["labels", "past_data", "task_id", "pretrained", "own_features", "boundaries"]
Ability = Literal["classify", "embed", "reconstruct", "sample", "novelty"]
PRIVILEGES = ("past_data", "task_id", "pretrained", "own_features")

# A name becomes a folder, and a part of `--set` keys and comma-separated lists.
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")

DECLARED = "cl_bench_spec"
"""The attribute in which a decorated class or function holds its spec."""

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
    """A continual-learning method. The decorator `strategy` makes one from a class.

    Attributes:
        name: What it is run by: up to 64 of a-z, 0-9, - and _.
        summary: One line for `cl-bench list`.
        config: The class of its options.
        version: Raise it when something other than its code changes its results.
        build: `build(config, context)` returns a `Learner`.
        needs: `labels`; `boundaries`, if it cannot learn online; and the privileges `past_data`, `task_id`,
            `pretrained` (weights that only it has) and `own_features` (fixed features that only it has).

    Examples:
        >>> def build(config, context):
        ...     return cl_bench.Learner(model=context.backbone())
        >>> plain = cl_bench.Strategy(name="plain", summary="Fine-tuning", build=build)
        >>> cl_bench.run(plain, "split-digits", preset="smoke", quiet=True).strategy.name
        'plain'
    """

    kind: ClassVar[str] = "strategy"
    build: Callable[[C, Context], Learner]
    needs: Sequence[Need] = ("labels",)
    offers: Sequence[Ability] | None = None
    """What the model can do. If this is None, the model is inspected once it is built, still before any training."""
    presets: Mapping[Preset, Mapping[str, object]] = field(default_factory=dict)
    """Other defaults under a preset, as `strategy.` keys."""
    scorers: Sequence[str] = ()
    """The scorers that speak for it where a scenario asks about unknowns and the user names none, the best first."""
    takes_new_features: bool = False
    """True if `learn` may add inputs at the end of a vector, for new category values. Earlier samples had 0 there."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("needs", Need)
        self._check("offers", Ability)
        self._check("presets", Preset)
        if any(not key.startswith("strategy.") for values in self.presets.values() for key in values):
            raise ValueError(f"presets of {self.name} may set only strategy.* keys: the scenario sets the budget")


@dataclass(frozen=True, kw_only=True)
class Scenario(Configurable[C]):
    """A stream of experiences, with its budget.

    Attributes:
        name: What it is run by: up to 64 of a-z, 0-9, - and _.
        summary: One line for `cl-bench list`.
        config: The class of its options.
        version: Raise it when something other than its code changes its results.
        build: `build(config, sources)` gets a `cl_bench.data.Sources`, and returns a `cl_bench.data.Stream`.

    Examples:
        >>> def build(config, sources):
        ...     digits = sources.load("digits")
        ...     return data.Stream(data.class_incremental(digits, 2), digits.classes)
        >>> halves = cl_bench.Scenario(name="halves", summary="", build=build, presets={"smoke": {"train.epochs": 1}})
        >>> len(cl_bench.run("finetune", halves, preset="smoke", quiet=True).accuracy_matrix)
        2
    """

    kind: ClassVar[str] = "scenario"
    build: Callable[[C, Any], Any]
    presets: Mapping[Preset, Mapping[str, object]] = field(default_factory=dict)
    """Each preset's `scenario.` and `train.` values."""
    labels: bool = True
    """False if the learner never gets a label, and is examined on its reconstructions."""
    takes_data: bool = False
    """True if the user supplies the data with `--data`."""
    scorers: Sequence[str] = ()
    """The scorers to run if neither the user nor the strategy names any. Empty if it asks nothing about unknowns."""
    strategy: str | None = None
    """The strategy that `cl-bench run` takes if the user names none."""
    default_for_data: bool = False
    """True if `cl-bench run` takes it where the user gives `--data` and no scenario."""
    unnamed: Mapping[str, object] = field(default_factory=dict)
    """The `scenario.` values that it has when it is taken in that way."""
    policy: str | None = None
    """For a stream of discovery: the policy that asks if the user names none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("presets", Preset)


@dataclass(frozen=True, kw_only=True)
class Scorer(Configurable[C]):
    """A way to tell known from unknown. The decorator `scorer` makes one from a function.

    Attributes:
        name: What it is run by: up to 64 of a-z, 0-9, - and _.
        summary: One line for `cl-bench list`.
        config: The class of its options.
        version: Raise it when something other than its code changes its results.
        build: `build(config, context)` returns an Avalanche plugin with `score(model, x)`.
        needs: What the model must be able to do.

    Examples:
        >>> class Brightness(cl_bench.Method):
        ...     def score(self, model, x):
        ...         return x.flatten(1).mean(1)
        >>> bright = cl_bench.Scorer(name="bright", summary="The mean pixel", build=Brightness)
        >>> list(cl_bench.run("finetune", "open-world-digits", scorers=bright, preset="smoke", quiet=True).open_set)
        ['bright']
    """

    kind: ClassVar[str] = "scorer"
    build: Callable[[C, Context], Any]
    needs: Sequence[Ability] = ("classify",)
    default_for_features: bool = False
    """True if it comes first among the default scorers of a run on an encoder's features."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("needs", Ability)


@dataclass(frozen=True, kw_only=True)
class Policy(Configurable[C]):
    """Which unlabelled samples to ask about, and what to guess for the rest. The decorator `policy` makes one.

    Attributes:
        name: What it is run by: up to 64 of a-z, 0-9, - and _.
        summary: One line for `cl-bench list`.
        config: The class of its options.
        version: Raise it when something other than its code changes its results.
        build: `build(config, context)` is called anew for each round. It returns a function from a `Round` to a label
            for each of its samples, with -1 for those that are not to be learned.
        needs: What the model must be able to do.

    Examples:
        >>> silent = cl_bench.Policy(name="silent", summary="Never ask", build=lambda *_: lambda round: round.answers)
        >>> cl_bench.run("ncm", "discover-digits", policy=silent, quiet=True).metrics.classes_found
        0.0
    """

    kind: ClassVar[str] = "policy"
    build: Callable[[C, Context], Callable[[Any], Any]]
    needs: Sequence[Ability] = ("classify",)
    all_labels: bool = False
    """True if it may ask beyond the budget. That is a privilege, and its rows are not ranked."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("needs", Ability)


@dataclass(frozen=True, kw_only=True)
class Dataset(Spec):
    """A named data set. `<data-dir>/<name>.npz` or `<data-dir>/<name>/` is used if it is there.

    Attributes:
        name: What it is run by: up to 64 of a-z, 0-9, - and _.
        summary: One line for `cl-bench list`.

    Examples:
        >>> def fetch(scratch):
        ...     return data.from_arrays(np.random.RandomState(0).rand(40, 3), np.arange(40) % 2)
        >>> noise = cl_bench.Dataset(name="noise", summary="Nothing to learn", fetch=fetch, embedded=True)
        >>> data.Sources().read(noise).shape
        (3,)
    """

    kind: ClassVar[str] = "dataset"
    fetch: Callable[[Path], Any] | None = None
    """Obtain the data, given a scratch folder for downloads. It may return the path of tables that it wrote there."""
    embedded: bool = False
    """True if `fetch` needs no network and is quick, so that its result need not be kept."""
    read: Callable[[Path], Any] | None = None
    """Read `<data-dir>/<name>/`, if that is not a plain folder of classes. It may return a `FileListing`."""
    folder: str | None = None
    """The name of its folder as its makers publish it, which is looked for too."""
    source: str = ""
    """Where its makers publish it, for the message when it is missing."""
    checksum: str | None = None
    """Of its files' bytes, as the message gives it when they differ. Other files cannot then take its name."""
    canonical_order: bool = False
    """True if copies of it come in different orders. Each split is then sorted by the hashes of its samples."""


@dataclass(frozen=True, kw_only=True)
class Network(Spec):
    """It is chosen by its name, or by `name:argument`. `build` gets the whole of what was chosen."""

    version: int = 1
    pattern: str | None = None
    """A regular expression for further names that it answers to."""


@dataclass(frozen=True, kw_only=True)
class Backbone(Network):
    """A network for `train.backbone`, without its last layer.

    Attributes:
        name: It is chosen as `name` or `name:argument`.
        summary: One line for `cl-bench list`.
        version: Raise it when something other than its code changes its results.
        pattern: A regular expression for further names that it answers to.

    Examples:
        >>> def build(name, shape, width):
        ...     return torch.nn.Flatten(), int(np.prod(shape))
        >>> cl_bench.check(cl_bench.Backbone(name="pixels", summary="No hidden layer", build=build))[0].status
        'ok'
    """

    kind: ClassVar[str] = "backbone"
    build: Callable[[str, tuple[int, ...], float], tuple[Any, int]]
    """`build(name, shape, width)` returns a module, and the number of features that it gives."""
    pretrained: bool = False
    """True if it comes with trained weights. It then normalises its inputs itself."""


@dataclass(frozen=True, kw_only=True)
class Encoder(Network):
    """A frozen network for `scenario.encoder`, whose features take the place of the images or the texts.

    Attributes:
        name: It is chosen as `name` or `name:argument`.
        summary: One line for `cl-bench list`.
        version: Raise it when something other than its code or its weights changes its features.
        pattern: A regular expression for further names that it answers to.

    Examples:
        >>> def build(name):
        ...     return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten())
        >>> cl_bench.check(cl_bench.Encoder(name="quarters", summary="Mean colours", build=build))[0].status
        'ok'
    """

    kind: ClassVar[str] = "encoder"
    build: Callable[[str], Any]
    """`build(name)` returns a module from RGB images to (n, features), with the same weights every time.

    Its attributes `side` (224), `mean` (0), `std` (1) and `interpolation` (bilinear) say what it wants made of pixels
    in [0, 1]. If it has `set_input_size(height, width)`, that is called before any image is passed.
    `crop` (1) is the middle share of a photograph that it reads: of the shorter side or, with `squash`, of both.
    Its `settings`, if it has any, are text that changes with whatever else shapes the features, for the cache.
    """
    medium: Literal["image", "text"] = "image"
    """With `text`, the module takes a list of strings. Its last `counts` (0) features are counts of words."""
    default: str | None = None
    """The name that is built for text, or for photographs, when the user gives no `scenario.encoder`."""
    default_side: int | None = None
    """The size that photographs are then read at."""
    default_for_english: str | None = None
    """The name that takes the place of `default` for text that is all English."""


@dataclass(frozen=True, kw_only=True)
class Metric(Spec):
    """A figure of a finished run. The decorator `metric` makes one from a function.

    Attributes:
        name: What it is chosen by: up to 64 of a-z, 0-9, - and _.
        summary: What it means, in a sentence.
        compute: `compute(record)` returns a number, or None where the figure is not defined.
        higher_is_better: How it ranks.
        digits: The decimals that a table shows.

    Examples:
        >>> steps = cl_bench.Metric(name="steps", summary="The updates", compute=lambda record: record.cost.steps)
        >>> cl_bench.check(steps)[0].status
        'ok'
    """

    kind: ClassVar[str] = "metric"
    compute: Callable[[Any], float | None]
    higher_is_better: bool = True
    title: str = ""
    """The heading of its column. By default it is the name."""
    factor: float = 1
    """What a table multiplies it by, such as 100 for a rate."""
    digits: int = 3
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The values that it can take."""
    spread: bool = True
    """Whether a table shows how it varies from seed to seed."""
    of_scorer: bool = False
    """True if it reads the record's first scorer. A table then puts the row's scorer first, and names it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "title", self.title or self.name)

    def text(self, value: float) -> str:
        return f"{value * self.factor:z,.{self.digits}f}"


def declared(value: Any) -> Any:
    """The spec of a decorated class or function. Anything else stands for itself."""
    # Neither `isinstance` nor `getattr` is used on it, as they wake a module that is loaded lazily.
    return vars(value).get(DECLARED, value) if issubclass(type(value), type | FunctionType) else value
