"""Open-set figures over the sources of unknowns that the runs of a table have in common."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ...common.wording import listed
from ...storage.record import PROTOCOL, Record
from ...storage.record_reader import read_record
from .measures import FAR


def _sources(record: Record, *, near: bool) -> dict[str, str]:
    """The name of each source by its identity. Under another protocol, a table's runs all have the same ones."""
    if record.protocol != PROTOCOL:
        found = {name: source for scored in record.open_set.values() for name, source in scored.by_source.items()}
        return {name: name for name, source in found.items() if (source.kind == "near") == near}
    return {source.hash: source.name for source in record.scenario.unknowns if source.near == near}


class CommonUnknowns:
    """Far sources that every scored run has. If there is none, those of the largest group of runs serve."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._scored = [record for record in records if record.open_set]
        sets = Counter(frozenset(far) for record in self._scored if (far := _sources(record, near=False)))
        self._far = (frozenset.intersection(*sets) or sets.most_common(1)[0][0]) if sets else frozenset()
        near = [frozenset(_sources(record, near=True)) for record in self._scored]
        self._near = frozenset.intersection(*near) if near else frozenset()

    def far(self, record: Record, scorer: str, rate: str) -> float | None:
        names, results = _sources(record, near=False), record.open_set[scorer].by_source
        if not self._far or not self._far <= names.keys():
            return None
        values = [getattr(results.get(name), rate, None) for key, name in names.items() if key in self._far]
        return None if None in values else fmean(values)  # type: ignore[arg-type]

    def near_auroc(self, record: Record, scorer: str) -> float | None:
        """Along the stream. The classes that are not yet taught are the same for every run of a table."""
        left_out = {name for key, name in _sources(record, near=True).items() if key not in self._near}
        if not left_out:
            return record.open_set[scorer].near.auroc
        exams = [
            [
                found.auroc or 0
                for name, found in exam.by_source.items()
                if found.kind == "near" and name not in left_out
            ]
            for exam in read_record(record.path).open_set[scorer].by_experience
        ]
        return fmean(map(fmean, filter(None, exams))) if any(exams) else None

    def shared_by(self, record: Record) -> list[str]:
        """The names that `record` has for the common sources, the near ones first."""
        sources = _sources(record, near=True) | _sources(record, near=False)
        return [name for key, name in sources.items() if key in self._far | self._near]

    def seen_by(self, record: Record, scorer: str) -> Record:
        """The record with that scorer first, and its rates over the common sources."""
        result = record.open_set[scorer]
        near = result.near.model_copy(update={"auroc": self.near_auroc(record, scorer)})
        own = result.model_copy(update={rate: self.far(record, scorer, rate) for rate in FAR} | {"near": near})
        open_set = {scorer: own} | {name: one for name, one in record.open_set.items() if name != scorer}
        return record.model_copy(update={"open_set": open_set, "scorers": list(open_set)})

    @property
    def names(self) -> list[str]:
        return sorted({name for r in self._scored for key, name in _sources(r, near=False).items() if key in self._far})

    @property
    def notes(self) -> list[str]:
        common = self._far | self._near
        every = (item for r in self._scored for near in (False, True) for item in _sources(r, near=near).items())
        left_out = sorted({name for key, name in every if key not in common})
        if not left_out:
            return []
        used = f" Far figures are means over {listed(self.names)}." if self._far else ""
        return [f"Not every run has the same samples of {listed(left_out)}, so those unknowns are left out.{used}"]
