"""What a record says of the data that a run read."""

from .models import Model, Provider


class DatasetInfo(Model):
    name: str
    train: int
    test: int
    hash: str
    provider: Provider | None = None
    taught: bool = True
    """False for a source of unknowns."""
