"""The code in the docs runs, and their figures are those of the stored records."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cl_bench.data import Stream, class_incremental, resize
from support.browser import in_a_browser, opened
from support.runs import run
from support.samples import digits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_tutorial_goes_from_an_idea_to_a_table(cli, monkeypatch):
    Path("rehearse.py").write_text(blocks("tutorial-method.md", "python")[0])
    monkeypatch.setattr(sys, "path", list(sys.path))
    for line in "".join(blocks("tutorial-method.md", "sh")).splitlines():
        result = cli(line.removeprefix("cl-bench"))
        assert result.code == 0, result.err
    assert all(name in Path("table.tex").read_text() for name in ("rehearse", "replay", "finetune"))


@pytest.mark.slow
def test_the_tutorial_goes_from_a_file_to_a_service(capsys, monkeypatch):
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    results = [
        subprocess.run(["sh", "-ec", block], capture_output=True, text=True)
        for block in blocks("tutorial-classifier.md", "sh")
    ]
    assert [result.returncode for result in results] == [0] * 4, [result.stderr for result in results]
    species = Path("examples/iris/test.csv").read_text().splitlines()[1:]
    verdicts = [line.split()[1] for line in results[1].stdout.splitlines()[1:]]
    assert {verdict for verdict, row in zip(verdicts, species, strict=True) if "setosa" in row} == {"unknown"}
    exec(blocks("tutorial-classifier.md", "python")[0], {})
    assert (results[3].stdout, capsys.readouterr().out) == ("setosa\n", "setosa\n")


def test_no_page_states_a_goal_and_each_method_of_the_api_has_a_heading():
    assert not [page.name for page in PAGES if re.search(r"(?i)\bgoals?\b|, met\b|\bmissed\b", page.read_text())]
    assert "\n### Buffer.sample\n" in (ROOT / "docs/api-data.md").read_text()


@pytest.mark.slow
def test_one_file_becomes_an_installed_package(cli, monkeypatch):
    (notebook, *_), (packaging,) = blocks("plugins.md", "python"), blocks("plugins.md", "sh")
    Path("rehearse.py").write_text(blocks("tutorial-method.md", "python")[0])
    monkeypatch.syspath_prepend(".")
    names = {}
    exec(notebook, names)
    assert names["record"].strategy.name == "rehearse"

    new, copy, install = (line.split() for line in packaging.splitlines())
    assert cli(*new[1:]).code == 0
    shutil.copy(*copy[1:])
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--target", "site"]
    subprocess.run([sys.executable, "-m", *install, *offline], check=True, capture_output=True)
    assert blocks("plugins.md", "toml")[0] in Path("rehearse/pyproject.toml").read_text()
    monkeypatch.syspath_prepend("site")
    assert "cl-bench-rehearse 0.1.0" in cli("describe rehearse").out
    assert cli("plugin check rehearse").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("page", ["limix.md", "openvae.md"])
def test_the_plain_avalanche_examples_learn_and_remember(page, small_networks):
    names = {}
    exec(blocks(page, "python")[0], names)
    strategy, shape = names["strategy"], (3, 32, 32) if page == "limix.md" else (1, 28, 28)
    data = digits(train=600).map(lambda x: resize(x, shape))
    strategy.train_epochs = 40 if page == "limix.md" else 60
    strategy.train(Stream(class_incremental(data, 2, range(4)), data.classes).benchmark().train_stream)
    first = data.test.of_classes([0, 1])
    answers = names["model"].eval()(torch.from_numpy(first.x) / 255)[:, :4].argmax(1)
    assert (answers.numpy() == first.y).mean() > 0.7


def test_the_config_files_are_valid():
    from cl_bench.planning.configfile import ConfigFile
    from cl_bench.planning.plan import Request, resolve

    for page, strategy in (("commands.md", "openvae"), ("sweeps.md", "openvae-cone")):
        Path("example.toml").write_text(blocks(page, "toml")[0])
        request = ConfigFile.read(Path("example.toml")).apply(Request(strategy=strategy, scenario="open-world-mnist"))
        assert resolve(request).strategy.config.sampler == "cone"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_tables_of_results_are_up_to_date():
    result = subprocess.run([sys.executable, ROOT / "benchmarks/tables.py", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_the_readme_goes_from_a_csv_to_an_answer_in_five_commands(cli):
    (flow,) = (block for block in blocks("../README.md", "sh") if "export" in block)
    install, *commands, serve = (line.partition("#")[0].split() for line in flow.splitlines())
    Path("examples").symlink_to(ROOT / "examples")
    for _, *words in commands:
        assert cli(*(next(Path().glob(word)) if "*" in word else word for word in words)).code == 0
    alone = (
        "import runpy, sys; sys.modules.update(torch=None, cl_bench=None); sys.argv.pop(0); runpy.run_path(sys.argv[0])"
    )
    answer = subprocess.run([sys.executable, "-c", alone, *serve[1:]], capture_output=True, text=True)
    assert (install[0], len(commands), answer.stdout) == ("pip", 3, "setosa\n"), answer.stderr


def test_the_policy_of_the_docs_runs(cli):
    Path("mine.py").write_text(blocks("discovery.md", "python")[0])
    assert cli("run --plugin mine.py --strategy ncm --scenario discover-digits --policy least-sure").code == 0


def test_the_growing_network_of_the_docs_remembers_within_its_budget(cli):
    Path("columns.py").write_text(blocks("plugins.md", "python")[2])
    record = run("columns", "split-digits", plugins="columns.py", options={"train.memory": 50, "train.epochs": 10})
    assert (record.metrics.final_accuracy > 0.7, record.cost.passes, record.overspent) == (True, 10, [])


@pytest.mark.slow
def test_five_lines_take_a_plain_avalanche_script_to_a_checked_row(cli):
    script, change, _ = blocks("avalanche.md", "python")
    exec(script, {})
    exec("\n".join([*script.splitlines()[:-5], change]), {})
    ranked, *_, verified = results = [
        cli(line.removeprefix("cl-bench")) for line in blocks("avalanche.md", "sh")[0].splitlines()
    ]
    assert [result.code for result in results] == [0] * 3, [result.err for result in results]
    assert re.search(r"1 +avalanche:Replay", ranked.out)
    assert "Checked" in verified.out


@pytest.mark.slow
@in_a_browser
def test_the_search_finds_dotted_names_and_plain_words_when_the_site_is_opened_from_files():
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", Path("site").resolve()]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    wanted = {
        "Buffer.sample": "api-data.html#buffersample",
        "cl_bench.Classifier": "api-core.html#cl_benchclassifier",
        "strategy.half_life": "drift.html#fading",
        "Slurm": "sweeps.html",
    }
    with opened("site/index.html", 1300) as page:
        for query, place in wanted.items():
            page.reload()
            page.locator(".md-search__input").press_sequentially(query)
            page_name, _, anchor = place.partition("#")
            among_the_first = ".md-search-result__item:nth-child(-n+3)"
            link = page.locator(f"{among_the_first} a[href*='{page_name}']" + f"[href$='#{anchor}']" * bool(anchor))
            link.first.wait_for(timeout=20_000)
        menu = " ".join(page.locator("nav.md-nav--primary").text_content().split())
    assert not [page.name for page in PAGES[1:] if re.search(r"(?m)^# (.*)", page.read_text())[1] not in menu]


@pytest.mark.slow
def test_the_plugin_of_the_readme_learns_and_is_ranked_among_the_references(cli):
    Path("mine.py").write_text(blocks("../README.md", "python")[0])
    (flow,) = (block for block in blocks("../README.md", "sh") if "mine.py" in block)
    ran, ranked = (cli(line.partition("#")[0].removeprefix("cl-bench")) for line in flow.splitlines())
    assert (ran.code, ranked.code) == (0, 0)
    names = re.findall(r"^\d+\S* +([\w-]+)", ranked.out, re.MULTILINE)
    assert names.index("mine") < names.index("finetune")
