"""Every plugin that Avalanche exports changes what a run does, or is refused before training with the reason."""

import inspect
from importlib.util import find_spec

import pytest
import torch
from avalanche.evaluation.metrics import accuracy_metrics, loss_metrics
from avalanche.models import FeatureExtractorModel, FeCAMClassifier, NCMClassifier, TrainEvalModel
from avalanche.training import plugins as stock
from avalanche.training.losses import ICaRLLossPlugin
from avalanche.training.supervised.icarl import _ICaRLPlugin
from torch import nn
from torch.optim import lr_scheduler

import cl_bench
from cl_bench.data import Sources, class_incremental
from support.records import same, weights
from support.runs import Stateless, run, toy
from support.stock import stock_strategy

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore:No loggers", "ignore:This run will not be"
)

OPTIONS = {"scenario.experiences": 2, "scenario.train_size": 150, "train.batch_size": 16, "train.backbone": "mlp-2x100"}
EXPORTED = [name for name, kind in vars(stock).items() if inspect.isclass(kind) and name != "PPPloss"]  # a loss


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 10)

    def forward(self, x):
        return self.layer(x.flatten(1))

    def generate(self, n):
        return self.layer.weight.detach()[torch.randint(10, (n,))].view(n, 1, 8, 8).sigmoid()


def generative_replay():
    return stock.GenerativeReplayPlugin(stock_strategy(Generator(), [], epochs=1))


def two_heads(classifier):
    return lambda model: TrainEvalModel(model.body, model.head, classifier())


def with_sgd(plugin):
    def learner(model):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        return {"optimizer": optimizer, "plugins": [plugin(optimizer)] if plugin else []}

    return learner


def on_a_plateau(optimizer):
    return stock.LRSchedulerPlugin(lr_scheduler.ReduceLROnPlateau(optimizer, "max", patience=0), metric="val_loss")


ARGUMENTS = {
    "AGEMPlugin": (20, 10),
    "EWCPlugin": (100.0,),
    "GDumbPlugin": (20,),
    "GEMPlugin": (20, 0.5),
    "SynapticIntelligencePlugin": (1.0,),
    "GSS_greedyPlugin": (48, 2, [1, 8, 8]),
    "CoPEPlugin": (20, 10, 10),
    "LFLPlugin": (1.0,),
    "RWalkPlugin": (100.0, 0.9, 2),
    "MIRPlugin": (4, 20, 8),
    "RARPlugin": (4, 20),
    "EarlyStoppingPlugin": (1, "valid", "Loss_Stream", "max"),
}
MODELS = {
    **dict.fromkeys(["CurrentDataNCMUpdate", "MemoryNCMUpdate", "NCMOracle"], two_heads(NCMClassifier)),
    **dict.fromkeys(["CurrentDataFeCAMUpdate", "MemoryFeCAMUpdate", "FeCAMOracle"], two_heads(FeCAMClassifier)),
    "FeatureDistillationPlugin": lambda model: FeatureExtractorModel(model.body, model.head),
}
LEARNERS = {
    "CWRStarPlugin": lambda model: {"plugins": [stock.CWRStarPlugin(model)]},
    "LRSchedulerPlugin": with_sgd(on_a_plateau),
    "GenerativeReplayPlugin": lambda _: {"plugins": [generative_replay()]},
    "TrainGeneratorAfterExpPlugin": lambda _: {"plugins": [generative_replay(), stock.TrainGeneratorAfterExpPlugin()]},
}
WITHOUT = {"LRSchedulerPlugin": with_sgd(None), "TrainGeneratorAfterExpPlugin": LEARNERS["GenerativeReplayPlugin"]}
REFUSED = {"BiCPlugin": "Avalanche itself does not allow", "SynapticIntelligencePlugin": "does nothing"}
REFUSED |= {} if find_spec("quadprog") else {"GEMPlugin": "pip install quadprog"}


