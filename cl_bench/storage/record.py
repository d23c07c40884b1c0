"""`result.json`: all that a finished run found, and all that is needed to repeat it."""

import itertools
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, PrivateAttr, model_validator

from ..common.dataset_info import DatasetInfo
from ..common.models import Model, Provider

FORMAT: Literal[4] = 4
PROTOCOL = 2
"""Raised when a change to the harness alters results. Runs of two protocols never share a table."""
FILE = "result.json"
DIVERGED_FILE = "diverged.json"

PerExperience = list[float | None]


class PluginInfo(Model):
    name: str
    version: int
    config: dict[str, Any]
    provider: Provider


class StrategyInfo(PluginInfo):
    privileges: list[str]
    scorers: list[str] = Field(default_factory=list)
    """The scorers that it names as its own, the best first."""


class ExperienceSummary(Model):
    name: str
    labels: list[int]
    train: int
    validation: int
    test: int


class UnknownsInfo(Model):
    name: str
    near: bool
    samples: int
    hash: str
    """Of the samples that the exam used."""


class ScenarioInfo(PluginInfo):
    fingerprint: str
    """Of what is taught and tested."""
    summary: str = ""
    own_data: bool = False
    """True if its data was given with `--data`."""
    online: bool = False
    """True if its experiences only mark the exams. Each then has the labels that first came in it."""
    medium: str | None = None
    """What its samples are, before any encoder. An older record may not tell."""
    encoder: str | None = None
    """What gave the fixed features that every method read, without any folder of its weights."""
    classes: list[str]
    experiences: list[ExperienceSummary]
    datasets: list[DatasetInfo]
    unknowns: list[UnknownsInfo] = Field(default_factory=list)


class Metrics(Model):
    final_accuracy: float | None = None
    average_incremental_accuracy: float | None = None
    pooled_accuracy: float | None = None
    balanced_accuracy: float | None = None
    anytime_accuracy: float | None = None
    prequential_accuracy: float | None = None
    old_accuracy: float | None = None
    new_accuracy: float | None = None
    classes_found: float | None = None
    forgetting: float | None = None
    backward_transfer: float | None = None
    mse: float | None = None
    ssim: float | None = None
    psnr: float | None = None


class Stage(Model):
    """One measure after one experience: on the first, on that one, and the mean over all so far."""

    base: float | None
    new: float | None
    all: float | None


class Detection(Model):
    """How well known was told from unknown."""

    auroc: float | None = None
    fpr95: float | None = None
    fpr95_unknown: float | None = None
    oscr: float | None = None
    detected: float | None = None


class SourceDetection(Detection):
    kind: Literal["near", "far"]
    samples: int


class OpenSetExam(Detection):
    """One scorer after one experience. The rates are means over the far sources."""

    threshold: float | None
    false_rejects: float | None
    near: Detection
    by_source: dict[str, SourceDetection]


class OpenSet(OpenSetExam):
    """The last exam, except that `near` is averaged along the stream."""

    version: int
    config: dict[str, Any]
    provider: Provider
    by_experience: list[OpenSetExam]


class Risk(Model):
    """The forgetting analysis of one experience, after one exam. `samples` is the size of its source."""

    source_risk: float | None = None
    target_risk: float
    discrepancy: float | None = None
    samples: int


class Probe(Model):
    """A look at the validation data, during an experience or at its end."""

    step: int
    experience: int
    """The one that is being learned, counted from 1."""
    accuracies: PerExperience
    """On each earlier experience and, at its end, on this one."""


class Along(NamedTuple):
    axis: str
    """What `places` count."""
    places: list[int]
    values: list[float | None]


class Prequential(Model):
    """On a drift stream: how many samples were answered rightly before they were learned, along the stream."""

    edges: list[int]
    """How many samples had come where each part begins, and where the last ends."""
    right: list[int]
    """In each part."""
    last_label_right: int
    """In all, if the answer is always the latest label that has come."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        parts = zip(self.right, self.edges[:-1], self.edges[1:], strict=True)
        if not all(0 <= right <= end - start > 0 for right, start, end in parts):
            raise ValueError("a part cannot have more right answers than samples")
        return self

    @property
    def samples(self) -> int:
        return self.edges[-1] - self.edges[0]

    @property
    def accuracy(self) -> float:
        return sum(self.right) / max(1, self.samples)

    @property
    def by_part(self) -> list[float]:
        return [
            right / (end - start) for right, start, end in zip(self.right, self.edges, self.edges[1:], strict=False)
        ]


class Cost(Model):
    train_seconds: float = 0.0
    eval_seconds: float = 0.0
    steps: int = 0
    passes: float | None = None
    """Over the current experience's samples: the most in any experience."""
    uncounted: bool = False
    """True if weights changed while no pass was counted. The passes are then unknown."""
    train_flops: int | None = None
    parameters: int = 0
    state_bytes: int | None = None
    stored_samples: int | None = None
    """The most at any point of the stream."""
    scorer_samples: int = 0
    """Those of them that the scorers keep, which have an allowance of their own."""
    stored_per_class: float | None = None
    """With `train.memory_per_class`: the most at any point, over the classes that had been taught by then."""
    labels_asked: int | None = None
    peak_rss_bytes: int | None = None


