"""A request for a run, and its resolution into specs and validated options. Nothing here reads data."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from ..common.errors import IncompatibleError, UsageError
from ..common.wording import suggest
from ..plugin.config import PATCH_ENCODERS, Config, Inputs, Preset, RecipeConfig, Train
from ..plugin.registry import Entry, Plugin, Registry
from ..plugin.specs import Backbone, Configurable, Dataset, Policy, Scenario, Scorer, Strategy
from . import options

MAX_SEED = 2**32 - 1
_FOR_IMAGES = ("train.backbone", "train.augment", "train.normalize", "scenario.image_size")

S = TypeVar("S", bound=Configurable[Any])


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for. With names in place of specs, it can be sent to another process."""

    strategy: str | Strategy[Any]
    scenario: str | Scenario[Any]
    seed: int = 0
    preset: str = "standard"
    scorers: Sequence[str | Scorer[Any]] | None = None
    """None for the defaults of the strategy and scenario."""
    policy: str | Policy[Any] | None = None
    """None for the scenario's default, if it has one."""
    data: Sequence[str] = ()
    options: Mapping[str, object] = field(default_factory=dict)
    plugins: Sequence[Path] = ()
    data_dir: Path | None = None
    out: Path = Path("runs")
    device: str = "auto"
    threads: int | None = None
    label: str | None = None
    """The name of a sweep's entry."""
    varied: Sequence[str] = ()
    """The keys of `options` that a sweep's grid sets."""
    risk: int | None = None
    """The experience, counted from 1, whose forgetting is analysed."""
    probe_every: int | None = None
    """The steps between two looks at the old experiences' validation data."""
    tuning: bool = False
    """Examine on the validation data, and never on the test data."""
    downloads: bool = True


@dataclass(frozen=True)
class Configured(Generic[S]):
    spec: S
    config: Config
    plugin: Plugin


@dataclass(frozen=True, kw_only=True)
class Plan:
    request: Request
    registry: Registry
    strategy: Configured[Strategy[Any]]
    scenario: Configured[Scenario[Any]]
    scorers: Sequence[Configured[Scorer[Any]]]
    policy: Configured[Policy[Any]] | None
    train: Train
    inputs: Inputs
    """The values that the scenario's own options do not hold."""


def resolve(request: Request, registry: Registry | None = None, *, encoded: bool = False) -> Plan:
    """Check every name and value, and that the parts can work together. `encoded` says that the data has an encoder."""
    registry = registry or Registry(request.plugins)
    check_numbers(request)
    strategy = registry.get(Strategy, request.strategy)
    scenario = registry.get(Scenario, request.scenario)
    _check_data(request, scenario.spec, registry)
    _check_pair(strategy.spec, scenario.spec)
    _check_risk(request, strategy.spec, scenario.spec)
    if request.probe_every is not None and not scenario.spec.labels:
        raise IncompatibleError(f"--probe-every measures accuracy, and {scenario.spec.name} has no labels. Drop it.")
    preset: Any = request.preset
    given = options.flatten(request.options)
    values = {**scenario.spec.presets.get(preset, {}), **_preset_of(strategy.spec, preset, given), **given}
    usual = getattr(scenario.spec.config.model_fields.get("encoder"), "default", None)
    if usual == "auto" and _asks_for_pixels(values):
        values = {"scenario.encoder": None} | values
    encoded = encoded or str(values.get("scenario.encoder")).lower() not in ("none", "null", "auto")
    if encoded:  # the preset's values for images do not suit features
        values = {key: value for key, value in values.items() if key in given or key not in _FOR_IMAGES}
    scorers = _choose_scorers(request, strategy.spec, scenario.spec, registry, encoded=encoded)
    shared = {key: values.pop(key) for key in list(values) if key in shared_keys(scenario.spec)}
    if values.get("scenario.encoder") in PATCH_ENCODERS:  # the scenario then gives its images as they are
        shared["scenario.encoder"], values["scenario.encoder"] = values["scenario.encoder"], None
    configs: dict[str, type[Config]] = {
        "strategy": strategy.spec.config,
        "scenario": scenario.spec.config,
        "train": Train,
    }
    policy = _choose_policy(request, strategy.spec, scenario.spec, registry)
    configs |= {} if policy is None else {"policy": policy.spec.config}
    options.check_keys(values, configs | {f"scorer.{entry.spec.name}": entry.spec.config for entry in scorers})

    def part(entry: Entry[S], prefix: str) -> Configured[S]:
        return Configured(entry.spec, options.configure(entry.spec.config, prefix, values), entry.plugin)

    train = options.configure(Train, "train", values)
    try:
        registry.network(Backbone, train.backbone)
    except UsageError as error:
        names = ", ".join(entry.spec.name for entry in registry.entries(Backbone))
        raise UsageError(f"train.backbone={train.backbone} is not allowed. {error}\nThere are {names}.") from error
    return Plan(
        request=request,
        registry=registry,
        strategy=part(strategy, "strategy"),
        scenario=part(scenario, "scenario"),
        scorers=[part(entry, f"scorer.{entry.spec.name}") for entry in scorers],
        policy=None if policy is None else part(policy, "policy"),
        train=train,
        inputs=options.configure(Inputs, "scenario", shared),
    )


