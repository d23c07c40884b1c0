"""The ways in which a command can fail."""

import re


class UsageError(Exception):
    """Something the user can fix. The message says how, in a line or two. The command line exits with 2.

    Examples:
        >>> try:
        ...     cl_bench.run("replai", "split-digits")
        ... except cl_bench.UsageError as error:
        ...     print(error)
        There is no strategy 'replai'. Did you mean replay? ...
    """


class IncompatibleError(UsageError):
    """A strategy, scenario and scorer that cannot work together. A sweep lists such a pair and leaves it out.

    Examples:
        >>> def build(config, context):
        ...     raise cl_bench.IncompatibleError("This strategy needs vectors.")
        >>> issubclass(cl_bench.IncompatibleError, cl_bench.UsageError)
        True
    """


class RunError(Exception):
    """A run that started and could not finish. The command line exits with 1.

    Examples:
        >>> unstable = {"train.optimizer": "sgd", "train.lr": 10, "train.weight_decay": 1}
        >>> try:
        ...     cl_bench.run("finetune", "split-digits", options=unstable, quiet=True)
        ... except cl_bench.RunError as error:
        ...     print(error)
        The loss became NaN or infinite in experience ...
    """


class DivergedError(RunError):
    """The loss, the weights or the answers are no longer finite numbers."""

    def __init__(self, message: str, step: int | None = None) -> None:
        super().__init__(message)
        self.step = step


def one_line(error: BaseException) -> str:
    """Describe somebody else's exception briefly enough to quote it in a message."""
    first = re.sub(r":\s*\n\s*", ": ", str(error).strip()).partition("\n")[0]  # a colon leads on to the cause
    return f"{type(error).__name__}: {first[:250]}" if first else type(error).__name__