class ArtifactInfo(Model):
    name: str
    kind: str
    file: str
    title: str = ""


class Environment(Model):
    versions: dict[str, str]
    harness: str
    device: str
    processor: str | None = None
    threads: int
    matmul: Literal["torch", "onednn"] | None = None
    """Whose kernel multiplied large matrices on the CPU."""
    plugin_files: list[str] = Field(default_factory=list)
    """The names of the files that were given as plugins, without their folders."""


class Divergence(Model):
    experience: int
    """Counted from 1."""
    cause: str
    step: int | None = None
    """The first whose loss was not finite, counted from 1 along the whole stream."""


class RoundInfo(Model):
    """One round of discovery."""

    samples: int
    asked: int
    learned: int
    """The samples that the policy gave a label."""
    correct: int
    """Those of them whose label was right."""
    found: int
    """The new classes that have had a label so far."""


class ClassChange(Model):
    """A class's accuracy before and after `learn`, on samples that neither model had learned."""

    samples: int
    before: float
    after: float | None = None
    stand_ins: bool = False
    """True if there were none, so that these were drawn from its Gaussian. Only a collapse is recorded so."""


class Incoming(Model):
    """The model that `learn` went on from, on the new samples of the classes that it knew."""

    samples: int
    accuracy: float
    rejected: float | None
    expected_accuracy: float | None = None
    """On held-out samples of those classes, as they came before."""
    expected_rejected: float | None = None
    drifted: bool = False
    """True if either figure is far from what was expected."""
    moved: list[str] = Field(default_factory=list)
    """The columns that lie far from where they lay in these classes, the furthest first."""
    familiar: bool = False
    """True if the samples score as learned ones do, and so were not used for the thresholds."""


class CalibrationInfo(Model):
    """What is behind the thresholds of a model of the user's own data."""

    scores: int
    """As many of equal weight would tell as much."""
    interval: tuple[float, float] | None = None
    """If they are few: where the rate of false rejects lies, nine times in ten."""


class Changes(Model):
    """What `edit` and `forget` have done to a model so far."""

    latest: str | None = None
    """The command's arguments, if this run is its result. Such a run has no figures of its own."""
    labels: dict[str, int] = Field(default_factory=dict)
    """The label that each name stands for, former names too. Labels that now have one name are merged."""
    retired: list[int] = Field(default_factory=list)
    forgotten: list[str] = Field(default_factory=list)
    """The `content` of each file whose rows were taken out."""


class Origin(NamedTuple):
    """What was found around a record's file."""

    trials: int = 0
    """The settings of its strategy that were tried on validation data."""
    entry: str | None = None
    """The name of its bundle, if it is in one."""
    status: str = "reported"
    problem: str | None = None
    """Why `verify` has turned that bundle down."""