def _asks_for_pixels(values: Mapping[str, object]) -> bool:
    """True if the options are those of a network that reads the images itself."""
    convolutional = not str(values.get("train.backbone", "mlp")).startswith("mlp")
    return convolutional or str(values.get("train.augment", "none")).lower() != "none"


def shared_keys(scenario: Scenario[Any]) -> list[str]:
    return [f"scenario.{name}" for name in Inputs.model_fields if name not in scenario.config.model_fields]


def _preset_of(strategy: Strategy[Any], preset: Preset, given: Mapping[str, object]) -> dict[str, object]:
    """The strategy's preset, without the parts of its recipe that the user has set as `train.` keys."""
    follows = strategy.config.inherited() if issubclass(strategy.config, RecipeConfig) else []
    taken = {f"strategy.{name}" for name in follows if f"train.{name}" in given}
    return {key: value for key, value in strategy.presets.get(preset, {}).items() if key not in taken}


def under_recipe(strategy: Configured[Strategy[Any]], train: Train) -> tuple[Configured[Strategy[Any]], Train]:
    """The strategy with its recipe filled in from `train`, and the `train.` values that it then runs with."""
    if not isinstance(strategy.config, RecipeConfig):
        return strategy, train
    config = strategy.config.following(train)
    return replace(strategy, config=config), train.model_copy(update=config.overrides())


def check_scorer(scorer: Scorer[Any], strategy: str, offers: Collection[str], registry: Registry) -> None:
    missing = sorted(set(scorer.needs) - set(offers))
    if missing:
        usable = [entry.spec.name for entry in registry.entries(Scorer) if set(entry.spec.needs) <= set(offers)]
        raise IncompatibleError(
            f"The scorer {scorer.name} needs a model that offers {' and '.join(missing)}, and {strategy} does not. "
            f"It can serve: {', '.join(usable) or 'no scorer'}."
        )


def check_numbers(request: Request) -> None:
    presets = get_args(Preset)
    if request.preset not in presets:
        hint = suggest(request.preset, presets)
        raise UsageError(f"There is no preset {request.preset!r}.{hint} Choose from {', '.join(presets)}.")
    if not 0 <= request.seed <= MAX_SEED:
        raise UsageError(f"The seed must be from 0 to {MAX_SEED}, not {request.seed}.")
    if request.probe_every is not None and request.probe_every < 1:
        raise UsageError(f"--probe-every must be at least 1, not {request.probe_every}.")
    if request.threads is not None and not 1 <= request.threads <= 1024:
        raise UsageError(f"--threads must be from 1 to 1024, not {request.threads}.")


