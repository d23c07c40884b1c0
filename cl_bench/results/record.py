"""`result.json`: all that a finished run found, and all that is needed to repeat it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from ..errors import UsageError

FORMAT = 1
FILE = "result.json"
MAX_BYTES = 256 * 2**20

Row = list[float | None]


class Model(BaseModel):
    # Fields that a later release adds within this format are kept.
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)


class Provider(Model):
    distribution: str | None
    version: str | None
    code: str


class Described(Model):
    name: str
    version: int
    config: dict[str, Any]
    provider: Provider


class StrategyInfo(Described):
    privileges: list[str]


class ExperienceInfo(Model):
    name: str
    labels: list[int]
    train: int
    validation: int
    test: int


class DatasetInfo(Model):
    name: str
    train: int
    test: int
    hash: str
    provider: Provider | None = None


class ScenarioInfo(Described):
    fingerprint: str
    classes: list[str]
    experiences: list[ExperienceInfo]
    datasets: list[DatasetInfo]


class Metrics(Model):
    final_accuracy: float | None = None
    average_incremental_accuracy: float | None = None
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
    oscr: float | None = None
    detected: float | None = None


class SourceDetection(Detection):
    kind: Literal["near", "far"]
    samples: int


class OpenSetExam(Detection):
    """One scorer after one experience. The four rates are means over the far sources."""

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


class Cost(Model):
    train_seconds: float = 0.0
    eval_seconds: float = 0.0
    steps: int = 0
    parameters: int = 0
    state_bytes: int | None = None
    stored_samples: int | None = None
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


class Record(Model):
    """A finished run. Rates are fractions, and what is undefined is None."""

    format: Literal[1]
    config_hash: str
    """Equal for runs that differ only in their seed."""
    label: str | None = None
    parent: str | None = None
    """The run that `learn` went on from."""
    examined_on: Literal["test", "validation"]
    strategy: StrategyInfo
    scenario: ScenarioInfo
    seed: int
    preset: str
    train: dict[str, Any]
    accuracy_matrix: list[Row] | None
    reconstruction: dict[str, list[Row]] | None = None
    """Matrices of mse, ssim and psnr, for a scenario without labels."""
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

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def _unread(empty: type) -> Any:
    return Field(default_factory=empty, validation_alias="no such key")


class _BriefOpenSet(OpenSet, extra="ignore"):
    by_source: dict[str, SourceDetection] = _unread(dict)
    by_experience: list[OpenSetExam] = _unread(list)


class _BriefScenario(ScenarioInfo, extra="ignore"):
    experiences: list[ExperienceInfo] = _unread(list)
    datasets: list[DatasetInfo] = _unread(list)


class _Brief(Record, extra="ignore"):
    scenario: _BriefScenario
    by_experience: dict[str, list[Stage]] = _unread(dict)
    open_set: dict[str, _BriefOpenSet]  # type: ignore[assignment]
    artifacts: list[ArtifactInfo] = _unread(list)


def read_record(path: Path, *, brief: bool = False) -> Record:
    """Read a record, given its file or its run folder. `brief` leaves out the long lists that no ranking needs."""
    file = path / FILE if path.is_dir() else path
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UsageError(f"{file} is larger than {MAX_BYTES // 2**20} MiB, the limit for a record.")
        record = (_Brief if brief else Record).model_validate_json(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError as error:
        raise UsageError(f"There is no finished run at {path}. Give the folder that holds {FILE}.") from error
    except OSError as error:
        raise UsageError(f"Cannot read the record {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"The record {file} is damaged: it is not UTF-8 text.") from error
    except ValidationError as error:
        raise UsageError(f"The record {file} {_fault(error)}.") from error
    record._path = file
    return record


def _fault(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return "is damaged: it is not valid JSON"
    if problem["loc"] == ("format",) and isinstance(problem["input"], int) and problem["input"] > FORMAT:
        return f"has format {problem['input']}, from a later cl-bench. Upgrade to read it"
    return f"is damaged at {'.'.join(map(str, problem['loc'])) or 'the top level'}: {problem['msg']}"


def check_output(path: Path | None) -> None:
    """Refuse to write a page or table in the place of a record."""
    if path is not None and path.name == FILE:
        raise UsageError(f"{FILE} is the name of a run's record. Choose another for --output.")
