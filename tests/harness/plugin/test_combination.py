"""Strategies that are joined by a plus."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import cl_bench
from cl_bench import data
from support.runs import own, run, small
from support.samples import machines, saved

pytestmark = pytest.mark.usefixtures("small_networks")

SHORT = {"scenario.experiences": 2, "scenario.train_size": 200}
MINE = '''
import cl_bench

@cl_bench.strategy("mine")
class Mine(cl_bench.Method):
    """Shrink the weights of the model that it made."""

    def make_model(self):
        self._model = self.context.backbone()
        return self._model

    def after_update(self, strategy, **kwargs):
        assert self._model is strategy.model
        for weight in self._model.parameters():
            weight.data *= 0.999
'''


def short(name, **options):
    return run(name, "split-digits", options=SHORT | {key.replace("__", "."): value for key, value in options.items()})


def test_a_member_that_does_nothing_changes_nothing_and_one_that_acts_does():
    alone = short("replay", train__batch_size=16, train__epochs=10)
    idle, strong = (
        short("replay+ewc", train__batch_size=16, train__epochs=10, strategy__ewc__strength=s) for s in (0, 1e7)
    )
    assert (idle.strategy.name, idle.folder.parent.name) == ("replay+ewc", "replay+ewc")
    assert idle.accuracy_matrix == alone.accuracy_matrix
    assert strong.accuracy_matrix[0] == alone.accuracy_matrix[0]
    assert strong.accuracy_matrix[1][1] < alone.accuracy_matrix[1][1] - 0.1


@pytest.mark.parametrize("name", ["derpp+replay", "replay+mir"])
def test_members_share_the_memory(name):
    record = short(name, train__memory=50)
    assert (record.cost.stored_samples, record.overspent) == (50, [])


def test_options_of_one_name_are_told_apart_and_there_is_one_recipe(cli, refused):
    record = short("lwf+derpp", strategy__lwf__alpha=2, strategy__derpp__beta=0.25, strategy__lr=0.01)
    config = record.strategy.config
    assert (config["lwf"]["alpha"], config["derpp"]["alpha"], config["derpp"]["beta"], record.overrides) == (
        2,
        1,
        0.25,
        {"lr": 0.01},
    )
    assert "strategy.derpp" in cli("describe lwf+derpp").out
    assert "There is no option strategy.alpha" in refused(
        "run --strategy lwf+derpp --scenario split-digits --set strategy.alpha=1"
    )


@pytest.mark.parametrize("name", ["mine+openvae", "replay+mine"])
def test_a_third_partys_method_gets_the_shared_network_and_the_run_loads_and_learns_on(name):
    Path("mine.py").write_text(MINE)
    first = own(saved(machines(), "old.csv"), name, plugins="mine.py", options={"train.epochs": 2})
    later = cl_bench.learn(first.folder, saved(machines(["burnt"]), "new.csv"), plugins="mine.py", quiet=True)
    assert len(cl_bench.load(later.folder, plugins="mine.py").classes) == 4
    with pytest.raises(cl_bench.UsageError, match="--plugin"):
        cl_bench.load(later.folder)
    Path("mine.py").write_text(MINE.replace("0.999", "0.9"))
    edited = own("old.csv", name, plugins="mine.py", options={"train.epochs": 2})
    assert edited.strategy.provider.code != first.strategy.provider.code


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("openvae+limix", "openvae and limix each bring a network"),
        ("ncm+ewc", "ncm has a step of its own, and ewc acts within"),
        ("dgr+derpp", "dgr and derpp each decide what a batch holds"),
        ("openvae+derpp", "openvae and derpp each decide what a batch holds"),
        ("ewc+limix", "ewc needs one network for all"),
        ("replay+replay", "names a strategy twice"),
        ("replay+ewk", "Did you mean ewc"),
        ("replay+", "no strategy ''"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(refused, name, reason):
    assert reason in refused(f"run --strategy {name} --scenario split-digits --preset smoke")


# A penalty, a teacher, three ways to rehearse, a fresh start, a step, generated replay, and two models of parts.
KINDS = ["ewc", "lwf", "replay", "derpp", "mir", "gdumb", "ncm", "dgr", "openvae", "limix", "batch-ensemble"]
KINDS += ["openvae-plus", "limix-plus"]


@pytest.mark.slow
@pytest.mark.parametrize("first", KINDS)
def test_every_ordered_pair_of_kinds_runs_or_is_refused_before_training(first):
    ran = []
    for pair in ((first, second) for second in KINDS if second != first):
        options = {f"strategy.{name}.{key[9:]}": value for name in pair for key, value in small(name).items()}
        try:
            ran.append(short("+".join(pair), train__epochs=1, **options))
        except cl_bench.UsageError as error:
            assert "cannot work" in str(error)  # noqa: PT017
    assert ran
    assert all(record.metrics.final_accuracy is not None for record in ran)


@pytest.mark.slow
def test_it_is_tuned_swept_reported_checked_and_reproduced(cli):
    rest = "--scenario split-digits --preset smoke --set scenario.experiences=2"
    assert cli(f"tune --strategy replay+ewc --grid strategy.ewc.strength=1,10 {rest}").code == 0
    swept = cli(f"sweep --config sweep.toml --strategy replay+ewc-tuned,replay,openvae+lwf --seeds 1 {rest}")
    assert (swept.code, "replay+ewc-tuned" in swept.out, "openvae+lwf" in swept.out) == (0, True, True)
    folder = short("replay+ewc").folder
    assert [cli(command, folder).code for command in ("report", "reproduce")] == [0, 0]
    assert cli("plugin check replay+ewc --set strategy.ewc.fisher_samples=20").code == 0  # which also resumes it


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openvae+lwf", "lwf+openvae-plus", "openvae-plus+replay"])
def test_openvae_takes_a_partner_on_patches_too(name):
    record = short(name, scenario__encoder="patches", train__epochs=40)
    assert min(record.accuracy_matrix[-1]) > 0.5  # It has learned the second task and kept the first.


def test_replay_with_labels_goes_before_that_without():
    strategy = SimpleNamespace(mbatch=[torch.tensor([1.0]), torch.tensor([1]), torch.tensor([1])])
    data.join_replay(strategy, torch.tensor([3.0]), task=torch.tensor([3]))
    data.join_replay(strategy, torch.tensor([2.0]), torch.tensor([2]), torch.tensor([2]))
    assert [column.tolist() for column in strategy.mbatch] == [[1, 2, 3], [1, 2], [1, 2, 3]]
    with pytest.raises(cl_bench.UsageError, match="only one can"):
        data.join_replay(strategy, torch.tensor([4.0]))
