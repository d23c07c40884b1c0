"""The API reference as plain Markdown, from the docstrings. `tables.py` writes it."""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

NOTICE = "<!-- Written by benchmarks/tables.py from the docstrings. -->"
PAGES = {
    "api-core.md": ("cl_bench",),
    "api-data.md": ("cl_bench.data",),
    "api-networks.md": ("cl_bench.networks",),
    "api-plugins.md": tuple(
        f"cl_bench_plugins.{name}{ours}" for ours in ("", "_plus") for name in ("limix", "openvae", "evt")
    ),
}


def _line(text: str) -> str:
    return " ".join(text.split())


def _docstring(text: str) -> Iterator[str]:
    """The paragraphs of a docstring in Google's style."""
    parts = re.split(r"(?m)^(Args|Attributes|Returns|Examples):\n", text)
    yield parts[0].strip()
    for title, body in zip(parts[1::2], map(textwrap.dedent, parts[2::2]), strict=True):
        if title == "Examples":
            yield f"```pycon\n{body.strip()}\n```".replace("'''", '"""')
        elif title == "Returns":
            yield f"Returns: {_line(body)}"
        else:
            items = (item.partition(": ") for item in re.split(r"\n(?=\S)", body.strip()))
            yield "\n".join(f"- `{name}`: {_line(meaning)}" for name, _, meaning in items)


def _signature(name: str, node: ast.FunctionDef) -> str:
    """As the source has it, so that it is the same under any version of a library."""
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args))
    returns = f" -> {ast.unparse(node.returns)}" if node.returns and node.name != "__init__" else ""
    return "```text\n" + textwrap.fill(f"{name}({arguments}){returns}", 110, subsequent_indent="    ") + "\n```"


def _source(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _members(kind: type) -> list[ast.stmt]:
    """The statements of a class and of those of its bases that are ours and have no entry of their own."""
    public = {getattr(module, name) for module in map(import_module, PAGES["api-core.md"]) for name in module.__all__}
    public |= {
        one
        for one in kind.__mro__[1:]
        if one.__module__.split(".")[:2] != kind.__module__.split(".")[:2]
        and one.__module__.startswith("cl_bench_plugins")
    }
    own = [one for one in kind.__mro__ if one is kind or (one.__module__.startswith("cl_bench") and one not in public)]
    return [statement for one in reversed(own) for statement in _source(one).body]


def _class(name: str, kind: type) -> Iterator[str]:
    members = _members(kind)
    methods = {node.name: node for node in members if isinstance(node, ast.FunctionDef)}
    if "__init__" in methods:
        yield _signature(name, methods["__init__"])
    yield from _docstring(inspect.getdoc(kind) or "")
    fields = [
        f"- `{node.target.id}`: {_line(note.value.value)}"
        for node, note in itertools.pairwise(members)
        if isinstance(node, ast.AnnAssign) and isinstance(note, ast.Expr) and isinstance(note.value, ast.Constant)
        if node.target.id[0] != "_" and note.lineno == node.end_lineno + 1
    ]
    yield "\n".join(fields)
    for node in methods.values():
        if node.name[0] != "_" and (text := ast.get_docstring(node)):
            yield f"### {name}.{node.name}"
            if not any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
                yield _signature(node.name, node)
            yield from _docstring(text)


def _module(name: str) -> Iterator[str]:
    module = import_module(name)
    for public in sorted(set(module.__all__) - {"hookimpl"}, key=lambda one: (one.lower(), one)):
        value = getattr(module, public)
        yield f"## {name}.{public}"
        if inspect.isclass(value):
            yield from _class(public, value)
        else:
            yield _signature(public, _source(value))
            yield from _docstring(inspect.getdoc(value) or "")


def pages(folder: Path) -> dict[Path, str]:
    texts = {}
    for file, modules in PAGES.items():
        blocks = [
            f"# {modules[0] if len(modules) == 1 else modules[0].partition('.')[0]}",
            NOTICE,
            "[How to run the examples](api.md).",
            *(b for m in modules for b in _module(m)),
        ]
        texts[folder / file] = "\n\n".join(filter(None, blocks)) + "\n"
    return texts
