"""The two ways in which a command can fail."""


class UsageError(Exception):
    """Something the user can fix. The message says how, in a line or two. The command line exits with 2."""


class IncompatibleError(UsageError):
    """A strategy, scenario and scorer that cannot work together. A sweep lists such a pair and leaves it out."""


class RunError(Exception):
    """A run that started and could not finish. The command line exits with 1."""


def one_line(error: BaseException) -> str:
    """Describe somebody else's exception briefly enough to quote it in a message."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:200]}" if lines else type(error).__name__
