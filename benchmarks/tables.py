"""Write the pages of results, of the papers and of the API, and the README's figures. `--check` only compares."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import api_pages
import headline
import jinja2
import runs
import scorers
import search
import timings
from runs import MAIN, RUNS

from cl_bench.common.files import write_text
from cl_bench.reporting import formatting
from cl_bench.reporting.leaderboard import reference
from cl_bench.reporting.leaderboard.grouping_keys import row_key, table_key
from cl_bench.storage.record_reader import read_record

HERE = Path(__file__).parent
ROOT = HERE.parent
NOTICE = "\n\n<!-- Written by benchmarks/tables.py from benchmarks/pages and the stored records. -->\n"
"""It follows the heading, as the site's menu takes a page's title only from its first line."""
ACCURACY = "metrics.final_accuracy"


class Row:
    """The seeds of one reference run. A figure is named by its dotted path in a record."""

    def __init__(self, name: str) -> None:
        self.label = RUNS[name].label
        files = sorted((reference.FOLDER / name).glob("seed*/result.json"))
        self.records = [read_record(file).model_dump(mode="json") for file in files]
        self.n = len(self.records)
        if len({(table_key(record), row_key(record)) for record in map(read_record, files)}) > 1:
            sys.exit(f"The seeds of {name} differ in code or options. Make them all again.")

    @property
    def scorer(self) -> str:
        """An EVT scorer for every strategy that has one, so that none is shown by its worst."""
        names = self.records[0]["open_set"] if self.n else {}
        return next((name for name in ("evt", "evt-plus", *names) if name in names), "")

    @property
    def name(self) -> str:
        """With a mark if it is not ranked, as it brings features of its own."""
        return f"`{self.label}`" + " ‡" * bool(self.n and "own_features" in self.records[0]["strategy"]["privileges"])

    def auroc(self, scorer: str, part: str = "auroc") -> str:
        ran = self.n and scorer in self.records[0]["open_set"]
        return self.number(f"open_set.{scorer}.{part}", 3) if ran else "-"

    def values(self, path: str) -> list[Any]:
        values = self.records
        for key in path.split("."):
            values = [value[int(key)] if isinstance(value, list) else value[key] for value in values]
        return values

    def each(self, path: str) -> str:
        """A count for each seed, or only once if they agree."""
        values = self.values(path)
        return ", ".join(map(str, values[:1] if len(set(values)) == 1 else values)) or "-"

    def mean(self, path: str = ACCURACY) -> float:
        return fmean(self.values(path)) if self.n else float("nan")

    def number(self, path: str, digits: int = 0, factor: float = 1, *, spread: bool = False) -> str:
        if not self.n:
            return "not run" if spread else "-"
        parts = [self.mean(path), *([stdev(self.values(path))] if spread and self.n > 1 else [])]
        return " ± ".join(f"{factor * part:z,.{digits}f}" for part in parts)

    def percent(self, path: str) -> str:
        return self.number(path, 1, 100)

    @property
    def accuracy(self) -> str:
        return self.number(ACCURACY, 1, 100, spread=True)

    @property
    def brief(self) -> str:
        """The accuracy for a table that has no column of seeds."""
        return self.accuracy + (f" ({self.n} seed{'s' * (self.n > 1)})" if 0 < self.n < 3 else "")

    @property
    def overrides(self) -> str:
        if not self.n:
            return ""
        record = self.records[0]
        return ", ".join([*formatting.overrides(record["overrides"]), *record["details"].get("additions", ())])

    @property
    def minutes(self) -> str:
        if not self.n:
            return "-"
        if any(record["environment"]["device"] != "cpu" for record in self.records):
            return "GPU"
        return f"{(self.mean('cost.train_seconds') + self.mean('cost.eval_seconds')) / 60:.1f}"


def with_mean(rows: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """With a last row for the mean of each figure that all rows have."""
    keys = set.intersection(*map(set, rows.values()))
    return rows | {"Mean": {key: fmean(row[key] for row in rows.values()) for key in keys}}


def spread(values: list[float]) -> str:
    return f"{fmean(values):.1f} ± {stdev(values):.1f}"


def hours(runs: Iterable[runs.Run], rows: dict[str, Row]) -> str:
    """A sentence on how long the stored runs of a sweep file took."""
    records = [record for run in runs for record in rows[f"{run.scenario}/{run.label}"].records]
    seconds = sum(record["cost"]["train_seconds"] + record["cost"]["eval_seconds"] for record in records)
    if not records:
        return "None of its runs is stored."
    stored = "The run that is" if len(records) == 1 else f"The {len(records)} runs that are"
    return f"{stored} stored took {seconds / 3600:.1f} hours of one core."


def ranked(rows: Iterable[Row]) -> list[Row]:
    """By accuracy, with the ceiling last, and after it what was not run."""
    return sorted(rows, key=lambda row: (not row.n, row.label.startswith("joint"), -row.mean() if row.n else 0))


def pages() -> dict[Path, str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "pages"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    rows = {name: Row(name) for name in RUNS}
    environment.globals |= {
        "rows": rows,
        "with_mean": with_mean,
        "spread": spread,
        "labelled": lambda strategies, variant: [f"{name}-{variant}" for name in strategies],
        "load": timings.load,
        "search": search,
        "scorers": scorers,
        "runs": runs,
        "MAIN": MAIN,
        "hours": hours,
    }
    environment.globals["board"] = lambda scenario, labels: ranked(rows[f"{scenario}/{label}"] for label in labels)
    readme = ROOT / "README.md"
    marked = re.compile(r"<!-- (\w+) -->\n.*?<!-- /\1 -->", re.DOTALL)

    def filled(part: re.Match[str]) -> str:
        return f"<!-- {part[1]} -->\n{environment.get_template(f'readme-{part[1]}.j2').render()}<!-- /{part[1]} -->"

    templates = sorted((HERE / "pages").glob("*.md.j2"))
    written = {
        ROOT / "docs" / page.stem: environment.get_template(page.name).render().replace("\n", NOTICE, 1)
        for page in templates
    }
    trials = {name: len(search.trials(run.search)) for name, run in RUNS.items() if run.tuned}
    return (
        written
        | {reference.FOLDER / "trials.json": json.dumps(trials, indent=1) + "\n"}
        | api_pages.pages(ROOT / "docs")
        | {readme: marked.sub(filled, readme.read_text(encoding="utf-8"))}
    )


def main(check: bool) -> None:
    picture, series = ROOT / "docs" / "headline.png", headline.series(Row)
    stale = {path: text for path, text in pages().items() if not path.exists() or path.read_text("utf-8") != text}
    names = [path.name for path in stale] + [picture.name] * (not headline.is_current(picture, series))
    if check and names:
        sys.exit(f"Out of date: {', '.join(names)}. Run `python benchmarks/tables.py`.")
    for path, text in stale.items():
        write_text(path, text)
    if picture.name in names:
        headline.draw(picture, series)


if __name__ == "__main__":
    main("--check" in sys.argv[1:])
