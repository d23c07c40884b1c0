"""The features of all the parts of an input, with the ridge regression on them."""

from contextlib import AbstractContextManager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import cl_bench

from .fallback import LinearFallback
from .features import SPARE, ColumnFeatures, EmbeddingFeatures, Features, ImageFeatures, fold
from .ridge import Ridge

_SHARPNESS = 10.0  # turns outputs from 0 to 1 into logits
_ABSENT = -1e30
_MOST_COLUMNS = 1024  # above which a table is treated as an embedding


def features_for_images(shape: tuple[int, ...], samples: int | None) -> int:
    """More features pay only with more samples, and take time with their cube. Grey and tiny images need fewer."""
    most = 1792 if max(shape[1:]) <= 16 else 5376 if shape[0] == 1 else 12_544
    return min(most, 5376 if samples is None else max(2688, 4 * samples))


def features_for_vectors(kinds: set[str], samples: int | None) -> int:
    """For each kind. An embedding that is the whole input has room for more, which pay only with more samples."""
    return min(10_000, max(2048, 2 * (samples or 0))) if kinds == {"embedding"} else 2048


def answers_of(ridge: Ridge, outputs: Tensor) -> Tensor:
    return (_SHARPNESS * outputs).masked_fill(ridge.counts <= 0, _ABSENT)


def novelty_of(ridge: Ridge, features: Tensor, weight_of_doubt: float | Tensor) -> Tensor:
    """The logarithm of the leverage, less the lead of the best class over the next."""
    best, second = functional.pad(ridge(features), (0, 1)).topk(2).values.unbind(1)
    return (ridge.leverage(features) + 1e-12).log() - weight_of_doubt * (best - second)


class AnalyticFeatures(nn.Module):
    fitted: Tensor

    def __init__(self, context: cl_bench.Context, features: int | None) -> None:
        super().__init__()
        shape = context.input_shape
        self._places: dict[str, list[slice]] = {}
        self._known = 0  # inputs, beyond which come those that `learn` has added
        parts: dict[str, Features] = {}
        if len(shape) == 3:
            parts["image"] = ImageFeatures(shape, features or features_for_images(shape, context.first_samples))
        for kind, width in context.feature_groups or ([] if parts else [("columns", shape[0])]):
            self._places.setdefault(kind, []).append(slice(self._known, self._known + width))
            self._known += width
        size = features or features_for_vectors(set(self._places), context.first_samples)
        for kind, places in self._places.items():
            width = sum(place.stop - place.start for place in places)
            if kind == "columns":
                parts[kind] = (
                    ColumnFeatures(width, size) if width <= _MOST_COLUMNS else EmbeddingFeatures(width + SPARE, size)
                )
            else:
                parts[kind] = EmbeddingFeatures(width, size if kind == "embedding" else 0)
        self.parts = nn.ModuleDict(parts)
        self._parts = parts
        self.blocks = [1, *(width for part in parts.values() for width in part.blocks)]
        self.register_buffer("fitted", torch.tensor(False))
        self.has_columns = "columns" in parts
        # An embedding puts a class that was never taught no further from the data, but between the classes.
        self.weight_of_doubt = 5.0 if "embedding" in parts else 1.0

    @property
    def is_fitted(self) -> bool:
        return bool(self.fitted)

    def _input_of(self, kind: str, x: Tensor) -> Tensor:
        if kind not in self._places:
            return x
        pieces = [x[:, place] for place in self._places[kind]]
        if kind == "columns":
            later = x[:, self._known :]
            pieces.append(fold(later, SPARE) if later.shape[1] else x.new_zeros(x.shape[0], SPARE))
        return torch.cat(pieces, 1)

    def fit_features(self, x: Tensor, y: Tensor) -> None:
        """Once: the sums hold only for as long as the features stay the same."""
        for kind, part in self._parts.items():
            part.fit(self._input_of(kind, x), y)
        self.fitted.fill_(True)

    def _features(self, x: Tensor) -> Tensor:
        return torch.cat(
            [x.new_ones(x.shape[0], 1), *(part(self._input_of(kind, x)) for kind, part in self._parts.items())], 1
        )

    def embed(self, x: Tensor) -> Tensor:
        return torch.cat(
            [part.plain(self._input_of(kind, x)) for kind, part in self._parts.items() if kind != "counts"], 1
        )

    def forward(self, x: Tensor) -> Tensor:
        return self._features(x)


class AnalyticClassifier(AnalyticFeatures):
    falls_back: Tensor

    def __init__(self, context: cl_bench.Context, features: int | None) -> None:
        super().__init__(context, features)
        self.ridge = Ridge(self.blocks, context.labels, wary=self.has_columns)
        kinds = [type(part) for part in self._parts.values()]
        self.register_buffer("falls_back", torch.tensor(kinds == [ColumnFeatures]))
        self._fallback: LinearFallback | None = None
        self._falls_back = bool(self.falls_back)

    def refit(self, x: Tensor, y: Tensor, sign: int = 1) -> None:
        self.ridge.add(self._features(x), y, sign)
        self._fallback = None

    def without(self, x: Tensor, y: Tensor) -> AbstractContextManager[None]:
        return self.ridge.without(self._features(x), y)

    def is_possible(self) -> bool:
        return self.ridge.is_possible()

    def forward(self, x: Tensor) -> Tensor:
        features = self._features(x)
        outputs: Tensor = self.ridge(features)
        if self._falls_back:
            outputs = self._linear(x.device).blend(features, outputs)
        return answers_of(self.ridge, outputs)

    def _linear(self, device: torch.device) -> LinearFallback:
        if self._fallback is None or self._fallback.weight.device != device:
            part, ridge = cast(ColumnFeatures, self._parts["columns"]), self.ridge
            sums, columns = ridge.targets[:, : 1 + part.blocks[0]], part.blocks[0] - SPARE
            self._fallback = LinearFallback.of(*ridge.leading(1 + part.smooth), sums, ridge.counts, columns)
        return self._fallback

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self._fallback, self._falls_back = None, bool(self.falls_back)

    def novelty(self, x: Tensor) -> Tensor:
        """Far from the data, where the regression gives way to the linear model, its lead tells nothing."""
        features = self._features(x)
        trust = 1 - self._linear(x.device).share(features) if self._falls_back else 1
        return novelty_of(self.ridge, features, trust * self.weight_of_doubt)
