"""The policies of discovery: which samples to ask about, and what to guess for the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

import cl_bench
from cl_bench import networks
from cl_bench.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor


class Guessing(cl_bench.Config):
    self_training: int = Field(
        default=0, ge=0, le=100, description="How often the guesses are made again, by LDA on the last ones."
    )


class Clustering(Guessing):
    share: float = Field(
        default=0.6, gt=0, le=1, description="The share of the samples, the most novel, that is grouped."
    )


def _finish(round: cl_bench.Round, guesses: Tensor, config: Guessing) -> Tensor:
    """The answers, and the guesses of new classes. A guess of an old class could only blur what is known of it."""
    known, answers = torch.tensor(round.known), round.answers

    def of_new_classes(labels: Tensor) -> Tensor:
        return torch.where(answers >= 0, answers, labels.masked_fill(torch.isin(labels, known), -1))

    labels = of_new_classes(guesses)
    for _ in range(config.self_training):
        lda = networks.GaussianClassifier(0, shrinkage=1.0)
        lda.update(round.features, torch.where(labels >= 0, labels, round.logits.argmax(1)))
        labels = of_new_classes(lda(round.features).argmax(1))
    return labels


@cl_bench.policy("random", config=Guessing)
def at_random(round: cl_bench.Round, config: Guessing) -> Tensor:
    """Ask about samples at random."""
    round.ask(torch.randperm(len(round))[: round.budget])
    return _finish(round, round.answers, config)


@cl_bench.policy("most-novel", config=Guessing)
def most_novel(round: cl_bench.Round, config: Guessing) -> Tensor:
    """Ask about the most novel samples."""
    round.ask(round.novelty.argsort(descending=True, stable=True)[: round.budget])
    return _finish(round, round.answers, config)


@cl_bench.policy("cluster", config=Clustering)
def cluster(round: cl_bench.Round, config: Clustering) -> Tensor:
    """Group the most novel samples, ask about the centre of each group, and give its label to the group."""
    groups, centres = networks.group_novel(round.features, round.novelty, round.budget, config.share)
    return _finish(round, round.ask(centres)[groups].masked_fill(groups < 0, -1), config)


@cl_bench.policy("all", all_labels=True)
def everything(round: cl_bench.Round) -> Tensor:
    """The ceiling: ask about every sample."""
    return round.ask(range(len(round)))
