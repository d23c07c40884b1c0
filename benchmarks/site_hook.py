"""A hook for mkdocs, which puts the HTML leaderboard of the references into the site."""

from mkdocs.structure.files import File

from cl_bench.results import formats, reference


def on_files(files, config):
    page = formats.WRITERS["html"](formats.View(reference.rank([]), figures=("stream", "flops")))
    files.append(File.generated(config, "leaderboard.html", content=page))
    return files
