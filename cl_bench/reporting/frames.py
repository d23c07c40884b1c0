"""Records as a tidy table."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common.hashing import digest
from ..common.wording import text
from ..plugin.registry import Registry
from ..storage.collection import collect
from ..storage.record import Record
from .leaderboard import grouping_keys, measures
from .leaderboard.ranking import default_scorer, with_default_scorer
from .rerun_command import options_of

if TYPE_CHECKING:
    import pandas as pd


def _run(record: Record) -> dict[str, Any]:
    about = {"name": record.name, "strategy": record.strategy.name, "scenario": record.scenario.name}
    about |= {"table": digest([grouping_keys.table_key(record).encode()]), "folder": str(record.folder)}
    options = {k: text(v) if isinstance(v, list | dict) else v for k, v in options_of(record).items()}
    terms = {"privileges": " ".join(record.strategy.privileges), "over_budget": bool(record.overspent)}
    return {**about, "seed": record.seed, "preset": record.preset, "protocol": record.protocol, **terms, **options}


def _results(record: Record, known: measures.Measures) -> dict[str, Any]:
    results = {"diverged": record.diverged is not None, **dict(record.cost)}
    results |= measures.values_of(with_default_scorer(record), known)
    results |= {f"details.{key}": value for key, value in record.details.items() if isinstance(value, int | float)}
    for name, exam in record.open_set.items():
        rates = exam.model_dump(include={"auroc", "fpr95", "fpr95_unknown", "oscr", "detected", "false_rejects"})
        rates["near_auroc"] = exam.near.auroc
        results |= {f"open_set.{name}.{key}": value for key, value in rates.items()}
        results |= {"scorer": name, **rates} if name == default_scorer(record) else {}
    return results


def frame(*folders: str | os.PathLike[str], along_the_stream: bool = False, plugins: Any = ()) -> "pd.DataFrame":
    """The runs below `folders` as a pandas frame: a row for each run, and a column for each option and each figure.

    Runs with the same `table` can be compared. Rates are fractions.

    Args:
        *folders: Folders that hold runs, at any depth. Default: `runs`.
        along_the_stream: Give a row for each exam, with `experience`, `measure`, `base`, `new` and `all`.
        plugins: Files or specs with further metrics.

    Examples:
        >>> for seed in (0, 1):
        ...     _ = cl_bench.run("replay", "split-digits", seed=seed, preset="smoke", out="tidy", quiet=True)
        >>> runs = cl_bench.frame("tidy")
        >>> runs.groupby("strategy").final_accuracy.count().to_dict()
        {'replay': 2}
        >>> len(cl_bench.frame("tidy", along_the_stream=True))
        10
    """
    import pandas as pd

    records = collect([Path(folder) for folder in folders or ["runs"]])
    if not along_the_stream:
        known = measures.load(Registry(plugins if isinstance(plugins, list | tuple) else [plugins]))
        rows = [_run(record) | _results(record, known) for record in records]
        return pd.DataFrame(rows).fillna(float("nan")).infer_objects()
    return pd.DataFrame(
        run | {"measure": measure, "experience": t, **dict(stage)}
        for record, run in zip(records, map(_run, records), strict=True)
        for measure, stages in record.by_experience.items()
        for t, stage in enumerate(stages, 1)
    )
