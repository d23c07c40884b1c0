"""Numbers that are logged as a run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Logged = dict[str, list[Any]]
_LOGGED: ContextVar[Logged | None] = ContextVar("logged", default=None)


def log(name: str, value: Any) -> None:
    """Add a point to the curve `name`, which the run's report and wandb show beside the loss.

    The values of a few steps are averaged. Outside the training of a run, this does nothing.

    Args:
        name: The curve's name.
        value: A number, or a tensor of one. A tensor is read later, so logging does not stall a GPU.

    Examples:
        >>> @cl_bench.strategy("watched")
        ... class Watched(cl_bench.Method):
        ...     def after_forward(self, strategy, **kwargs):
        ...         cl_bench.log("largest logit", strategy.mb_output.max())
        >>> record = cl_bench.run(Watched, "split-digits", preset="smoke", quiet=True)
        >>> "largest logit" in (record.folder / "curves.jsonl").read_text()
        True
    """
    if (logged := _LOGGED.get()) is not None:
        number = value.detach().float().mean() if hasattr(value, "detach") else float(value)
        logged.setdefault(str(name), []).append(number)


@contextmanager
def logging_to(logged: Logged) -> Iterator[None]:
    token = _LOGGED.set(logged)
    try:
        yield
    finally:
        _LOGGED.reset(token)
