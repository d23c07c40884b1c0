"""What a released version stored opens in every later one. The fixtures are never made again."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import cl_bench
from cl_bench.plugin.registry import Registry
from cl_bench.reporting import rerun_command
from cl_bench.reporting.leaderboard.grouping_keys import row_key
from cl_bench.storage.record_reader import read_record
from support.samples import digits, machines, saved, write_image_folder

FIXTURES = Path(__file__).parents[2] / "fixtures"
RUNS = sorted(FIXTURES.glob("format-*/*"))
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")

# Those of the methods on images of 16 x 16, which were made with narrower layers and fewer filters.
TRUE_NAMES = {
    "limix-patches": "limix-plus",
    "limix-elbo": "limix-plus",
    "limix-paper": "limix",
    "openvae-patches": "openvae-plus",
    "openvae-random": "openvae-plus",
    "openintrovae": "openvae-plus",
    "dgr-patches": "dgr",
    "batch-ensemble": "batch-ensemble",
    "open-limix": "open-limix",
}
WITH_PIXEL_ERRORS = ("openvae-patches", "openvae-random")


def is_narrow(run):
    return run.name in TRUE_NAMES or run.parent.name == "format-4"


@pytest.fixture(autouse=True)
def _narrow(request, monkeypatch):
    from cl_bench.encoders import patches, pca_whitening
    from cl_bench.networks import backbones, routing

    if "run" in request.fixturenames and is_narrow(request.getfixturevalue("run")):
        monkeypatch.setitem(backbones.MLP_WIDTH, "mlp", 16)
        monkeypatch.setattr(routing, "RANDOM_FILTERS", 3)
        monkeypatch.setattr(patches, "RANDOM_FILTERS", 2)
        for name, value in {"FILTERS": 2, "SECOND": 3, "KEPT": 24}.items():
            monkeypatch.setattr(pca_whitening, name, value)


def test_every_format_has_fixtures():
    from cl_bench.storage import checkpoint, record

    assert {run.parent.name for run in RUNS} == {
        f"format-{n + 1}" for n in range(max(record.FORMAT, checkpoint.FORMAT))
    }


def holds(now, then):
    """True if `now` has all that `then` has."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@each_run
def test_a_record_opens_whole(run, cli):
    text, record = (run / "result.json").read_text(), read_record(run)
    stored = json.loads(text if record.format > 3 else text.replace('"evt"', '"evt-plus"'))
    config = stored["strategy"]["config"]
    if "one_cycle" in config:
        config["schedule"] = {True: "one-cycle", False: "constant"}[config.pop("one_cycle")]
    if "beta1" in config:
        config["momentum"] = config.pop("beta1")
    if "relative" in config:
        config["former_threshold"] = config.pop("threshold")
    for key in ("router", "residual", "jitter"):  # whose default is written out
        if config.get(key, 0) is None:
            del config[key]
    name = stored["strategy"].pop("name")
    is_ours = name in ("limix", "openvae") and record.format <= 3
    assert record.strategy.name == TRUE_NAMES.get(run.name, f"{name}-plus" if is_ours else name)
    assert set(stored["strategy"].pop("privileges")) >= set(record.strategy.privileges) - {"own_features"}
    assert holds(record.model_dump(mode="json"), stored)
    assert record.strategy.name in cli("leaderboard --format csv", run).out


@each_run
@pytest.mark.filterwarnings("ignore:This run scored unknowns partly")
def test_a_checkpoint_answers_as_it_did_and_learns_on(run):
    then, is_table = json.loads((run / "answers.json").read_text()), run.name == "table"
    images = digits().test.of_classes(range(6)).x.repeat(2, 2).repeat(2, 3) if is_narrow(run) else digits().test.x
    inputs = machines(each=4, seed=1) if is_table else images[: len(then)]
    now = cl_bench.load(run).predict(inputs)
    assert [[p.label, pytest.approx(p.confidence, abs=1e-3)] for p in now] == [one[:2] for one in then]
    if run.name in WITH_PIXEL_ERRORS:
        assert all(unknown or not p.unknown for p, (_, _, unknown) in zip(now, then, strict=True))
    else:
        assert [p.unknown for p in now] == [one[2] for one in then]
    more = saved(machines(("seven",)), "more.csv") if is_table else write_image_folder(Path("more"), {7: "seven"})
    later = cl_bench.learn(shutil.copytree(run, "old"), more, quiet=True)
    assert (later.scenario.classes[-1], later.strategy.name) == ("seven", read_record(run).strategy.name)
    assert len(cl_bench.load(later.folder).predict(inputs)) == len(then)


@pytest.mark.parametrize("run", [FIXTURES / "format-3/openvae-patches"])
def test_a_scorer_that_has_lost_its_errors_in_pixels_says_so(run):
    with pytest.warns(UserWarning, match="Set its threshold again"):
        cl_bench.load(run)


@pytest.mark.parametrize(("rows", "version"), [(42, 2), (41, 1)])
def test_a_stored_analytic_run_shares_a_row_with_new_ones_only_if_it_computed_the_same(rows, version):
    new = cl_bench.run("analytic", "split-digits", preset="smoke", quiet=True)
    old = json.loads((new.folder / "result.json").read_text()) | {"format": 3}
    old["strategy"] |= {"version": 1, "provider": old["strategy"]["provider"] | {"code": "of the first version"}}
    old["scenario"]["experiences"][0]["train"] = rows
    for experience in old["scenario"]["experiences"][1:]:
        experience["train"] = 42
    Path("result.json").write_text(json.dumps(old))
    stored = read_record(Path("result.json")).strategy
    assert (stored.version, stored.provider.code == new.strategy.provider.code) == (version, version == 2)


@pytest.mark.parametrize(
    ("name", "true_name", "encoder"),
    [("openvae", "openvae-plus", "patches"), ("dgr", "dgr", "patches"), ("limix", "limix-plus", None)],
)
def test_a_former_default_is_shown_with_its_privilege_and_its_command_runs(name, true_name, encoder, cli):
    old = read_record(FIXTURES / f"records-3/{name}.json")
    assert (old.strategy.name, old.name, old.strategy.privileges) == (true_name, true_name, ["own_features"])
    old.scenario.name, old.train["epochs"] = "open-world-digits", 1
    old.scenario.config |= {"unknowns": [], "train_size": 200}
    assert cli(*map(Path, shlex.split(rerun_command.command(old, Registry()))[1:])).code == 0
    new = read_record(next(Path("runs").rglob("result.json")))
    assert (new.strategy.name, new.scenario.encoder) == (true_name, encoder)
    assert row_key(new) != row_key(old)
