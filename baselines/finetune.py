"""Plain training. With the privilege of past data, this is `joint`."""

from torch import nn

import cl_bench
from cl_bench.networks import classifier

from .optimised import learner
from .options import PlainConfig


def build(config: PlainConfig, context: cl_bench.Context) -> cl_bench.Learner:
    model = classifier(
        context.train.backbone, context.input_shape, context.labels, multi_head=context.task_labels, width=config.width
    )
    return learner(config, model, criterion=nn.CrossEntropyLoss(label_smoothing=config.label_smoothing))
