"""What a run of `learn` is told of the model that it goes on from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..calibration.calibration import Calibration
    from ..calibration.held_out import Answering
    from ..storage.checkpoint import BeforeLearn
    from ..storage.record import Incoming


@dataclass(frozen=True, kw_only=True)
class Earlier:
    calibration: Calibration
    taught: list[int]
    answer: Answering
    """It takes samples in the form of the new model's inputs."""
    incoming: Incoming | None
    repeated: dict[int, int]
    """For an experience, how many of its training samples, the last, the model is known to have learned before."""
    to_undo: BeforeLearn | None

    @property
    def familiar(self) -> bool:
        """True if it seems to have learned some of the other new samples too."""
        return self.incoming is not None and self.incoming.familiar