class Record(Model):
    """A finished run, as `result.json` holds it. Rates are fractions, and what is undefined is None.

    The page on the protocol describes every field.

    Examples:
        >>> record = cl_bench.run("replay", "split-digits", preset="smoke", quiet=True)
        >>> record.protocol, len(record.accuracy_matrix), record.overspent
        (2, 5, [])
    """

    format: Literal[1, 2, 3, 4]
    protocol: int = 1
    config_hash: str
    """Equal for runs that differ only in their seed."""
    label: str | None = None
    parent: str | None = None
    """The run that `learn`, `edit` or `forget` went on from."""
    old_classes: dict[str, ClassChange] = Field(default_factory=dict)
    """How that run's classes fared."""
    incoming: Incoming | None = None
    calibration: CalibrationInfo | None = None
    relies_on: dict[str, float] = Field(default_factory=dict)
    """The columns that the model needs most, each with the accuracy that it loses if that column is shuffled."""
    refitted: int = 0
    """The held-out samples that the model has learned too, after its exam. Thresholds and verdicts are from then."""
    saved_accuracy: float | None = None
    """The model's accuracy after that, on the test samples that came apart, which it never learns."""
    kept_validation: int = 0
    """The samples in `validation.npz`."""
    small_classes: list[str] = Field(default_factory=list)
    """Those of your own classes that have so few samples that their sums give the samples away."""
    changes: Changes = Field(default_factory=Changes)
    examined_on: Literal["test", "validation"]
    strategy: StrategyInfo
    policy: PluginInfo | None = None
    rounds: list[RoundInfo] = Field(default_factory=list)
    scenario: ScenarioInfo
    seed: int
    preset: str
    train: dict[str, Any]
    overrides: dict[str, Any] = Field(default_factory=dict)
    """The `train.` keys for which the strategy had other values."""
    backbone: str | None = None
    """A hash of its code and its weights file, unless its name tells all."""
    diverged: Divergence | None = None
    """If this is set, the run stopped there, and has no metrics."""
    accuracy_matrix: list[PerExperience] | None
    reconstruction: dict[str, list[PerExperience]] | None = None
    """Matrices of mse, ssim and psnr, for a scenario without labels."""
    probe_every: int | None = None
    probes: list[Probe] = Field(default_factory=list)
    prequential: Prequential | None = None
    metrics: Metrics
    by_experience: dict[str, list[Stage]]
    """`accuracy`, and `reconstruction_loss` if the model reconstructs; or `mse`, without labels."""
    open_set: dict[str, OpenSet]
    scorers: list[str] = Field(default_factory=list)
    """The keys of `open_set` in their order, which a tool that rewrites JSON may not keep. The first is the default."""
    cost: Cost
    details: dict[str, Any]
    diagnostics: dict[str, Any]
    artifacts: list[ArtifactInfo]
    environment: Environment

    _path: Path | None = PrivateAttr(default=None)
    _origin: Origin = PrivateAttr(default=Origin())

    @model_validator(mode="after")
    def _order_scorers(self) -> Self:
        self.open_set = {name: self.open_set[name] for name in (*self.scorers, *self.open_set) if name in self.open_set}
        self.scorers = list(self.open_set)
        return self

    @property
    def path(self) -> Path:
        """The file that the record was read from."""
        return self._path or Path(FILE)

    @property
    def folder(self) -> Path:
        """The run folder that the record was read from."""
        return self.path.parent

    @property
    def origin(self) -> Origin:
        """For a leaderboard: the tuning trials and the verdict that were found with the record."""
        return self._origin

    @property
    def name(self) -> str:
        """What a table calls it."""
        method = self.strategy.name + (f" + {self.policy.name}" if self.policy else "")
        return self.label or method

    @property
    def measure(self) -> str:
        """The metric that its table is ranked by."""
        if self.accuracy_matrix is None:
            return "mse"
        return (
            "prequential_accuracy"
            if self.prequential
            else "anytime_accuracy"
            if self.scenario.online
            else "final_accuracy"
        )

    @property
    def along_the_stream(self) -> Along:
        """Its accuracy, or its error, on all that had come at each point of the stream."""
        if (found := self.prequential) is not None:
            right = zip(itertools.accumulate(found.right), found.edges[1:], strict=True)
            return Along("samples", found.edges[1:], [count / (end - found.edges[0]) for count, end in right])
        stages = self.by_experience["mse" if self.accuracy_matrix is None else "accuracy"]
        return Along("after experience", list(range(1, len(stages) + 1)), [stage.all for stage in stages])

    @property
    def additions(self) -> list[str]:
        """What its method was given beyond its paper, as its plugins list that in their details."""
        listed = self.details.get("additions")
        return list(map(str, listed)) if isinstance(listed, list) else []

    @property
    def overspent(self) -> list[str]:
        """Each way in which the run went over its budget."""
        cost, epochs, memory = self.cost, self.train["epochs"], self.train["memory"]
        reasons = ["its weights changed while no pass was counted, so its passes are unknown"] if cost.uncounted else []
        if cost.passes is not None and cost.passes > epochs:
            reasons.append(f"it made {cost.passes:.8g} passes over the data, and train.epochs is {epochs}")
        if cost.scorer_samples > memory:
            reasons.append(f"its scorers stored {cost.scorer_samples:,} samples, and train.memory is {memory:,}")
        if "past_data" in self.strategy.privileges:
            return reasons
        stored, each = (cost.stored_samples or 0) - cost.scorer_samples, self.train.get("memory_per_class")
        if each is not None and (cost.stored_per_class or 0) > each:
            reasons.append(
                f"it stored {cost.stored_per_class:.6g} samples a class, and train.memory_per_class is {each}"
            )
        elif stored > memory:
            reasons.append(f"it stored {stored:,} samples, and train.memory is {memory:,}")
        return reasons

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"
