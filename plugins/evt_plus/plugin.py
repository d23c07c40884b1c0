"""The EVT scorer with tails on further cues, for any model that can embed."""

from collections.abc import Iterable
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import labels_of, with_stored
from cl_bench.networks import evaluating, reconstruction_loss

from ..evt import weibull
from ..evt.plugin import generated, is_correct, labelled
from .config import EVTPlusConfig
from .cues import outlier_probability, outlier_score


class EVTPlusScorer(cl_bench.Stateful, SupervisedPlugin):
    """After each experience, fits a mean and tails for each of its classes, on the data that the strategy just had.

    A label that comes again in another experience gets a further fit, since it may look quite different there.

    Args:
        config: Its options.
        past_data: Whether each experience also holds the earlier ones, so that old fits are replaced.

    Examples:
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = networks.classifier("mlp", (1, 8, 8), 10), EVTPlusScorer()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> plugin.probability(model, torch.rand(3, 1, 8, 8)).shape
        torch.Size([3])
    """

    saved = ("fits",)

    def __init__(self, config: EVTPlusConfig | None = None, *, past_data: bool = False) -> None:
        super().__init__()
        self.config = config or EVTPlusConfig()
        self._past_data = past_data
        self.fits: list[tuple[int, Tensor, Tensor]] = []  # label, mean, tails (cues, 3)

    def before_training(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.old_classes == "replay" and not isinstance(strategy.model, cl_bench.Generates):
            raise cl_bench.UsageError("scorer.evt-plus.old_classes=replay needs a model that can sample. Set keep.")

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        stored = with_stored(strategy) if self.config.refit and not self._past_data else None
        model, dataset = strategy.model, strategy.experience.dataset if stored is None else stored
        old = {label for label, _, _ in self.fits}
        taught = sorted({*old, *labels_of(dataset)})
        with evaluating(model):
            real = self._fit(model, labelled(dataset, strategy.device), taught)
            if self._past_data:
                self.fits = []
            elif stored is not None:
                self.fits = [fit for fit in self.fits if fit[0] not in labels_of(stored)]
            elif old and self.config.old_classes == "replay":
                replay = self._fit(model, generated(model, old), taught)
                refitted = {label for label, _, _ in replay}
                self.fits = [fit for fit in self.fits if fit[0] not in refitted] + replay
        self.fits += real

    def _fit(
        self, model: Any, data: Iterable[tuple[Tensor, Tensor]], taught: list[int]
    ) -> list[tuple[int, Tensor, Tensor]]:
        parts = [(model.embed(x), self._errors(model, x), y, is_correct(model, x, y, taught)) for x, y in data]
        if not parts:
            return []
        z, errors, y, correct = (torch.cat(column) for column in zip(*parts, strict=True))
        fits = []
        for label in y.unique().tolist():
            name = f"evt-plus: class {label}"
            chosen = weibull.correct_or_all(y == label, correct, name)
            mean, distances = weibull.mean_and_distances(z[chosen])
            tails = [weibull.fit_excess(cue, self.config.tail_size, name) for cue in (distances, *errors[chosen].T)]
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
        return outlier_score(values, tails)

    def probability(self, model: Any, x: Tensor) -> Tensor:
        """The outlier probability, for people to read."""
        return self.probability_of(self.score(model, x))

    def probability_of(self, scores: Tensor) -> Tensor:
        return outlier_probability(scores)
