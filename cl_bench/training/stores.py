"""Where a run puts what it makes: in its folder, or nowhere but in memory."""

import traceback
from contextlib import suppress
from pathlib import Path

from ..common.errors import UsageError, one_line
from ..common.files import write_text
from ..data.streams import Stream
from ..storage import answer_sheets, checkpoint, curves, run_folder
from ..storage.checkpoint import Checkpoint
from ..storage.record import DIVERGED_FILE, FILE, Record
from ..storage.record_reader import read_record
from ..storage.run_folder import CHECKPOINT
from .job import Job

REMEDY = "Move it away, and the same command starts this run again."


class MemoryStore:
    """It writes no file, so its run cannot be resumed."""

    folder: Path | None = None

    def __init__(self) -> None:
        self.content: Checkpoint
        """The latest checkpoint, which shares its tensors with the learner."""

    def begin(self) -> Checkpoint | None:
        """The checkpoint of an earlier attempt, if there is one."""
        return None

    def rewind(self, experiences: int) -> None:
        """Drop what was logged after so many."""

    def log(self, message: str) -> None:
        """Note a line of progress."""

    def fail(self, error: Exception) -> None:
        """Note the error that is being handled."""

    def keep_validation(self, stream: Stream) -> None:
        """Keep the held-out samples."""

    def keep_answers(self, exam: int, sheet: answer_sheets.AnswerSheet) -> None:
        """Keep what was answered for each sample."""

    def save(self, content: Checkpoint) -> None:
        self.content = content

    def finish(self, record: Record) -> Record:
        return record


class FolderStore(MemoryStore):
    folder: Path

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job, self.folder = job, job.folder

    def begin(self) -> Checkpoint | None:
        run_folder.begin(self.folder, self._job.request)
        if not (path := self.folder / CHECKPOINT).exists():
            return None
        saved = checkpoint.load(path, REMEDY)
        if (saved["config_hash"], saved["seed"]) != (self._job.config_hash, self._job.request.seed):
            raise UsageError(f"The checkpoint {path} belongs to another run. {REMEDY}")
        return Checkpoint.from_stored(saved)

    def rewind(self, experiences: int) -> None:
        curves.rewind(self.folder, experiences)

    def log(self, message: str) -> None:
        run_folder.log(self.folder, message)

    def fail(self, error: Exception) -> None:
        with suppress(UsageError):  # the disk may be what failed
            self.log(traceback.format_exc())
        run_folder.note_failure(self.folder, self._job.request, one_line(error))

    def keep_validation(self, stream: Stream) -> None:
        checkpoint.save_validation(self.folder, stream)

    def keep_answers(self, exam: int, sheet: answer_sheets.AnswerSheet) -> None:
        answer_sheets.save(self.folder, exam, sheet)

    def save(self, content: Checkpoint) -> None:
        checkpoint.save(self.folder / CHECKPOINT, content.stored())

    def finish(self, record: Record) -> Record:
        if record.diverged:
            write_text(self.folder / DIVERGED_FILE, record.to_json())
            return record
        for name, text in self._job.files.items():
            write_text(self.folder / name, text)
        write_text(self.folder / FILE, record.to_json())
        (self.folder / DIVERGED_FILE).unlink(missing_ok=True)
        return read_record(self.folder)
