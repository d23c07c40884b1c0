import json
import subprocess
import sys
import textwrap

import pytest

import cl_bench
from cl_bench.plugin.registry import Registry

PLUGIN = """
import cl_bench

@cl_bench.hookimpl
def cl_bench_strategies():
    yield cl_bench.Strategy(name={name!r}, summary={summary!r}, build=lambda c, x: cl_bench.Learner(model=x.backbone()))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution with an entry point on the path, as pip would."""
    modules = []

    def add(distribution, source):
        module = distribution.replace("-", "_")
        modules.append(module)
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{module}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[cl_bench]\n{distribution} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield add
    for module in modules:
        sys.modules.pop(module, None)


def test_built_ins_come_through_entry_points_and_nothing_else(monkeypatch):
    assert Registry().get(cl_bench.Strategy, "limix").plugin.distribution == "cl-bench"
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [])
    assert Registry().plugins == []


def test_the_record_credits_the_distribution(install, cli):
    install("their-method", PLUGIN.format(name="theirs", summary="Theirs"))
    record = json.loads(cli("run --strategy theirs --scenario digits-domains --preset smoke --json").out)
    provider = record["strategy"]["provider"]
    assert (provider["distribution"], provider["version"]) == ("their-method", "1.2")
    assert record["scenario"]["provider"]["distribution"] == "cl-bench"
    assert record["scenario"]["datasets"][0]["provider"]["distribution"] == "cl-bench"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed_anywhere", "not_installed_anywhere"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def oops(:", "SyntaxError"),
        ("x = 1", "@cl_bench.hookimpl"),
        (PLUGIN.format(name="../up", summary=""), "cannot name a strategy"),
        (PLUGIN.format(name="a", summary="").replace("_strategies", "_strategys"), "cl_bench_strategys"),
        (PLUGIN.format(name="a", summary="").replace("_strategies", "_scorers"), "must yield cl_bench.Scorer"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_still_work(install, cli, source, cause):
    install("broken-one", source)
    result = cli("list strategies")
    assert result.code == 0
    assert "limix" in result.out
    assert "broken-one 1.2" in result.err
    assert cause in result.err
    (entry,) = [row for row in json.loads(cli("list plugins --json").out) if row["error"]]
    assert cause in entry["error"]


def test_a_run_reports_a_broken_plugin_and_goes_on(install, cli):
    install("broken-one", "raise ValueError('no good')")
    result = cli("run --strategy finetune --scenario digits-domains --preset smoke")
    assert result.code == 0
    assert "no good" in result.err


def test_two_plugins_with_one_name_are_an_error_that_names_both(install, refused):
    install("first-one", PLUGIN.format(name="twin", summary=""))
    install("second-one", PLUGIN.format(name="twin", summary=""))
    for command in ("run --strategy twin --scenario digits-domains", "describe twin", "list"):
        message = refused(command)
        assert "first-one" in message
        assert "second-one" in message


def test_a_summary_stays_text_in_the_terminal(install, cli):
    install("odd-one", PLUGIN.format(name="odd", summary="[red]x[/red] :smile: \x1b[2J"))
    assert "[red]x[/red] :smile: \\x1b[2J" in cli("list").out


@pytest.mark.parametrize("arguments", [["list"], ["--help"], ["describe", "limix"], ["run", "--help"]])
def test_light_commands_import_neither_torch_nor_avalanche(arguments):
    code = (
        f"import sys; from cl_bench.cli import invoke; assert invoke({arguments}) == 0;"
        "assert not {'torch', 'avalanche', 'numpy', 'wandb'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


def test_a_strangers_name_that_a_later_release_also_took_stays_theirs(install, cli):
    install("their-method", PLUGIN.format(name="derpp", summary="Theirs all along"))
    assert Registry().get(cl_bench.Strategy, "derpp").plugin.distribution == "their-method"
    assert cli("list").code == 0
