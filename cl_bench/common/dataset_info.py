"""What a record says of the data that a run read."""

from pydantic import Field

from .models import Model, Provider


class DatasetInfo(Model):
    name: str
    train: int
    test: int
    hash: str
    provider: Provider | None = None
    taught: bool = True
    """False for a source of unknowns."""
    content: str | None = None
    """For your own data: a hash of the samples with their labels' names, in whatever order."""
    overlaps: list[str] = Field(default_factory=list)
    """For `learn`: the `content` of each earlier file that it held."""
    repeated: int = 0
    """How many of its samples were theirs. `train` and `test` count the others."""
    experience: int | None = None
    """For `learn`: the index of the experience that it became."""
    width: int | None = None
    """For vectors, once `learn` has gone on from it: how many features there were when it was learned."""
    unscaled: list[int] = Field(default_factory=list)
    """Those of them that had never varied, and so were read as 0."""
