"""The EVT scorer, for any model that can embed."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import batches, eval_batch_size, labels_of, with_stored
from cl_bench.networks import evaluating, reconstruction_loss

from . import weibull
from .config import EVTConfig

BATCH = 500
REPLAY_PER_CLASS = 2000


class EVTScorer(cl_bench.Stateful, SupervisedPlugin):
    """After each experience, fits a mean and tails for each of its classes, on the data that the strategy just had.

    A label that comes again in another experience gets a further fit, since it may look quite different there.

    Args:
        config: Its options.
        past_data: Whether each experience also holds the earlier ones, so that old fits are replaced.

    Examples:
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = networks.classifier("mlp", (1, 8, 8), 10), EVTScorer()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> plugin.probability(model, torch.rand(3, 1, 8, 8)).shape
        torch.Size([3])
    """

    saved = ("fits",)

    def __init__(self, config: EVTConfig | None = None, *, past_data: bool = False) -> None:
        super().__init__()
        self.config = config or EVTConfig()
        self._past_data = past_data
        self.fits: list[tuple[int, Tensor, Tensor]] = []  # label, mean, tails (cues, 3)

    def before_training(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.old_classes == "replay" and not isinstance(strategy.model, cl_bench.Generates):
            raise cl_bench.UsageError("scorer.evt.old_classes=replay needs a model that can sample. Set it to keep.")

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        stored = with_stored(strategy) if self.config.refit and not self._past_data else None
        model, dataset = strategy.model, strategy.experience.dataset if stored is None else stored
        old = {label for label, _, _ in self.fits}
        taught = sorted({*old, *labels_of(dataset)})
        with evaluating(model):
            real = self._fit(model, ((x, y) for x, y, _ in batches(dataset, None, strategy.device)), taught)
            if self._past_data:
                self.fits = []
            elif stored is not None:
                self.fits = [fit for fit in self.fits if fit[0] not in labels_of(stored)]
            elif old and self.config.old_classes == "replay":
                replay = self._fit(model, self._replay(model, old), taught)
                refitted = {label for label, _, _ in replay}
                self.fits = [fit for fit in self.fits if fit[0] not in refitted] + replay
        self.fits += real

    def _replay(self, model: Any, labels: set[int]) -> Iterator[tuple[Tensor, Tensor]]:
        for _ in range(-(-REPLAY_PER_CLASS * len(labels) // BATCH)):
            x, y = model.sample(BATCH)
            wanted = torch.isin(y, y.new_tensor(sorted(labels)))
            if wanted.any():
                size = eval_batch_size(x.shape[1:])
                yield from zip(x[wanted].split(size), y[wanted].split(size), strict=True)

    def _fit(
        self, model: Any, data: Iterable[tuple[Tensor, Tensor]], taught: list[int]
    ) -> list[tuple[int, Tensor, Tensor]]:
        parts = [
            (model.embed(x), self._errors(model, x), y, y.new_tensor(taught)[model(x)[:, taught].argmax(1)] == y)
            for x, y in data
        ]
        if not parts:
            return []
        z, errors, y, correct = (torch.cat(column) for column in zip(*parts, strict=True))
        fits = []
        for label in y.unique().tolist():
            name = f"evt: class {label}"
            chosen = weibull.correct_or_all(y == label, correct, name)
            mean = z[chosen].mean(0)
            cues = [weibull.cosine_distances(z[chosen], mean[None])[:, 0], *errors[chosen].T]
            tails = [weibull.fit_tail(cue, self.config.tail_size, name) for cue in cues]
            fits.append((label, mean, torch.tensor(tails, dtype=torch.float64, device=mean.device)))
        return fits

    def _errors(self, model: Any, x: Tensor) -> Tensor:
        """(n, 0 to 2). Squared error exposes wrong shapes, and cross-entropy grey levels that the data never had."""
        if not (self.config.reconstruction and isinstance(model, cl_bench.Reconstructs)):
            return x.new_zeros(len(x), 0)
        drawn = model.reconstruct(x)
        errors = [(drawn - x).square().flatten(1).sum(1)]
        return torch.stack([*errors, reconstruction_loss(drawn, x.clamp(0, 1))] if x.ndim == 4 else errors, 1)

    @torch.no_grad()
    def score(self, model: Any, x: Tensor) -> Tensor:
        """Higher for more unknown. It ranks as the outlier probability does, without that one's ties at 0 and 1."""
        means, tails = (torch.stack([fit[i] for fit in self.fits]).to(x.device) for i in (1, 2))  # type: ignore[misc]
        with evaluating(model):
            distances = weibull.cosine_distances(model.embed(x), means)
            errors = self._errors(model, x).double()
        values = torch.cat([distances[:, :, None], errors[:, None].expand(-1, len(means), -1)], 2)
        return weibull.outlier_score(values, tails)

    def probability(self, model: Any, x: Tensor) -> Tensor:
        """The outlier probability, for people to read."""
        return self.probability_of(self.score(model, x))

    def probability_of(self, scores: Tensor) -> Tensor:
        return weibull.outlier_probability(scores)
