"""Does `openvae` compute what its authors' code does (Mundt et al. 2022)? `python benchmarks/agreement.py FOLDER`.

FOLDER is a checkout of that code, which needs libMR. Both take one step from the same weights, batch and noise, and
then fit Weibull tails to the same distances.
"""

import sys
from pathlib import Path
from typing import Any

import authors
import numpy as np
import timings
import torch
from avalanche.core import SupervisedPlugin
from avalanche.training import Naive
from torch import Tensor, nn

from cl_bench import data
from cl_bench.networks import reparameterise
from cl_bench_plugins.evt import weibull
from cl_bench_plugins.openvae import OpenVAE, OpenVAEConfig, OpenVAEPlugin, spec

SEED, SAMPLES, EPOCHS = 0, 12_000, 3
CONFIG = OpenVAEConfig(**{key.removeprefix("strategy."): value for key, value in spec.PAPER.items()})


class Witness(SupervisedPlugin):
    """Seeds the noise of a step, and keeps its batch, its loss and its gradients."""

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        self.batch = strategy.mb_x.clone(), strategy.mb_y.clone()
        torch.manual_seed(SEED)

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        self.loss = strategy.loss.item()
        self.gradients = flat([weight.grad for weight in weights_of(strategy.model)])


def flat(tensors: list[Any]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def weights_of(model: OpenVAE) -> list[nn.Parameter]:
    """In the order of the authors' model, whose two layers for the posterior are one here."""
    parts = (model.encoder, model.posterior, model.classifier, model.decoder)
    return [weight for part in parts for weight in part.parameters()]


def learn(model: OpenVAE, samples: int, epochs: int, *plugins: SupervisedPlugin) -> Any:
    """All ten digits at once, in a stock Avalanche strategy. It returns the data set."""
    mnist = data.Sources().load("mnist", train=SAMPLES)
    train = mnist.train[:samples]
    stream = data.Stream([data.Experience.of("all", train.labels, train, train[:0], train[:0])], mnist.classes)
    experience = stream.benchmark().train_stream[0]
    settings = {"train_mb_size": authors.BATCH, "train_epochs": epochs, "evaluator": None}
    optimizer = torch.optim.Adam(model.parameters(), CONFIG.lr)
    Naive(model=model, optimizer=optimizer, plugins=[OpenVAEPlugin(), *plugins], **settings).train(experience)
    return experience.dataset


def one_step() -> dict[str, float]:
    from lib.Training.loss_functions import joint_loss_function

    torch.manual_seed(SEED)
    theirs, options = authors.their_model(10)
    ours, witness, terms = OpenVAE((1, 28, 28), 10, CONFIG), Witness(), list[Tensor]()
    start = flat(list(theirs.parameters()))
    nn.utils.vector_to_parameters(start.clone(), weights_of(ours))
    learn(ours, authors.BATCH, 1, witness)

    def criterion(*arguments: Any) -> list[Tensor]:
        terms.extend(joint_loss_function(*arguments))
        return terms

    # Their deviation keeps its sign. So the same z needs noise of the other sign wherever the deviation is negative.
    draw = theirs.module.reparameterize
    theirs.module.reparameterize = lambda mean, deviation: draw(mean, deviation.abs())
    torch.manual_seed(SEED)
    optimizer = torch.optim.Adam(theirs.parameters(), options.learning_rate)
    authors.their_epoch([witness.batch], theirs, optimizer, options, criterion)
    gradients, moved = flat([weight.grad for weight in theirs.parameters()]), flat(list(theirs.parameters())) - start
    return {
        "our_loss": witness.loss,
        "their_loss": (terms[0] + terms[1] + options.var_beta * terms[2]).item(),
        "gradients": float((witness.gradients - gradients).norm() / gradients.norm()),
        "update": float((flat(weights_of(ours)) - start - moved).norm() / moved.norm()),
    }


def tails() -> list[dict[str, float]]:
    """For each digit: the largest differences in the distances and in the outlier probabilities, and the two bounds."""
    from lib.OpenSet import meta_recognition as theirs

    torch.manual_seed(SEED)
    model, found = OpenVAE((1, 28, 28), 10, CONFIG), []
    x, y, _ = next(data.batches(learn(model, SAMPLES, EPOCHS), SAMPLES, torch.device("cpu")))
    with torch.no_grad():
        z = reparameterise(*model.eval().encode(x))
        classes = [z[(y == label) & (model.label_of(z) == y)] for label in model.labels]
    for own, measured in zip(classes, theirs.calc_distances_to_means(theirs.get_means(classes), classes), strict=True):
        distances = weibull.mean_and_distances(own)[1]
        tail = weibull.fit_tail(distances, CONFIG.tail_size, "a digit")
        (fit,), _ = theirs.fit_weibull_models([distances], [round(CONFIG.tail_size * len(own))])
        grid = torch.linspace(0, 2, 200_001, dtype=torch.float64)
        ours = weibull.probability(weibull.log_hazard(grid[:, None], grid.new_tensor([tail])))[:, 0].numpy()
        (probabilities,) = theirs.calc_outlier_probs([fit], [grid])
        found.append(
            {
                "distances": float((distances - measured).abs().max()),
                "probabilities": float(np.abs(ours - probabilities).max()),
                "our_bound": tail.bound(CONFIG.rejection_prior),
                "their_bound": float(grid[np.searchsorted(probabilities, CONFIG.rejection_prior)]),
            }
        )
    return found


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    authors.use(checkout)
    settings = {"seed": SEED, "batch": authors.BATCH, "samples": SAMPLES, "epochs": EPOCHS}
    figures = {"commit": authors.commit_of(checkout), **settings, "step": one_step(), "tails": tails()}
    timings.store("agreement", figures)
    print(figures)
