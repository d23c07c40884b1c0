"""The verdicts and the confidence are those of the model that is saved, whatever it has been through."""

import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import cl_bench
from support.runs import own, small
from support.samples import machines, saved

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]
STATES = ("idle", "loaded", "worn")
SMALL = small("analytic")


def rows(states=STATES, each=60, seed=0):
    return machines(states, each, seed).drop(columns="id")


def first(frame, strategy="analytic", **rest):
    return own(frame, strategy, options=small(strategy), **rest)


def learn(record, data):
    return cl_bench.learn(record.folder, data, quiet=True)


def answers(record, frame):
    return pd.DataFrame(map(vars, cl_bench.load(record.folder).predict(frame)))


def warnings_of(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = action()
    return result, " ".join(str(one.message) for one in caught)


@pytest.mark.parametrize("strategy", ["analytic", "ncm", "ranpac", "replay"])
def test_the_printed_false_rejects_are_those_of_predict_where_the_features_outnumber_the_rows(strategy):
    noise = np.random.default_rng(0)
    y = np.arange(1400) % 4
    x = np.float32(noise.normal(size=(4, 60))[y] + noise.normal(size=(1400, 60)))
    np.savez("wide.npz", x_train=x[:400], y_train=y[:400], x_test=x[400:], y_test=y[400:])
    record = own("wide.npz", strategy, options={"strategy.features": 700} if strategy == "analytic" else {})
    (result, *_), found = record.open_set.values(), answers(record, x[400:])
    assert found.unknown.mean() == pytest.approx(result.false_rejects, abs=0.002)
    low, high = record.calibration.interval
    assert low < 0.05 < high
    assert (0.02 < result.false_rejects < 0.08) if record.refitted else (low < result.false_rejects < high)
    assert not record.refitted or record.saved_accuracy == np.mean(found.label.astype(int) == y[400:])


_COMMANDS = st.sampled_from(["rows", "class", "row", "forget", "forget some", "rename", "retire"])


@pytest.mark.slow
@settings(max_examples=5, phases=[Phase.generate])
@given(st.sampled_from(["analytic", "ncm"]), st.lists(_COMMANDS, min_size=4, max_size=4))
def test_the_threshold_and_the_confidence_hold_through_any_commands(strategy, commands):
    shutil.rmtree("runs", ignore_errors=True)
    states, files = list(STATES), [rows(each=300)]
    record, names = first(files[0], strategy), dict(zip(STATES, STATES, strict=True))
    for step, command in enumerate(commands, 1):
        if command in ("rows", "class", "row"):
            brought = states if command == "rows" else [f"new{step}"]
            files.append(rows(brought, 1 if command == "row" else 200, step))
            record, states = learn(record, files[-1]), states + brought * (command == "class")
        elif command == "forget" and files[1:]:
            gone = files.pop()
            record = cl_bench.forget(record.folder, gone, quiet=True)
            states = [state for state in states if any(state in set(file.label) for file in files)]
        elif command == "forget some":
            record = cl_bench.forget(record.folder, files[0][50 * step : 50 * step + 50], quiet=True)
        elif command == "rename":
            record = cl_bench.edit(record.folder, rename={names["idle"]: f"idle{step}"}, quiet=True)
            names["idle"] = f"idle{step}"
        elif command == "retire" and "worn" in states:
            record = cl_bench.edit(record.folder, retire="worn", quiet=True)
            states.remove("worn")
        sizes = pd.concat(files).label.value_counts()[states]
        fresh = pd.concat(rows([state], 2000 * size // sizes.sum(), 99) for state, size in sizes.items())
        found = answers(record, fresh)
        assert 0.02 < found.unknown.mean() < 0.08
        assert (found.unknown == (found.score > record.open_set["novelty"].threshold)).all()
        assert found.confidence.mean() == pytest.approx(
            np.mean(found.label == fresh.label.replace(names).to_numpy()), abs=0.04
        )


@pytest.mark.parametrize(
    ("strategy", "scorer"), [("analytic", None), ("ncm", None), ("ncm", "rmds"), ("ranpac", None), ("fecam", None)]
)
def test_forgetting_the_latest_learn_gives_back_the_verdicts_and_the_confidences(strategy, scorer):
    before, fresh = first(rows(each=100), strategy, scorers=scorer), rows((*STATES, "odd"), seed=1)
    wrong = rows((*STATES, "new"), seed=2).assign(site="east")
    wrong[["heat", "power"]] *= 3 if strategy == "ranpac" else 1000  # whose sums are in float32
    after = cl_bench.forget(learn(before, wrong).folder, wrong, quiet=True)
    was, now = (answers(record, fresh.assign(site=["east", "north"] * 120)) for record in (before, after))
    assert now.label.tolist() == was.label.tolist()
    assert now.unknown.tolist() == was.unknown.tolist()
    np.testing.assert_allclose(now.confidence, was.confidence, atol=0.005)
    assert b"east" not in (after.folder / "checkpoint.pt").read_bytes()


@pytest.mark.parametrize("strategy", ["analytic", "replay"])
def test_cumulative_exports_teach_each_row_once(strategy):
    everything, fresh = rows(each=101), rows(each=500, seed=1)
    record = start = first(saved(everything[:300], "300.csv"), strategy)
    for count in (301, 302, 303):
        record, said = warnings_of(lambda: learn(record, saved(everything[:count], f"{count}.csv")))  # noqa: B023
        assert f"{count - 1} samples of {count} were learned before" in said
    assert sum(cl_bench.load(record.folder)._model.calibration.sizes.values()) == (
        303 if record.refitted or start.refitted else 195
    )
    if strategy == "analytic":
        assert answers(record, fresh).unknown.mean() == pytest.approx(answers(start, fresh).unknown.mean(), abs=0.01)
        undone = cl_bench.forget(record.folder, "303.csv", quiet=True)
        assert cl_bench.load(undone.folder)._model.network.ridge.counts.sum() == 302


def test_an_overlap_that_only_the_scores_show_does_not_move_the_threshold():
    everything, fresh = rows(each=110), rows(each=600, seed=1)
    record = own(everything[:300], options={"strategy.features": 700})
    later, said = warnings_of(lambda: learn(record, everything[30:].sample(frac=1, random_state=0)))
    assert "may overlap an earlier file" in said
    assert 0.02 < answers(later, fresh).unknown.mean() < 0.08


def test_one_row_of_a_new_class_leaves_the_confidence_alone():
    record, fresh = first(rows(each=100)), rows(each=300, seed=1)
    was, now = ((answers(one, fresh).confidence > 0.9).mean() for one in (record, learn(record, rows(["new"], 1))))
    assert now == pytest.approx(was, abs=0.05)
    assert was > 0.9


def test_a_model_that_grew_from_thirty_rows_detects_what_one_run_does():
    parts, strange = [rows(each=10), *(rows(each=30, seed=seed) for seed in range(1, 7))], rows(["odd"], 300)
    strange[["heat", "noise", "power", "drift"]] = rows(["idle"], 300, 50)[["heat", "noise", "power", "drift"]] + 2.2
    record = first(parts[0])
    for part in parts[1:]:
        record = learn(record, part)
    grown, at_once = (answers(one, strange).unknown.mean() for one in (record, first(pd.concat(parts))))
    assert grown > at_once - 0.1 > 0.4


def test_learn_leads_with_the_old_model_on_the_new_rows_and_names_what_moved(cli):
    record, month = first(rows(each=200)), rows((*STATES, "new"), seed=1)
    calm, said = warnings_of(lambda: learn(record, month))
    assert not said
    assert (calm.incoming.samples, calm.incoming.accuracy, calm.incoming.moved) == (180, 1, [])
    month = month.assign(power=month.power + 12)
    found, known = answers(record, month), (month.label != "new").to_numpy()
    result = cli("learn", record.folder, "--data", saved(month, "month.csv"))
    right, rejected = (found.label == month.label)[known].mean(), found.unknown[known].mean()
    assert result.out.split()[:10] == f"Before it learned them, the model got {100 * right:.1f}% of the".split()
    assert f"rejected {100 * rejected:.1f}%" in " ".join(result.out.split())
    assert "The data has drifted" in result.err
    assert "These columns have moved: power." in " ".join(result.err.split())


def test_a_threshold_that_is_kept_is_set_on_the_data_given_unless_that_was_learned():
    frame, later = rows(each=200), rows(each=300, seed=1)
    record = first(frame)
    usual = record.open_set["novelty"].threshold
    assert cl_bench.evaluate(record.folder, frame, false_reject_rate=0.05, keep=True)["open_set"]["threshold"] == usual
    later["heat"] += 2
    assert answers(record, later).unknown.mean() > 0.15
    cl_bench.evaluate(record.folder, later, false_reject_rate=0.1, keep=True)
    assert answers(record, later).unknown.mean() == pytest.approx(0.1, abs=0.003)
    assert answers(learn(record, rows(["new"])), later).unknown.mean() == pytest.approx(0.1, abs=0.05)


def test_a_stale_threshold_of_an_earlier_release_says_how_it_is_mended():
    folder = shutil.copytree(Path(__file__).parents[2] / "fixtures/format-3/table", "old")
    predict = lambda: cl_bench.load(folder).predict(machines(each=300, seed=2))  # noqa: E731
    assert "--false-reject-rate 0.05 --keep" in warnings_of(predict)[1]
    cl_bench.evaluate(folder, machines(each=300, seed=1), false_reject_rate=0.05, keep=True)
    found, said = warnings_of(predict)
    assert not said
    assert 0.02 < np.mean([answer.unknown for answer in found]) < 0.08


def test_rows_that_wait_are_learned_before_any_answer_pickle_or_save():
    frame = rows()
    x, y = frame.drop(columns="label"), frame.label
    for finish in (lambda m: m, lambda m: pickle.loads(pickle.dumps(m)), lambda m: cl_bench.load(m.save("model"))):
        model = cl_bench.Classifier(options=SMALL).fit(x, y)
        new = rows(["new"], 10).drop(columns="label")
        for row in range(10):
            model.partial_fit(new[row : row + 1], ["new"])
        with pytest.raises(ValueError, match="heat"):
            model.partial_fit(new[:1].assign(heat="warm"), ["other"])
        assert model.classes_.tolist() == ["idle", "loaded", "new", "worn"]
        assert {getattr(one, "label", one) for one in finish(model).predict(new)} == {"new"}
        assert [one.train for one in model.record_.scenario.experiences][1:] == [10]


def test_a_classifier_does_not_grow_with_its_calls(monkeypatch):
    from cl_bench.calibration import held_out

    monkeypatch.setattr(held_out, "MOST_ROWS", 150)
    frame, sizes = rows(each=200), []
    x, y = frame[["heat", "noise", "power"]].to_numpy(), frame.label.to_numpy()
    model = cl_bench.Classifier("ncm").fit(x[:200], y[:200])
    for row in range(200, 230):
        sizes.append(len(pickle.dumps(model.partial_fit(x[row : row + 1], y[row : row + 1]))))
    assert max(sizes[15:]) < 1.02 * max(sizes[:15])
    assert model._model.network.gaussians.counts.sum() == 230
