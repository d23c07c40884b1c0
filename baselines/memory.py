"""What the rehearsal baselines have in common."""

from typing import Any

from cl_bench.data import Buffer


class KeepsSamples:
    """For a plugin whose whole state is `memory`."""

    memory: Buffer

    @property
    def stored_samples(self) -> int:
        return len(self.memory)

    def state_dict(self) -> dict[str, Any]:
        return self.memory.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.memory.load_state_dict(state)
