"""The samples of a batch that cannot be used."""

from ..common.errors import UsageError


class SampleErrors(dict[int, str]):
    """The reason for each, by its index. Zeros stand in its place."""

    def __init__(self) -> None:
        super().__init__()
        self.blank: set[int] = set()
        """The samples that can be used but hold nothing: an image of one colour, silence, or no text."""
        self.remarks: list[str] = []
        """What the user should know about those that can be used."""


def report(errors: SampleErrors | None, row: int, message: str, remedy: str = "") -> None:
    """Note why a sample cannot be used or, if nobody collects `errors`, stop."""
    if errors is None:
        raise UsageError(f"{message} {remedy}".strip())
    errors.setdefault(row, message)
