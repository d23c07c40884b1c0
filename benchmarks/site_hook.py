"""A hook for mkdocs, which puts the HTML leaderboard of the references into the site."""

from mkdocs.structure.files import File

from cl_bench import Scenario
from cl_bench.plugin.registry import Registry
from cl_bench.reporting.leaderboard import formats, reference


def on_files(files, config):
    boards, registry = reference.rank([]), Registry()
    for scenario in (board.rows[0].example.scenario for board in boards):
        scenario.summary = registry.get(Scenario, scenario.name).spec.summary
    page = formats.WRITERS["html"](formats.View(boards, figures=("stream", "flops")))
    files.append(File.generated(config, "leaderboard.html", content=page))
    return files
