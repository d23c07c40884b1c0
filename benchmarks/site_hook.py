"""A hook for mkdocs, which puts the HTML leaderboard of the references and the entries into the site."""

from pathlib import Path

from mkdocs.structure.files import File

from cl_bench.reporting.leaderboard import formats, reference
from cl_bench.storage.collection import collect

ENTRIES = Path(__file__).parent.parent / "entries"


def on_files(files, config):
    boards = reference.rank(collect([ENTRIES]), whole=True)
    page = formats.WRITERS["html"](formats.View(boards, figures=("stream", "flops", "memory")))
    files.append(File.generated(config, "leaderboard.html", content=page))
    return files
