"""Reading a stored record, and saying what is wrong with one that cannot be read."""

from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from ..common.dataset_info import DatasetInfo
from ..common.errors import UsageError
from .migrations import records as migrations
from .record import DIVERGED_FILE, FILE, FORMAT, ArtifactInfo, OpenSet, OpenSetExam, Record, ScenarioInfo

MAX_BYTES = 256 * 2**20


def _unread(empty: type) -> Any:
    return Field(default_factory=empty, validation_alias="no such key")


class _BriefOpenSet(OpenSet, extra="ignore"):
    by_experience: list[OpenSetExam] = _unread(list)


class _BriefScenario(ScenarioInfo, extra="ignore"):
    datasets: list[DatasetInfo] = _unread(list)


class _Brief(Record, extra="ignore"):
    scenario: _BriefScenario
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
        if (path / DIVERGED_FILE).exists():
            raise UsageError(f"The run at {path} diverged, so it has no result. Its run.log says where.") from error
        raise UsageError(f"There is no finished run at {path}. Give the folder that holds {FILE}.") from error
    except OSError as error:
        raise UsageError(f"Cannot read the record {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"The record {file} is damaged: it is not UTF-8 text.") from error
    except ValidationError as error:
        raise UsageError(f"The record {file} {_fault(error)}.") from error
    if brief and migrations.needs_every_field(record):
        return read_record(file)
    migrations.migrate_record(record)
    record._path = file
    return record


def in_full(record: Record) -> Record:
    """With the lists that a `brief` reading left out. Its scorers stay in their order, with their figures."""
    if not isinstance(record, _Brief):
        return record
    whole = read_record(record.path)
    whole.open_set = {
        name: whole.open_set[name].model_copy(
            update=dict(result) | {"by_experience": whole.open_set[name].by_experience}
        )
        for name, result in record.open_set.items()
    }
    whole.scorers = list(whole.open_set)
    return whole


def _fault(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return "is damaged: it is not valid JSON"
    if problem["loc"] == ("format",) and isinstance(problem["input"], int) and problem["input"] > FORMAT:
        return f"has format {problem['input']}, from a later cl-bench. Upgrade to read it"
    return f"is damaged at {'.'.join(map(str, problem['loc'])) or 'the top level'}: {problem['msg']}"
