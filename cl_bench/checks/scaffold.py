"""What `plugin new` writes."""

import tempfile
from importlib import resources
from pathlib import Path
from string import Template

from ..common.errors import UsageError
from ..common.files import writing
from ..common.wording import suggest
from ..plugin.registry import KINDS, Registry
from ..plugin.specs import NAME

_RUN = {
    "strategy": "--strategy $name --scenario split-digits",
    "scenario": "--strategy finetune --scenario $name",
    "scorer": "--strategy replay --scenario open-world-digits --scorer $name",
    "policy": "--strategy ncm --scenario discover-digits --policy $name",
    "dataset": "--strategy replay --scenario split --data $name",
    "backbone": "--strategy replay --scenario split-digits --set train.backbone=$name",
    "encoder": "--strategy ncm --scenario split-digits --set scenario.encoder=$name",
}


def _command(kind: str, name: str) -> str:
    if kind == "metric":
        return f"cl-bench leaderboard --with-reference --rank-by {name}"
    return f"cl-bench run {_RUN[kind].replace('$name', name)}"


def write_package(name: str, kind: str, parent: Path) -> list[str]:
    """Write the folder `name`, whole or not at all, and return what to do next."""
    kinds = {spec.kind: spec for spec in KINDS.values()}
    if kind not in kinds:
        raise UsageError(f"There is no kind {kind!r}.{suggest(kind, kinds)} Choose from {', '.join(kinds)}.")
    if not NAME.fullmatch(name) or not name[-1].isalnum():
        raise UsageError(f"{name!r} cannot name a plugin. Use a-z, 0-9 and hyphens between them, as in my-method.")
    folder = parent / name
    if folder.exists():
        raise UsageError(f"{folder} exists already. Choose another name, or move it away.")
    for entry in Registry().entries(kinds[kind]):
        if entry.spec.name == name:
            raise UsageError(f"{entry.plugin} has a {kind} {name} already. Choose another name.")

    module = f"cl_bench_plugin_{name.replace('-', '_')}"
    values = {"name": name, "kind": kind, "module": module, "run": _command(kind, name)}
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{module}.py": kind,
        "tests/test_conformance.py": "test",
    }
    with writing(parent), tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
        draft = Path(scratch, name)
        (draft / "tests").mkdir(parents=True)
        for file, template in files.items():
            text = (resources.files(__package__) / "templates" / f"{template}.txt").read_text(encoding="utf-8")
            (draft / file).write_text(Template(text).substitute(values), encoding="utf-8")
        draft.rename(folder)
    return [
        f"Wrote {folder / f'{module}.py'}, with its packaging and a test. Next:",
        f"  pip install -e ./{folder}",
        f"  {values['run']}",
        f"  cl-bench plugin check {name}",
    ]
