"""`result.json`: all that a finished run found, and all that is needed to repeat it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError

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
    open_set: dict[str, OpenSet]
    cost: Cost
    details: dict[str, Any]
    diagnostics: dict[str, Any]
    artifacts: list[ArtifactInfo]
    environment: Environment

    _path: Path = PrivateAttr(default=Path(FILE))

    @property
    def path(self) -> Path:
        """The file that the record was read from."""
        return self._path

    @property
    def folder(self) -> Path:
        """The run folder that the record was read from."""
        return self._path.parent

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def read_record(path: Path) -> Record:
    """Read a record, given its file or its run folder."""
    file = path / FILE if path.is_dir() else path
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UsageError(f"{file} is larger than {MAX_BYTES // 2**20} MiB, the limit for a record.")
        content = json.loads(file.read_bytes())
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise UsageError(f"The record {file} has format {version}, from a later cl-bench. Upgrade to read it.")
        record = Record.model_validate(content)
    except FileNotFoundError as error:
        raise UsageError(f"There is no finished run at {path}. Give the folder that holds {FILE}.") from error
    except OSError as error:
        raise UsageError(f"Cannot read the record {file}: {error.strerror}.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise UsageError(f"The record {file} is damaged at {place}: {problem['msg']}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The record {file} is damaged: it is not valid JSON.") from error
    record._path = file
    return record


def check_output(path: Path | None) -> None:
    """Refuse to write a page or table in the place of a record."""
    if path is not None and path.name == FILE:
        raise UsageError(f"{FILE} is the name of a run's record. Choose another for --output.")
