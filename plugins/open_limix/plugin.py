"""The short-term memory, and what happens when it is full."""

from collections.abc import Iterator
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import Buffer, batches
from cl_bench.networks import evaluating

from ..limix import gate
from . import figures, shift
from .component import FEWEST
from .mixture import WAITING, OpenMixture

CONCENTRATION = 0.01  # as in LIMix


class OpenLIMixPlugin(cl_bench.Stateful, SupervisedPlugin):
    """Trains an `OpenMixture`, which must be the strategy's model, in one pass.

    Unless the stream is `online`, the memory is also emptied at the end of each experience.
    """

    saved = ("memory", "seen", "decisions", "timeline", "stored_samples")

    def __init__(self, capacity: int, *, online: bool) -> None:
        super().__init__()
        self.memory, self._online = Buffer(capacity), online
        self.seen = 0
        self.stored_samples = 0
        """The most that have waited at once."""
        self.decisions: list[dict[str, Any]] = []
        self.timeline: list[tuple[int, int, int]] = []
        """For each handing over: the samples that had come, the component, and how many it got."""

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.train_epochs = 1

    # Not in a step, as only some steps have their FLOPs counted, and few of them would train.
    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model = strategy.model
        with evaluating(model):
            parts = batches(strategy.experience.dataset, None, strategy.device, shuffle=True)
            for features, y in [(model.embed(x), y) for x, y, _ in parts]:
                self._receive(model, features, y)
            if not self._online and len(self.memory):
                self._place(model, everything=True)

    def _receive(self, model: OpenMixture, features: Tensor, y: Tensor) -> None:
        while len(y):
            room = self.memory.capacity - len(self.memory)
            model.receive(features[:room], y[:room])
            self.memory.add(features[:room].clone(), y[:room].clone(), torch.zeros_like(y[:room]))
            self.seen += len(y[:room])
            self.stored_samples = max(self.stored_samples, len(self.memory))
            features, y = features[room:], y[room:]
            if len(self.memory) == self.memory.capacity:
                self._place(model, everything=False)

    def _place(self, model: OpenMixture, *, everything: bool) -> None:
        """Give each component the samples that it accepts, and ask the gate about those that all reject."""
        features, y, task = self.memory.sample(len(self.memory), model.router.sums.device)
        if model.whitening is not None and not len(model.components):
            model.whitening.fit(features)
        u, owners = model.for_components(features), torch.full_like(y, WAITING)
        moves = shift.moves(features, y, [model.classes_of(i) for i in range(len(model.components))])
        if len(model.components):
            chances = torch.stack([model.component(i).rejection(u, y) for i in range(len(model.components))], 1)
            chances = chances.masked_fill(moves.moved, 1)
            owners = chances.argmin(1).masked_fill(chances.amin(1) > model.config.rejection, WAITING)
        self._consult_gate(model, u, y, moves.strays, owners, moves.homes)
        rejected = owners == WAITING
        if everything or 2 * rejected.sum() >= len(y):
            ready = rejected & (y[rejected].bincount(minlength=int(y.max()) + 1)[y] >= FEWEST)
            ready = rejected if everything or 4 * (ready | ~rejected).sum() < len(y) else ready
            self._consult_gate(model, u, y, ready, owners)
        for owner in owners[owners != WAITING].unique().tolist():
            model.hand_over(features[owners == owner], y[owners == owner], owner)
            self.timeline.append((self.seen, owner, int((owners == owner).sum())))
        self.memory, waiting = Buffer(self.memory.capacity), owners == WAITING
        self.memory.add(features[waiting], y[waiting], task[waiting])

    def _consult_gate(
        self, model: OpenMixture, u: Tensor, y: Tensor, ready: Tensor, owners: Tensor, homes: list[int] | None = None
    ) -> None:
        """Fill in `owners`. Each class is judged by itself, and those that need a new component share one.

        `homes` is given for samples that have moved. They follow the rest of their domain, if a component has that.
        """
        config, moved = model.config, homes is not None
        # One that was added for this same batch has learned nothing yet.
        trained = [i for i in range(len(model.components)) if model.component(i).labels]
        grown = len(trained) if len(trained) < len(model.components) else None
        full = len(trained) >= config.max_components
        for label in y[ready].unique().tolist():
            rows = ready & (y == label)
            having = [i for i in trained if label in model.component(i).labels]
            candidates = having if homes is None else homes
            if full:
                candidates = candidates or having or trained
            decision = {"seen": self.seen, "label": label, "samples": int(rows.sum()), "k": None, "moved": moved}
            choice = len(candidates)
            if candidates:
                k = torch.stack([model.component(i).distance(u[rows]) for i in candidates], 1)
                choice, _ = gate.choose(k, config.threshold, self.seen, CONCENTRATION, may_expand=not full)
                decision["k"] = float(k.mean(0).min())
                if moved or rows.sum() < FEWEST:  # a few hard samples of a known class are no new domain
                    choice = int(k.mean(0).argmin())
            if choice == len(candidates):
                grown = model.grow() if grown is None else grown
            owner = candidates[choice] if choice < len(candidates) else grown
            owners[rows] = owner or 0
            self.decisions.append(decision | {"component": owner, "reused": owner != grown, "full": full})

    def details(self) -> dict[str, Any]:
        moments = figures.moments_of_growth(self.decisions)
        return {
            "components": len(moments),
            "added after samples": moments,
            "gate": self.decisions,
            "explanations": figures.explanations(self.decisions),
        }

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        yield figures.growth(self.decisions, self.seen)
        if self.timeline:
            yield figures.timeline(self.timeline)
