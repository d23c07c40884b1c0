"""`submit` and `verify`, on honest bundles and on those that are wrong by the least amount."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cl_bench.checks.entries.submission import submit
from cl_bench.storage import answer_sheets, bundle
from cl_bench.storage.record_reader import read_record
from support.browser import in_a_browser, opened
from support.runs import own, run
from support.samples import write_named_datasets

ROOT = Path(__file__).parents[3]
PLUGIN = """
import os
from pathlib import Path

import cl_bench
from entry_helper import RATE

Path(os.environ.get("ENTRY_TRACE", os.devnull)).write_text("imported")


@cl_bench.strategy("mine")
class Mine(cl_bench.Method):
    \"""Decays the gradients.\"""

    def before_backward(self, strategy, **kwargs):
        strategy.loss *= RATE

    def details(self):
        return {"rate": RATE, "file": __file__}
"""
OPTIONS = {"scenario.experiences": 2, "train.epochs": 1}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with a plugin, its runs, a tuning trial and their bundle."""
    folder = tmp_path_factory.mktemp("entry")
    (folder / "mine.py").write_text(PLUGIN)
    (folder / "entry_helper.py").write_text("RATE = 0.5\n")
    settings = {"plugins": folder / "mine.py", "out": folder / "runs", "scorers": "msp", "options": OPTIONS}
    first, *_ = (run("mine", "open-world-digits", seed=seed, threads=1, **settings) for seed in (0, 1, 2, 3))
    (folder / "runs/tuning/trial").mkdir(parents=True)
    (folder / "runs/tuning/trial/result.json").write_text(
        first.model_copy(update={"examined_on": "validation"}).to_json()
    )
    submit([folder / "runs/open-world-digits"], "mine", [folder / "mine.py"], folder / "entry")
    return folder


@pytest.fixture
def entry(made):
    return Path(shutil.copytree(made / "entry", "entry"))


def folder_of(entry, seed=0):
    return next(entry.glob(f"records/*/seed{seed}-*"))


def edit(file, key, change):
    content = json.loads(file.read_text())
    *path, last = (int(part) if part.isdigit() else part for part in key.split("."))
    place = content
    for part in path:
        place = place[part]
    place[last] = change(place[last]) if callable(change) else change
    file.write_text(json.dumps(content))


def reseal(entry):
    """As one who means to cheat would."""
    edit(entry / "bundle.json", "files", {k: v for k, v in bundle.hashes(entry).items() if k != "bundle.json"})


def verdict(cli, entry, flags=""):
    result = cli("verify --json", entry, flags)
    found = json.loads(result.out)
    return result.code, found["status"], " ".join(found["problems"] + found["remarks"])


def row(cli, entry):
    return json.loads(cli("leaderboard --format json", entry).out)[0]["rows"][0]


def test_a_bundle_has_the_runs_the_answers_the_source_and_the_trials_and_no_path(made, entry):
    places = sorted(bundle.hashes(entry))
    assert [place for place in places if "/seed" not in place] == [
        "bundle.json",
        "plugins/entry_helper.py",
        "plugins/mine.py",
    ]
    assert [Path(place).name for place in places if "/seed" in place] == ["01.npz", "02.npz", "result.json"] * 3 + [
        "result.json"
    ]
    assert not any(bytes(made) in (entry / place).read_bytes() for place in places)
    assert read_record(folder_of(entry)).details == {"rate": 0.5}
    assert all(array.ndim == 1 for array in answer_sheets.read(folder_of(entry), 1).arrays.values())
    assert "--plugin plugins/mine.py" in next(iter(bundle.read_manifest(entry).commands.values()))


def test_it_is_checked_without_running_its_code_and_the_verdict_holds_only_for_it_as_it_is(entry, cli, monkeypatch):
    monkeypatch.setenv("ENTRY_TRACE", str(Path("trace").absolute()))
    before = bundle.hashes(entry)
    assert (row(cli, entry)["status"], row(cli, entry)["trials"]) == ("reported", 1)
    assert verdict(cli, entry) == (0, "checked", "")
    assert (row(cli, entry)["status"], bundle.hashes(entry), Path("trace").exists()) == ("checked", before, False)
    assert json.loads(Path("entry.verdict.json").read_text())["bundle"] == bundle.hash_of(before)
    (entry / "plugins/entry_helper.py").write_text("RATE = 0.6\n")
    assert row(cli, entry)["status"] == "reported"
    assert verdict(cli, entry) == (1, "reported", "plugins/entry_helper.py has changed since the bundle was made.")
    assert (row(cli, entry)["rank"], "has failed verify" in row(cli, entry)["reason"]) == (None, True)
    reseal(entry)
    assert "not made by the plugin files" in verdict(cli, entry)[2]


def nudged(value):
    return value + 1e-6


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("metrics.final_accuracy", nudged, "final accuracy"),
        ("metrics.balanced_accuracy", nudged, "balanced_accuracy"),
        ("metrics.new_accuracy", 0.9, "new_accuracy"),
        ("accuracy_matrix.0.0", nudged, "after experience 1"),
        ("accuracy_matrix.0.1", 0.9, "accuracy_matrix[0][1]"),
        ("open_set.msp.auroc", nudged, "auroc of msp"),
        ("open_set.msp.near.auroc", nudged, "near.auroc"),
        ("open_set.msp.by_experience.0.threshold", nudged, "threshold"),
        ("diagnostics.validation_accuracy", nudged, "validation_accuracy"),
        ("cost.passes", 1.001, "passes over the data"),
        ("cost.passes", None, "what it spent"),
        ("cost.stored_samples", 501, "stored 501"),
        ("cost.scorer_samples", 1, "scorers stored more"),
        ("train.epochs", "many", "not valid"),
        ("train.memory", 501, "command"),
        ("protocol", 3, "protocol"),
        ("format", 2, "format"),
        ("seed", 3, "the seeds 1, 2, 3"),
        ("seed", 1, "the seeds 1, 1, 2"),
        ("examined_on", "validation", "validation data"),
        ("parent", "other", "own data"),
        ("strategy.name", "other", "is of other"),
        ("scenario.unknowns.0.samples", 1, "unknowns[0].samples"),
        ("scenario.experiences.0.train", 9, "experiences[0].train"),
        ("scenario.classes.0", "nought", "classes[0]"),
        ("scenario.config.unknowns", "/etc", "is a path"),
        ("cost", [], "damaged"),
    ],
)
def test_a_record_that_is_wrong_in_one_value_is_not_checked(entry, cli, key, change, cause):
    edit(folder_of(entry) / "result.json", key, change)
    reseal(entry)
    code, status, said = verdict(cli, entry)
    assert (code, status, cause in said) == (1, "reported", True), said


def one_changed(values, to):
    return np.r_[to, values[1:]].astype(values.dtype)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: replace(s, answered=one_changed(s.answered, (s.answered[0] + 1) % 5)), "by its answers"),
        (lambda s: replace(s, answered=one_changed(s.answered, 9)), "had not been taught"),
        (lambda s: replace(s, scores={"msp": one_changed(s.scores["msp"], 1e9)}), "by its answers"),
        (lambda s: replace(s, scores={"msp": one_changed(s.scores["msp"], np.nan)}), "finite"),
        (lambda s: replace(s, scores={}), "every scorer"),
        (lambda s: replace(s, answered=s.answered[1:], scores={"msp": s.scores["msp"][1:]}), "each needs an answer"),
        (lambda s: replace(s, taught=s.taught[1:]), "among other classes"),
        (lambda s: replace(s, classes=s.classes[::-1]), "among other classes"),
        (lambda s: replace(s, classes=s.classes[1:]), "about other classes"),
    ],
)
def test_nor_is_one_whose_answers_are(entry, cli, change, cause):
    answer_sheets.save(folder_of(entry), 0, change(answer_sheets.read(folder_of(entry), 0)))
    reseal(entry)
    code, status, said = verdict(cli, entry)
    assert (code, status, cause in said) == (1, "reported", True), said


def all_records(entry, key, change):
    for file in entry.glob("records/*/*/result.json"):
        edit(file, key, change)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda e: (folder_of(e) / "answers/02.npz").unlink(), "missing or damaged"),
        (lambda e: np.savez(folder_of(e) / "answers/02.npz", answered=np.array([{}])), "missing or damaged"),
        (lambda e: shutil.rmtree(folder_of(e, 2)), "which is not there"),
        (lambda e: shutil.copytree(folder_of(e), e / ".more/run"), "neither one of the entry's runs"),
        (lambda e: (e / "plugins/link.py").symlink_to("mine.py"), "is a link"),
        (lambda e: edit(e / "bundle.json", "plugins", [["../mine.py"]]), "which is not there"),
        (lambda e: edit(e / "bundle.json", "requirements", ["--index-url=x"]), "no pinned requirement"),
        (lambda e: edit(e / "bundle.json", "requirements", ["six==1.0"]), "not the packages"),
        (lambda e: edit(e / "bundle.json", "format", 2), "bundle.json is damaged"),
        (lambda e: all_records(e, "scenario.fingerprint", "other"), "other data"),
        (lambda e: all_records(e, "scenario.encoder", "other"), "scenario.encoder"),
    ],
)
def test_nor_is_a_bundle_with_a_part_too_few_or_too_many(entry, cli, spoil, cause):
    spoil(entry)
    reseal(entry)
    code, status, said = verdict(cli, entry)
    assert (code, status, cause in said) == (1, "reported", True), said


def test_a_verdict_within_a_bundle_counts_for_nothing(entry, cli):
    assert verdict(cli, entry)[0] == 0
    Path("outer/records").mkdir(parents=True)
    shutil.copy(entry / "bundle.json", "outer")
    for name in ("entry", "entry.verdict.json"):
        shutil.move(name, "outer/records")
    assert row(cli, Path("outer"))["status"] == "reported"


@pytest.mark.parametrize(
    ("strategy", "scenario", "options"),
    [
        ("ncm", "discover-digits", {"scenario.rounds": 2}),
        ("ncm", "online-mnist", {}),
        ("ncm", "split-digits", {"scenario.task_labels": True, "scenario.experiences": 2}),
        ("ncm", "split-digits", {"scenario.repetition": 0.5, "scenario.label_noise": 0.1}),
        ("joint", "digits-domains", {"train.epochs": 1}),
    ],
)
def test_every_kind_of_labelled_stream_can_be_entered(cli, strategy, scenario, options):
    write_named_datasets(Path("data"))
    for seed in bundle.SEEDS:
        run(strategy, scenario, seed=seed, options=options)
    assert cli(f"submit runs --strategy {strategy} --output entry").code == 0
    entry = Path("entry")
    assert verdict(cli, entry) == (0, "checked", "")
    if strategy == "joint":
        all_records(entry, "strategy.privileges", [])
        all_records(entry, "cost.stored_samples", 0)
        reseal(entry)
        assert "does not say that it was given past data" in verdict(cli, entry)[2]


def test_submit_refuses_what_cannot_be_an_entry_and_leaves_nothing(made, refused):
    runs, plugin = made / "runs", made / "mine.py"
    assert "Give that file with --plugin" in refused("submit --strategy mine --output entry", runs)
    assert "Did you mean mine" in refused("submit --strategy mien --output entry", runs)
    assert "is there already" in refused("submit --strategy mine", runs, "--plugin", plugin, "--output", made / "entry")
    Path("mine.py").write_text(PLUGIN + "# edited\n")
    assert "as they are now" in refused("submit --strategy mine --plugin mine.py --output entry", runs)
    record = own(ROOT / "examples/iris", "ncm", out="private")
    assert not (record.folder / "answers").exists()
    assert "own data" in refused("submit private --strategy ncm --output entry")
    run("ncm", "split-digits")
    assert "has the seed 0, and an entry has 0, 1 and 2" in refused("submit runs --strategy ncm --output entry")
    assert "is no bundle" in refused("verify runs")
    assert not [*Path().glob("entry*"), *Path().glob(".*")]


@pytest.mark.slow
def test_only_a_rerun_tells_forged_answers_and_a_later_check_does_not_undo_that(entry, cli):
    assert verdict(cli, entry, "--rerun --device cpu") == (0, "reproduced", "")
    assert row(cli, entry)["status"] == "reproduced"
    # The last sample is an unknown, whose label no figure depends on.
    sheet = answer_sheets.read(folder_of(entry), 0)
    answer_sheets.save(
        folder_of(entry), 0, replace(sheet, answered=np.r_[sheet.answered[:-1], (sheet.answered[-1] + 1) % 5])
    )
    edit(folder_of(entry, 1) / "result.json", "cost.train_flops", lambda flops: flops - 1)
    edit(folder_of(entry, 2) / "result.json", "overrides", {"lr": 1})
    reseal(entry)
    assert verdict(cli, entry) == (0, "checked", "")
    code, status, said = verdict(cli, entry, "--rerun --device cpu")
    assert (code, status) == (1, "reported")
    assert all(part in said for part in ("other answers (1 of", "train_flops", "overrides.lr"))
    assert (verdict(cli, entry)[0], row(cli, entry)["rank"]) == (1, None)


@pytest.mark.slow
def test_another_machine_excuses_a_small_difference_but_never_makes_it_reproduced(entry, cli):
    edit(folder_of(entry) / "result.json", "environment.processor", "another")
    edit(folder_of(entry) / "result.json", "cost.train_flops", lambda flops: flops - 1)
    reseal(entry)
    Path("entries").mkdir()
    entry = entry.rename("entries/mine")
    workflow = [sys.executable, ROOT / ".ci/entries"]
    assert subprocess.run([*workflow, "list"], capture_output=True, text=True).stdout == '["mine"]\n'
    result = subprocess.run(
        [*workflow, "verify", "mine"], capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert (result.returncode, "Checked, and not reproduced" in result.stdout) == (0, True), result
    assert row(cli, entry)["status"] == "checked"
    assert subprocess.run([*workflow, "list"], capture_output=True).returncode == 1  # as the verdict is there now


def test_a_bundles_command_repeats_its_run(entry, cli, monkeypatch):
    place, command = next(iter(bundle.read_manifest(entry).commands.items()))
    monkeypatch.chdir(entry)
    assert cli(*shlex.split(command)[1:], "--threads 1 --device cpu").code == 0
    assert answer_sheets.read(next(Path("runs").glob("*/*/*")), 1).equals(answer_sheets.read(Path(place), 1))


@pytest.mark.slow
def test_the_example_packages_entry_is_checked(cli, real_data):
    entry = Path(shutil.copytree(ROOT / "entries/der", "der"))
    assert verdict(cli, entry, f"--data-dir {real_data}") == (0, "checked", "")


@pytest.mark.parametrize("copies", [[1], [1, 2]])
@pytest.mark.parametrize("seconds", [0, 1])
def test_a_seed_that_is_a_copy_of_another_fails(entry, cli, copies, seconds):
    for seed in copies:
        shutil.copytree(folder_of(entry), folder_of(entry, seed), dirs_exist_ok=True)
        edit(folder_of(entry, seed) / "result.json", "seed", seed)
        edit(folder_of(entry, seed) / "result.json", "cost.train_seconds", lambda old, seed=seed: old + seed * seconds)
    reseal(entry)
    code, _, said = verdict(cli, entry)
    assert (code, "seems to be a copy" in said) == (1, True)


def test_a_method_without_randomness_may_answer_alike_on_every_seed(cli):
    for seed in bundle.SEEDS:
        run("ncm", "split-digits", seed=seed, options=OPTIONS)
    submit([Path("runs")], "ncm", [], Path("entry"))
    assert answer_sheets.read(folder_of(Path("entry")), 1).equals(answer_sheets.read(folder_of(Path("entry"), 1), 1))
    assert verdict(cli, Path("entry")) == (0, "checked", "")


@pytest.mark.parametrize(("label", "code"), [("limix", 1), ("LIMix (large)", 1), ("mine-limix", 0), ("limixed", 0)])
def test_a_row_may_not_bear_a_built_ins_name(entry, cli, label, code):
    for seed in bundle.SEEDS:
        edit(folder_of(entry, seed) / "result.json", "label", label)
    reseal(entry)
    found, _, said = verdict(cli, entry)
    assert (found, "no run of the built-in limix" in said) == (code, bool(code))


def test_a_plain_check_keeps_what_a_rerun_has_found(entry, cli):
    facts = {"bundle": bundle.hash_of(bundle.hashes(entry)), "rerun": True}
    bundle.write_verdict(entry, bundle.Verdict(status="reproduced", **facts))
    assert (verdict(cli, entry), row(cli, entry)["status"]) == ((0, "reproduced", ""), "reproduced")
    refuted = [bundle.hashes(folder_of(entry))["result.json"]]
    bundle.write_verdict(entry, bundle.Verdict(status="reported", problems=["It differed."], refuted=refuted, **facts))
    (entry / "note.txt").write_text("")
    assert row(cli, entry)["rank"] is None
    reseal(entry)
    assert verdict(cli, entry) == (1, "reported", "It differed.")
    (entry / "bundle.json").unlink()
    assert row(cli, entry)["rank"] is None


def test_a_file_whose_name_is_not_utf_8_is_named(entry, cli):
    (entry / os.fsdecode(b"caf\xe9.txt")).write_text("")
    assert verdict(cli, entry) == (1, "reported", "caf\\udce9.txt was added since the bundle was made.")
    assert row(cli, entry)["rank"] is None


@pytest.mark.slow
def test_a_submit_that_is_killed_leaves_nothing_that_is_ranked(made, refused, cli):
    code = "import os; from cl_bench.storage import bundle; bundle.hashes = lambda _: os._exit(9)\n"
    words = [
        "submit",
        str(made / "runs"),
        "--strategy",
        "mine",
        "--plugin",
        str(made / "mine.py"),
        "--output",
        "to/mine",
    ]
    assert subprocess.run([sys.executable, "-c", f"{code}import cl_bench.cli; cl_bench.cli.invoke({words})"]).returncode
    assert len(list(Path("to").rglob("result.json"))) >= 3
    assert "no finished run" in refused("leaderboard to")
    assert (cli(*map(Path, words)).code, os.listdir("to")) == (0, ["mine"])  # noqa: PTH208


@in_a_browser
@pytest.mark.parametrize("status", ["checked", "reproduced"])
def test_the_page_shows_an_entrys_status_and_a_command_that_names_its_file(entry, cli, status):
    assert verdict(cli, entry)[1] == "checked"
    if status == "reproduced":
        bundle.write_verdict(
            entry, bundle.Verdict(status=status, bundle=bundle.hash_of(bundle.hashes(entry)), rerun=True)
        )
    assert cli("leaderboard --output board.html --figure stream", entry).code == 0
    with opened("board.html", 1200) as page:
        assert page.locator("td.status").inner_text() == status
        page.locator("td.name button").click()
        about = page.locator(":popover-open").inner_text()
    assert f"is {status}." in about
    assert ("--plugin mine.py" in about, "PLUGIN" in about) == (True, False)
