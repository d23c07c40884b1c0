import json
from pathlib import Path

import pytest

import cl_bench
from cl_bench.plugin.registry import KINDS, Registry

RUN = "run --strategy finetune --scenario digits-domains --preset smoke"


def test_a_run_ends_with_the_matrix_the_metrics_and_the_record(cli):
    result = cli(RUN)
    (path,) = Path("runs/digits-domains/finetune").glob("seed0-*/result.json")
    record = json.loads(path.read_text())
    assert result.code == 0
    assert f"{100 * record['accuracy_matrix'][3][0]:.1f}" in result.out
    assert f"{100 * record['metrics']['final_accuracy']:.1f}%" in result.out
    assert str(path) in result.out
    assert " left" in result.err
    assert {"checkpoint.pt", "run.log"} <= {file.name for file in path.parent.iterdir()}


def test_json_is_alone_on_stdout_even_if_a_plugin_prints(cli):
    Path("loud.py").write_text(
        "import cl_bench\nprint('hello')\n"
        "def build(config, context):\n    print('building')\n    return cl_bench.Learner(model=context.backbone())\n"
        "@cl_bench.hookimpl\ndef cl_bench_strategies():\n"
        "    yield cl_bench.Strategy(name='loud', summary='', build=build)"
    )
    result = cli("run --plugin loud.py --strategy loud --scenario digits-domains --preset smoke --json")
    assert json.loads(result.out) == json.loads(next(Path("runs").rglob("result.json")).read_text())
    assert json.loads(cli("list strategies --plugin loud.py --json").out)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("run --strategy limx --scenario msfirc", "Did you mean limix?"),
        ("run --strategy limix --scenario MSFIRC", "Did you mean msfirc?"),
        ("run --strategy limix", "--scenario"),
        (f"{RUN} --scorer evtt", "Did you mean evt?"),
        (RUN.replace("smoke", "standrad"), "Did you mean standard?"),
        (f"{RUN} --set train.epoch=3", "Did you mean train.epochs?"),
        (f"{RUN} --set strategy.epochs=3", "Did you mean train.epochs?"),
        (f"{RUN} --set lr=3", "Did you mean strategy.lr?"),
        (f"{RUN} --set scorer.evt.tail_size=0.1", "Add --scorer evt"),
        (f"{RUN} --set train.epochs", "KEY=VALUE"),
        (f"{RUN} --set train.epochs=0", "train.epochs=0 is not allowed: it should be greater than or equal to 1"),
        (f"{RUN} --set strategy.lr=nan", "finite"),
        (f"{RUN} --set train.backbone=vit", "conv, conv-large, mlp"),
        (f"{RUN} --set scenario.order=digits,upside", "'inverted'"),
        (f"{RUN} --seed -1", "The seed must be"),
        (f"{RUN} --seed one", "--seed"),
        (f"{RUN} --threads 0", "--threads"),
        (f"{RUN} --device cuda:99", "--device cpu"),
        (f"{RUN} --device gpu", "cuda"),
        (f"{RUN} --data photos", "takes no --data"),
        (f"{RUN} --config absent.toml", "absent.toml"),
        (f"{RUN} --plugin absent.py", "absent.py"),
        ("run --strategy finetune --scenario split-fsdd", "free-spoken-digit-dataset"),
        ("describe limx", "Did you mean limix?"),
        ("list strategy", "Did you mean strategies?"),
        ("data fetch mnst", "Did you mean mnist?"),
    ],
)
def test_bad_input_is_refused_before_any_work(refused, command, expected):
    assert expected in refused(command)
    assert not list(Path().glob("runs/*/*/*"))


def test_a_folder_that_cannot_be_written_is_refused(refused):
    Path("taken").write_text("a file")
    assert "Cannot write to taken" in refused(f"{RUN} --out taken")


@pytest.mark.parametrize(
    "text",
    [
        "[train]\nepochs = 1\n[strategy]\nlr = 0.5\n",
        "\ufeff[train]\r\nepochs = 1\r\n[strategy]\r\nlr = 0.5",
        'train.epochs = "1"\n"strategy.lr" = 0.5\n',
    ],
)
def test_a_config_file_sets_options_and_set_wins(cli, text):
    Path("run.toml").write_text(text, encoding="utf-8", newline="")
    record = json.loads(cli(f"{RUN} --config run.toml --set strategy.lr=1e-2 --json").out)
    assert (record["train"]["epochs"], record["strategy"]["config"]["lr"]) == (1, 0.01)


@pytest.mark.parametrize(("content", "expected"), [(b"[train\n", "line 1"), ("a = 1".encode("utf-16"), "UTF-8")])
def test_a_broken_config_file_is_named_with_the_cause(refused, content, expected):
    Path("run.toml").write_bytes(content)
    assert expected in refused(f"{RUN} --config run.toml")


def test_the_same_options_in_other_words_are_the_same_run(cli):
    cli(f"{RUN} --set scenario.order=digits,rotated --set train.augment=crop-flip")
    options = {"scenario": {"order": ["digits", "rotated"]}, "train.augment": "crop-flip"}
    record = cl_bench.run("finetune", "digits-domains", preset="smoke", options=options)
    assert list(Path("runs").rglob("result.json")) == [record.folder / "result.json"]


@pytest.mark.slow
def test_everything_can_be_described_and_every_option_is_explained(cli):
    registry = Registry()
    for spec in (entry.spec for kind in KINDS.values() for entry in registry.entries(kind)):
        shown = cli("describe", spec.name).out
        for name, field in getattr(spec, "config", cl_bench.Config).model_fields.items():
            assert f".{name} " in shown
            assert field.description
