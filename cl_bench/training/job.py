"""A plan with its data: all that is known of a run before it trains."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from ..common.console import quiet
from ..common.errors import IncompatibleError, RunError, UsageError
from ..common.files import hash_files
from ..common.hashing import digest
from ..data.sources import Sources
from ..data.streams import Stream
from ..encoders.frozen import encoding_on, is_file
from ..planning.plan import Configured, Plan, Request, resolve, under_recipe
from ..planning.values import stored
from ..plugin import provenance
from ..plugin.config import Train
from ..plugin.registry import Registry
from ..plugin.specs import PRIVILEGES, Backbone, Policy, Scorer, Strategy
from ..protocols.base import describe_experiences
from ..protocols.choice import protocol_of
from ..storage.record import Changes, PluginInfo, ScenarioInfo, StrategyInfo, UnknownsInfo
from .earlier import Earlier

if TYPE_CHECKING:
    from ..storage.checkpoint import Checkpoint


@dataclass(frozen=True, kw_only=True)
class Job:
    """A method with its data, and the parts of its record that are known before it runs."""

    request: Request
    registry: Registry
    method: Configured[Strategy[Any]]
    scorers: Sequence[Configured[Scorer[Any]]]
    train: Train
    labelled: bool
    stream: Stream
    strategy: StrategyInfo
    scenario: ScenarioInfo
    scorer_infos: list[PluginInfo]
    policy: Configured[Policy[Any]] | None = None
    backbone: str | None = None
    parent: str | None = None
    """For `learn`: the name of the run that this one goes on from."""
    start: "Checkpoint | None" = None
    """That run's checkpoint."""
    earlier: Earlier | None = None
    changes: Changes = field(default_factory=Changes)
    """What `edit` and `forget` had done to it."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Texts for the new run's folder, by their names."""

    @property
    def config_hash(self) -> str:
        """Covers all that can change a result, except the seed, the device and the thread count."""
        parts = [
            part.model_dump(exclude={"experiences", "summary"})
            for part in (self.strategy, self.scenario, *self.scorer_infos)
        ]
        settings = [self.train.model_dump(), self.request.preset, self.request.tuning, self.request.risk]
        settings += [self.parent, self.backbone, self.policy and describe(self.policy)]
        settings.append(self.stream.preprocessing and self.stream.preprocessing.encoder_settings)
        settings += [dict(self.files), self.request.probe_every]
        content = json.dumps([parts, settings, provenance.hash_harness()], sort_keys=True)
        return digest([content.encode()])[:10]

    @property
    def is_private(self) -> bool:
        """True if any of its data is the user's own."""
        return self.scenario.own_data or self.start is not None

    @property
    def place(self) -> Path:
        return place_of(self.scenario.name, self.strategy.name, self.request.seed, self.config_hash)

    @property
    def folder(self) -> Path:
        return self.request.out.expanduser() / self.place


def place_of(scenario: str, strategy: str, seed: int, config_hash: str) -> Path:
    """A run's folder within `--out`. Windows allows no colon in one."""
    return Path(scenario, strategy.replace(":", "-"), f"seed{seed}-{config_hash}")


def describe(part: Configured[Any]) -> dict[str, Any]:
    return {
        "name": part.spec.name,
        "version": part.spec.version,
        "config": stored(part.config),
        "provider": part.plugin.provider(part.spec),
    }


def describe_strategy(part: Configured[Strategy[Any]]) -> StrategyInfo:
    privileges = [privilege for privilege in PRIVILEGES if privilege in part.spec.needs]
    return StrategyInfo(**describe(part), privileges=privileges, scorers=list(part.spec.scorers))


Built = tuple[Stream, ScenarioInfo]


def _device(name: str) -> Any:
    from .devices import choose_device

    return choose_device(name)


def _build_stream(plan: Plan, seed: int) -> tuple[Stream, Sources]:
    request = plan.request
    sources = Sources(request.data_dir, request.data, plan.registry, downloads=request.downloads, seed=seed)
    encoding = encoding_on(lambda: _device(request.device), plan.inputs.encoder_precision, request.threads)
    with plan.registry.active(), encoding:
        stream = plan.scenario.spec.build(plan.scenario.config, sources)
        if not isinstance(stream, Stream):
            raise RunError(f"build of {plan.scenario.spec.name} must return a cl_bench.data.Stream.")
        stream = protocol_of(stream).for_tuning(stream) if request.tuning else stream
        return stream.converted(plan.inputs.image_size, plan.inputs.encoder), sources