def _check_data(request: Request, scenario: Scenario[Any], registry: Registry) -> None:
    if request.data and not scenario.takes_data:
        takers = ", ".join(entry.spec.name for entry in registry.entries(Scenario) if entry.spec.takes_data)
        raise UsageError(
            f"{scenario.name} brings its own data and takes no --data, as {takers or 'other scenarios'} do. "
            "To say where its files are, use --data-dir."
        )
    if scenario.takes_data and not request.data:
        raise UsageError(
            f"{scenario.name} needs --data: a data set's name, a table, an .npz file or a folder of classes."
        )


def check_present(arguments: Iterable[str], registry: Registry) -> None:
    """Refuse a `--data` argument that names nothing. One that carries its data is a subclass of `str`."""
    names = [entry.spec.name for entry in registry.entries(Dataset)]
    for argument in (one for one in arguments if type(one) is str and one not in names):
        if not argument or not Path(argument).expanduser().exists():
            raise UsageError(
                f"--data {argument} is no file, no folder and no data set's name.{suggest(argument, names)}"
            )


def _check_pair(strategy: Strategy[Any], scenario: Scenario[Any]) -> None:
    if not scenario.labels and "labels" in strategy.needs:
        raise IncompatibleError(f"{strategy.name} needs labels, and {scenario.name} gives none. Choose another pair.")
    examined = "classify" if scenario.labels else "reconstruct"
    if strategy.offers is not None and examined not in strategy.offers:
        raise IncompatibleError(
            f"{scenario.name} asks a model to {examined}, and {strategy.name} cannot. Choose another pair."
        )


def _check_risk(request: Request, strategy: Strategy[Any], scenario: Scenario[Any]) -> None:
    if request.risk is not None and not scenario.labels:
        raise IncompatibleError(f"--risk analyses a classifier, and {scenario.name} has no labels. Drop --risk.")
    if request.risk is not None and strategy.offers is not None and "sample" not in strategy.offers:
        raise IncompatibleError(f"--risk needs a model that can sample, and {strategy.name} cannot. Drop --risk.")


def _choose_policy(
    request: Request, strategy: Strategy[Any], scenario: Scenario[Any], registry: Registry
) -> Entry[Policy[Any]] | None:
    if scenario.policy is None:
        if request.policy is not None:
            raise IncompatibleError(f"{scenario.name} gives every label, so it has no use for a policy. Drop --policy.")
        return None
    entry = registry.get(Policy, request.policy or scenario.policy)
    if strategy.offers is not None and (missing := set(entry.spec.needs) - set(strategy.offers)):
        raise IncompatibleError(
            f"The policy {entry.spec.name} needs a model that offers {min(missing)}, and {strategy.name} does not."
        )
    return entry


def _choose_scorers(
    request: Request, strategy: Strategy[Any], scenario: Scenario[Any], registry: Registry, *, encoded: bool
) -> list[Entry[Scorer[Any]]]:
    if request.scorers is None:
        names = (strategy.scorers or scenario.scorers) if scenario.scorers else ()
        offers = {"classify"} if strategy.offers is None else set(strategy.offers)
        defaults = [registry.get(Scorer, name) for name in names]
        usual = [entry for entry in defaults if strategy.scorers or set(entry.spec.needs) <= offers]
        able = [entry for entry in registry.entries(Scorer) if set(entry.spec.needs) <= offers]
        first = [entry for entry in able if entry.spec.default_for_features] if encoded and names else []
        return first + [entry for entry in usual if entry not in first]
    chosen = {entry.spec.name: entry for entry in (registry.get(Scorer, wanted) for wanted in request.scorers)}
    if strategy.offers is not None:
        for entry in chosen.values():
            check_scorer(entry.spec, strategy.name, strategy.offers, registry)
    return list(chosen.values())
