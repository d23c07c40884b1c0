"""Whether the plugin files in a bundle are those that made a run. They are hashed, and never imported."""

from collections.abc import Sequence
from pathlib import Path

from ...plugin import provenance
from ...plugin.combination import PLUS
from ...reporting.rerun_command import plugins_of
from ...storage.record import Record


def hashes_of(bundle: Path, plugins: Sequence[Sequence[str]]) -> set[str]:
    """For each plugin file with the modules that it imports, the hash that a record gives it as `package`."""
    return {provenance.hash_sources(bundle / place for place in places) for places in plugins}


def fits(record: Record, hashes: set[str]) -> bool:
    """A combination has a hash of its members' hashes, which only a rerun can hold against the files."""
    parts = [part for part in plugins_of(record) if not part.provider.distribution]
    return all(part.provider.package in hashes or (hashes and PLUS in getattr(part, "name", "")) for part in parts)
