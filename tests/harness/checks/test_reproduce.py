import json
from pathlib import Path

import pytest

from cl_bench.checks import reproduction
from cl_bench.planning.plan import resolve
from cl_bench.reporting.leaderboard import reference
from cl_bench.storage.migrations.records import removed_options
from support.records import variant, write_records
from support.runs import run
from support.samples import write_image_folder

OPTIONS = {"scenario.experiences": 2, "scenario.holdout_classes": "8,9", "strategy.lr": 0.002, "train.memory": 40}


@pytest.mark.parametrize("scorers", [["entropy", "evt"], []])
def test_a_record_alone_is_enough_to_get_its_figures_again(cli, scorers):
    record = run("replay", "open-world-digits", seed=4, scorers=scorers, options=OPTIONS)
    result = cli("reproduce --json", record.path)
    outcome = json.loads(result.out)
    assert (result.code, outcome["exact"], outcome["differences"]) == (0, True, [])
    assert len(outcome["figures"]) == 6 + 2 * len(scorers)
    assert "so far" in result.err  # it trained, and did not just find the run
    assert "so far" in cli("reproduce", Path(outcome["record"])).err


def test_a_figure_past_the_tolerance_fails(cli):
    record = run("finetune")
    claimed = variant(record, **{"metrics.final_accuracy": record.metrics.final_accuracy + 0.04})
    wrong = write_records(Path("claimed"), [claimed]) / "0"
    result = cli("reproduce", wrong)
    assert result.code == 1
    assert "Not reproduced" in result.out
    assert "within the tolerance" in cli("reproduce --tolerance 0.05", wrong).out


def test_own_data_must_be_given_again_and_other_data_is_named(cli, refused):
    for folder, each in (("mine", 30), ("other", 25)):
        write_image_folder(Path(folder), {0: "a", 1: "b"}, each)
    record = run("finetune", "split", data="mine")
    assert "Give mine with --data" in refused("reproduce", record.folder)
    assert "Reproduced exactly" in cli("reproduce --data mine", record.folder).out
    assert "The data here differs from the record's: mine" in cli("reproduce --data other", record.folder).err


def test_an_unknown_name_gets_the_nearest_reference_run(refused):
    assert "open-world-mnist/ewc" in refused("reproduce open-world-mnist/ewk")


@pytest.mark.slow
def test_the_settings_of_every_shipped_record_still_resolve_to_themselves():
    for record in {record.config_hash: record for record in reference.shipped()}.values():
        own = record.scenario.name in ("split", "open-world")
        plan = resolve(reproduction.request_for(record, data=["flowers"] * own))
        removed = removed_options(record)
        recorded = {key: value for key, value in record.strategy.config.items() if f"strategy.{key}" not in removed}
        assert recorded.items() <= plan.strategy.config.model_dump(mode="json").items()
        assert (
            record.scenario.config.items() <= (dict(plan.inputs) | plan.scenario.config.model_dump(mode="json")).items()
        )


@pytest.mark.parametrize(("recorded", "allowed"), [(0.99, 0.06), (0.4, 0.3)])
def test_a_scorer_that_fails_gets_more_room(recorded, allowed):
    record = reproduction.find("open-world-mnist/ewc")
    record.open_set["msp"].auroc = recorded
    rows = {row.figure: row for row in reproduction.compare(record, record, 0.03)}
    assert rows["msp: far AUROC"].tolerance == pytest.approx(allowed)