def train(parts, wrap=None, **options):
    def build(context):
        model = wrap(context.backbone()) if wrap else context.backbone()
        return cl_bench.Learner(model=model, **parts(model))

    return run(toy(build), "split-digits", options=OPTIONS | {"train.epochs": 4} | options)


def alone(name):
    return lambda _: {"plugins": [getattr(stock, name)(*ARGUMENTS.get(name, ()))]}


@pytest.mark.parametrize("name", sorted(set(EXPORTED) - {"SupervisedPlugin", "EvaluationPlugin"}))
@pytest.mark.slow
def test_it_changes_the_run_or_is_refused(name):
    if name in REFUSED or name in MODELS:
        with pytest.raises(cl_bench.UsageError, match=REFUSED.get(name, "needs a model with")):
            train(alone(name))
    if name in REFUSED:
        return
    options = {"scenario.experiences": 3} if name == "MIRPlugin" else {}  # it leaves out the last batch's classes
    record = train(LEARNERS.get(name, alone(name)), MODELS.get(name), **options)
    if "NCM" in name or "FeCAM" in name:
        assert record.accuracy_matrix[0][0] > 0.6  # the classifier of the exam has no other teacher
    else:
        assert not same(weights(record), weights(train(WITHOUT.get(name, lambda _: {}), MODELS.get(name), **options)))


def test_avalanches_icarl_remembers_and_learns_nothing_of_the_classes_to_come():
    class Spy(Stateless):
        def before_training_exp(self, strategy, **kwargs):
            assert len(strategy.experience.benchmark.classes_order) == 5 * (1 + strategy.clock.train_exp_counter)

    def parts(_):
        loss = ICaRLLossPlugin()
        return {"plugins": [_ICaRLPlugin(50), loss, Spy()], "criterion": loss}

    assert train(parts, two_heads(NCMClassifier)).accuracy_matrix[1][0] > 0.5


def test_metrics_cover_training_and_validation_but_never_the_exam():
    metrics = stock.EvaluationPlugin(accuracy_metrics(epoch=True, stream=True), loss_metrics(minibatch=True))
    train(lambda _: {"plugins": [metrics]})
    found = {name.removesuffix("/Task000"): values for name, (_, values) in metrics.get_all_metrics().items()}
    assert len(found["Top1_Acc_Epoch/train_phase/train_stream"]) == 8
    assert len(found["Top1_Acc_Stream/eval_phase/valid_stream"]) == 2
    assert not any("exam" in name for name in found)


@pytest.mark.parametrize("period", ["epoch", "iteration"])
def test_early_stopping_stops_on_validation_data_and_the_exam_stays_sealed(period):
    class Spy(Stateless):
        def after_eval_iteration(self, strategy, **kwargs):
            labelled = strategy.mb_x[strategy.mb_y >= 0]
            seen.update((255 * row).round().byte().numpy().tobytes() for row in labelled)

    seen = set()
    stopper = stock.EarlyStoppingPlugin(2, "held_out", peval_mode=period)
    record = train(lambda _: {"plugins": [stopper, Spy()]}, **{"train.epochs": 30})
    assert record.cost.passes < 15
    experiences = class_incremental(Sources().load("digits", train=150), 2)
    assert seen == {row.tobytes() for experience in experiences for row in experience.validation.x}


def test_predict_answers_as_the_exam_did_under_a_plugin_that_shapes_the_answer():
    spec = toy(lambda context: cl_bench.Learner(model=context.backbone(), **alone("CoPEPlugin")(None)))
    record = run(spec, "split-digits", options={"scenario.experiences": 2, "train.epochs": 8}, preset="standard")
    test = Sources().load("digits").test
    assert record.metrics.pooled_accuracy > 0.15  # above chance
    labels = [answer.label for answer in cl_bench.load(record.folder, plugins=spec).predict(test.x[:, 0])]
    assert (test.y.astype(str) == labels).mean() == pytest.approx(record.metrics.pooled_accuracy)