def build_scenario(plan: Plan) -> Built:
    stream, sources = _build_stream(plan, plan.request.seed)
    taught = [data.hash for data in sources.used if data.taught]
    if sources.seed_was_read:  # the stream of seed 0 then stands for those of all seeds
        with quiet():
            first = _build_stream(plan, 0)[0] if plan.request.seed else stream
        fingerprint = digest([b"by seed", first.fingerprint(taught).encode()])
    else:
        fingerprint = stream.fingerprint(taught)
    encoder = stream.preprocessing.encoder if stream.preprocessing else None
    if (precision := plan.inputs.encoder_precision) != "float32":
        if not stream.input_preprocessing.is_pretrained:
            raise UsageError(
                "scenario.encoder_precision is for a pretrained encoder, and this run has none. Leave it out."
            )
        fingerprint = digest([precision.encode(), fingerprint.encode()])
    described = describe(plan.scenario)
    described["config"] |= plan.inputs.model_dump(exclude_defaults=True)
    return stream, ScenarioInfo(
        **described,
        fingerprint=fingerprint,
        online=stream.online,
        medium=stream.input_preprocessing.medium,
        encoder=encoder and PurePath(encoder).name,
        summary=plan.scenario.spec.summary,
        own_data=plan.scenario.spec.takes_data,
        classes=list(stream.classes),
        experiences=describe_experiences(stream),
        datasets=sources.used,
        unknowns=[
            UnknownsInfo(name=u.name, near=u.near, samples=len(u.test), hash=stream.identify(u))
            for u in stream.unknowns
        ],
    )


def _describe_backbone(name: str, registry: Registry) -> str | None:
    entry = registry.network(Backbone, name)
    weights = Path(name.partition(":")[2]).expanduser()
    parts = [hash_files([weights])] if is_file(name) and weights.is_file() else []
    if entry.plugin.distribution != provenance.DISTRIBUTION or entry.spec.version > 1:
        parts.append(f"{entry.plugin.provider(entry.spec)['code']} {entry.spec.version}")
    return digest(map(str.encode, parts)) if parts else None


def prepare(plan: Plan, built: Built | None = None) -> Job:
    """`built` saves reading the data again, for several plans on one scenario."""
    request = plan.request
    stream, scenario = built or build_scenario(plan)
    if stream.preprocessing is not None and stream.preprocessing.is_embedding:  # which no option need have told
        plan = resolve(request, plan.registry, encoded=True)
    if stream.task_labels and request.scorers is None:
        plan = replace(plan, scorers=())  # the defaults are for a model that is not told the task
    _check_stream(plan, stream)
    protocol = protocol_of(stream)
    train = Train.model_validate({**protocol.recipe, **stream.train, **plan.train.model_dump(exclude_unset=True)})
    if train.memory_per_class is not None:
        train = train.model_copy(
            update={"memory": train.memory_per_class * (len(stream.classes) + stream.spare_labels)}
        )
    method, own = under_recipe(_suited(plan.strategy, stream), train)
    protocol.check(plan, stream, own)
    strategy = _with_scorers(describe_strategy(method), plan, stream)
    if plan.policy and plan.policy.spec.all_labels:
        strategy.privileges.append("all_labels")
    return Job(
        request=request,
        registry=plan.registry,
        method=method,
        scorers=plan.scorers,
        train=train,
        labelled=plan.scenario.spec.labels,
        stream=stream,
        strategy=strategy,
        policy=plan.policy,
        backbone=_describe_backbone(train.backbone, plan.registry),
        scenario=scenario,
        scorer_infos=[PluginInfo(**describe(part)) for part in plan.scorers],
    )


def _suited(strategy: Configured[Strategy[Any]], stream: Stream) -> Configured[Strategy[Any]]:
    config = strategy.config
    open_keys = type(config).model_fields.keys() - config.model_fields_set
    suited = {key: value for key, value in stream.strategy.items() if key in open_keys}
    given = config.model_dump(exclude_unset=True)
    return replace(strategy, config=config.model_validate(given | suited)) if suited else strategy


def _with_scorers(strategy: StrategyInfo, plan: Plan, stream: Stream) -> StrategyInfo:
    """On an encoder's features, the scorers that are meant for those come before the strategy's own."""
    if stream.input_preprocessing.encoder is None:
        return strategy
    first = [scorer.spec.name for scorer in plan.scorers if scorer.spec.default_for_features]
    return strategy.model_copy(update={"scorers": list(dict.fromkeys(first + strategy.scorers))})


def _check_stream(plan: Plan, stream: Stream) -> None:
    strategy, scenario = plan.strategy.spec, plan.scenario.spec
    if "task_id" in strategy.needs and not stream.task_labels:
        switch = "task_labels" in scenario.config.model_fields
        remedy = "Add --set scenario.task_labels=true." if switch else "Choose a scenario that gives them."
        raise IncompatibleError(f"{strategy.name} needs task ids, and {scenario.name} gives none. {remedy}")
    if plan.scorers and (stream.task_labels or not scenario.labels):
        raise IncompatibleError(
            f"Scorers need a scenario with labels and without task ids, which {scenario.name} is not. Drop --scorer."
        )
    risk, count = plan.request.risk, len(stream.experiences)
    if risk is not None and not 1 <= risk <= count:
        raise UsageError(f"--risk takes the number of an experience of {scenario.name}, from 1 to {count}, not {risk}.")
    if plan.train.augment != "none" and len(stream.input_shape) == 1:
        raise IncompatibleError("train.augment needs images, and these are vectors. Set train.augment=none.")
