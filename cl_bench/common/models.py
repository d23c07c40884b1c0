"""The base of all that is stored in a record."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Fields that a later release adds within this format are kept.
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)


class Provider(Model):
    distribution: str | None
    version: str | None
    code: str
    """Equal for as long as this method, scenario or scorer stays the same."""
    package: str | None = None
    """A hash of all the code that it came with."""
