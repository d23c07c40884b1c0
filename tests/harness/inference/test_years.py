"""A model that goes on learning: without its samples, without a limit on classes, and from whatever comes."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import cl_bench
from cl_bench.data import streams
from cl_bench.storage.record_reader import read_record
from cl_bench.training.state import leaves
from support.runs import built_in, own, small, toy
from support.samples import digits, machines, saved

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]
SMALL = small("analytic")


def learn(record, data, **rest):
    return cl_bench.learn(record.folder, data, quiet=True, **rest)


def labels(record, data, **rest):
    return np.array([answer.label for answer in cl_bench.load(record.folder, **rest).predict(data)])


def of_digits(*wanted):
    part = digits().train.of_classes(wanted)
    return part.x[:, 0], part.y


def rows_held(record, rows):
    """How many of the model's inputs `rows` are rows of some array in the run's folder."""
    stored = leaves(torch.load(record.folder / "checkpoint.pt"))
    arrays = [value.double().numpy() for value in stored if isinstance(value, torch.Tensor)]
    arrays += [array for file in record.folder.rglob("*.npz") for array in np.load(file).values()]
    width = rows.shape[1]
    held = np.concatenate([rows[:0], *(a.reshape(-1, width) for a in arrays if a.shape[-1:] == (width,))])
    return sum(bool(np.isclose(held, row, atol=1e-4).all(1).any()) for row in rows)


def test_a_run_holds_samples_only_on_request_and_then_says_so(cli):
    frame = machines()
    inputs = lambda record: cl_bench.load(record.folder)._model.transform.convert(  # noqa: E731
        cl_bench.io.typed_tables.from_frame(frame, Path("frame")), "frame"
    )
    private = own(saved(frame, "machines.csv"), options=SMALL)
    assert rows_held(private, inputs(private)) == 0
    result = cli("run --data machines.csv --json --set scenario.keep_validation=true --set strategy.features=140")
    kept = read_record(next(Path("runs").rglob(f"*{json.loads(result.out)['config_hash']}")))
    assert rows_held(kept, inputs(kept)) == kept.kept_validation == kept.scenario.experiences[0].validation
    assert f"holds {kept.kept_validation} of your samples in validation.npz" in result.err
    month = machines(("burnt",))
    assert (learn(kept, month).folder / "validation.npz").exists()
    dropped = learn(kept, month, options={"scenario.keep_validation": False})
    assert not (dropped.folder / "validation.npz").exists()
    assert not any(change.stand_ins for change in dropped.old_classes.values())


def test_stored_samples_and_tiny_classes_are_named(cli):
    frame = pd.concat([machines(), machines(("odd",), 1)]).drop(columns="id")
    said = cli("run --strategy replay --set train.memory=20 --preset smoke --data", saved(frame, "machines.csv")).err
    assert "holds up to 20 of your samples" in said
    assert "all but a sample: odd." in said


def test_rare_values_addresses_and_phone_numbers_are_in_no_file():
    frame = machines()
    rows = np.arange(len(frame))
    frame["site"] = np.where(rows < 4, "villa-rosa", frame.site)
    frame["contact"] = [f"secret{row % 7}@example.org" for row in rows]
    frame["call"] = [f"+44 20 7946 {row % 9:04}" for row in rows]
    frame["Mobile"] = 5_551_234_500 + rows % 11
    record = own(saved(frame, "machines.csv"), options=SMALL)
    record = learn(record, frame.assign(heat=frame.heat + 0.01))
    with zipfile.ZipFile(record.folder / "checkpoint.pt") as archive:
        text = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".pkl"))
    text += b"".join(file.read_bytes() for file in record.folder.glob("r*"))
    assert [word for word in (b"north", b"villa", b"secret", b"7946") if word in text] == [b"north"]
    columns = [column["name"] for column in cl_bench.load(record.folder)._model.preprocessing.columns]
    assert columns == ["heat", "noise", "power", "drift", "site"]


@pytest.mark.parametrize("cells", [["1 234 567", "12 345 678"], ["1.234.567", "2.345.678"], ["+1234567.5", "-2.5"]])
def test_a_large_number_is_no_phone_number(cells):
    from cl_bench.io.column_kinds import kind_of
    from cl_bench.io.notation import survey_numbers

    assert kind_of("amount", cells * 9, survey_numbers(cells * 9)) == "number"


@pytest.mark.parametrize("scorer", ["novelty", "rmds"])
def test_thresholds_hold_for_the_old_classes_without_their_samples(scorer):
    record = own(machines(each=300), options=SMALL, scorers=scorer)
    for month in ("burnt", "wet", "cold"):
        record = learn(record, machines((month,), 100))
    answers = cl_bench.load(record.folder).predict(machines(each=500, seed=1))
    assert 0.02 < np.mean([answer.unknown for answer in answers]) < 0.08


def test_a_fall_is_seen_without_samples():
    record = own(machines(), "finetune")
    with pytest.warns(UserWarning, match="fell, on inputs made up .* idle from 100% to 0%"):
        learn(record, machines(("burnt", "wet")))


def _limits():
    cannot = ("joint", "limix-student", "last-label")
    quick = ("analytic", "ewc", "derpp", "limix")
    return [
        pytest.param(n, marks=[] if n in quick else [pytest.mark.slow])
        for n in built_in(cl_bench.Strategy)
        if n not in cannot
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", _limits())
def test_a_model_is_widened_and_answers_as_one_that_had_room(name, monkeypatch):
    options, answers = {"train.epochs": 2, "train.backbone": "mlp"} | small(name), []
    for spare in (0, 50) if name == "analytic" else (0,):
        monkeypatch.setattr(streams, "SPARE_LABELS", spare)
        old = own(of_digits(0, 1, 2), name, options=options, preset="smoke", scorers=["rmds", "openmax", "evt"])
        new = learn(old, of_digits(3, 4))
        assert cl_bench.load(new.folder).classes == list("01234")
        answers.append(labels(new, of_digits(0, 1, 2, 3, 4)[0]))
    assert (answers[0] == answers[-1]).all()
    assert new.cost.parameters >= old.cost.parameters


@pytest.mark.parametrize("name", ["ewc", "derpp", "limix", "vcl"])
def test_widening_keeps_every_value_in_its_place(name, monkeypatch):
    from cl_bench.training import trainer

    monkeypatch.setattr(streams, "SPARE_LABELS", 0)
    pairs, widened = [], trainer.widened

    def watched(state, *rest):
        copies = lambda part: [v.clone() for v in leaves(part) if isinstance(v, torch.Tensor)]  # noqa: E731
        before, result = copies(state), widened(state, *rest)
        pairs.extend(zip(before, copies(result), strict=True))
        return result

    monkeypatch.setattr(trainer, "widened", watched)
    learn(own(machines(), name, preset="smoke"), machines(("burnt",)))
    assert all(torch.equal(old, new[tuple(map(slice, old.shape))]) for old, new in pairs)
    changes = {pair for old, new in pairs for pair in zip(old.shape, new.shape, strict=True) if pair[0] != pair[1]}
    assert changes == {(3, 4)}


def test_a_head_that_a_plugin_has_added_is_widened_too(monkeypatch):
    class Heads(torch.nn.ModuleList):
        def forward(self, x):
            return sum(head(x) for head in self)

    class Grow(cl_bench.Method):
        def before_training_exp(self, strategy, **kwargs):
            strategy.model.append(torch.nn.Linear(6, self.context.labels))

    def build(context):
        return cl_bench.Learner(
            model=Heads([torch.nn.Linear(6, context.labels)]), plugins=[Grow(cl_bench.Config(), context)]
        )

    monkeypatch.setattr(streams, "SPARE_LABELS", 0)
    spec, month = toy(build), machines(("burnt",))
    new = learn(own(machines(), spec, scorers="msp"), month, plugins=spec)
    assert (labels(new, month, plugins=spec) == "burnt").all()


@pytest.mark.parametrize("name", ["analytic", "replay"])
def test_one_row_of_a_new_class_is_learned(name):
    row = machines(("burnt",), 1)
    new = learn(own(machines(), name, options=small(name)), row)
    assert labels(new, row).tolist() == ["burnt"]
    assert new.small_classes == ["burnt"]


def test_a_file_is_recognised_in_any_order_and_format_but_not_with_other_labels(cli):
    first, month = machines(), machines(("burnt", "idle"), seed=1)
    record = learn(own(saved(first, "first.csv"), options=SMALL), saved(month, "month.csv"))
    month[::-1].to_parquet("again.parquet")
    result = cli("learn", record.folder, "--data again.parquet --data first.csv --json")
    assert (result.code, json.loads(result.out)["config_hash"]) == (0, record.config_hash)
    assert result.err.count("already learned") == 2
    assert learn(record, month.replace("burnt", "wet")).parent == record.folder.name


def test_a_kept_threshold_is_carried_on_as_its_rate_or_its_value():
    record, fresh = own(machines(each=200), options=SMALL), machines(each=200, seed=1)
    cl_bench.evaluate(record.folder, fresh, false_reject_rate=0.4, keep=True)
    by_rate = learn(record, machines(("burnt",)))
    kept, asked = (cl_bench.evaluate(by_rate.folder, fresh, false_reject_rate=rate)["open_set"] for rate in (None, 0.4))
    assert kept["threshold"] == asked["threshold"] < by_rate.open_set["novelty"].threshold
    cl_bench.evaluate(record.folder, fresh, threshold=1.25, keep=True)
    by_value = cl_bench.edit(learn(record, machines(("burnt",))).folder, retire="worn", quiet=True)
    assert cl_bench.evaluate(by_value.folder, fresh)["open_set"]["threshold"] == 1.25


def test_frames_and_arrays_give_what_their_files_give():
    frame, (x, y) = machines(), of_digits(0, 1)
    np.savez("digits.npz", x=x, y=y)
    forms = [[saved(frame, "m.csv"), frame, (frame.drop(columns="label"), frame.label)], ["digits.npz", (x, list(y))]]
    for same in forms:
        assert len({own(data, "ncm").scenario.fingerprint for data in same}) == 1
    record, new = own((x, y), "ncm"), of_digits(2)[0]
    assert cl_bench.evaluate(str(record.folder), (x, y), unknowns=new)["accuracy"] == 1
    sheet = cl_bench.discover(record.folder, new, labels=1, output="found")
    pd.read_csv(sheet).pipe(lambda f: f.assign(label=np.where(f.ask, "two", ""))).to_csv(sheet, index=False)
    assert learn(record, str(sheet)).scenario.classes == ["0", "1", "two"]
    with pytest.raises(cl_bench.UsageError, match="Give the pair"):
        own(x)
