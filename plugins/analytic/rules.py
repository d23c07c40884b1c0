"""Soft rules such as "weight above 3 and height below 2", which serve a table as trees do."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

DEPTH = 6
_ALWAYS = (0, -1e3, 1.0)  # a condition that every row meets
_SHARPNESS = 20.0


class Rules(nn.Module):
    """Each is the product of `depth` conditions, and a condition is a sigmoid of one column."""

    columns: Tensor
    thresholds: Tensor
    slopes: Tensor

    def __init__(self, count: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("columns", torch.zeros(depth, count, dtype=torch.long))
        self.register_buffer("thresholds", torch.zeros(depth, count))
        self.register_buffer("slopes", torch.zeros(depth, count))

    def draw(self, u: Tensor) -> None:
        """Random conditions, with thresholds near the values in `u`. Every column is the first of some rule."""
        shape, device = self.columns.shape, u.device
        self.columns.copy_(torch.randint(u.shape[1], shape))
        self.columns[0] = torch.randperm(max(shape[1], u.shape[1]))[: shape[1]] % u.shape[1]
        self.thresholds.copy_(
            u[torch.randint(len(u), shape).to(device), self.columns] + 0.25 * torch.randn(shape).to(device)
        )
        self.slopes.copy_(4 * (0.5 * torch.randn(shape)).exp() * torch.randn(shape).sign())

    def grow(self, u: Tensor, y: Tensor) -> Tensor:
        """The best nodes of a small forest (after Friedman and Popescu 2008). Returns each column's importance."""
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            24,
            max_depth=DEPTH,
            min_samples_leaf=min(15, max(3, len(u) // 20)),
            max_features=max(1, min(round(0.4 * u.shape[1]), 32)),
            random_state=int(torch.randint(2**31, ())),
        )
        with warnings.catch_warnings(action="ignore"):  # that there are many classes
            forest.fit(u.cpu().numpy(), y.cpu().numpy())
        nodes = sorted((node for tree in forest.estimators_ for node in _nodes(tree.tree_)), key=lambda node: -node[0])
        paths = [[*path, *[_ALWAYS] * (DEPTH - len(path))] for _, path in nodes[: self.columns.shape[1]]]
        self.draw(u)  # for the places that the forest leaves over
        if paths:
            columns, thresholds, signs = torch.tensor(paths).permute(2, 1, 0)
            part = slice(len(paths))
            self.columns[:, part], self.thresholds[:, part] = columns.long().to(u.device), thresholds.to(u.device)
            self.slopes[:, part] = _SHARPNESS * signs.to(u.device)
        return torch.tensor(forest.feature_importances_).to(u)

    def forward(self, u: Tensor) -> Tensor:
        # The clamp keeps a product of sigmoids clear of denormals, which are slow.
        return ((u[:, self.columns] - self.thresholds) * self.slopes).clamp(min=-12).sigmoid().prod(1)


def _nodes(
    tree: Any, node: int = 0, path: Sequence[tuple[int, float, float]] = ()
) -> Iterator[tuple[float, list[Any]]]:
    """For each split: how much impurity it removes, and the conditions that lead to its smaller side."""
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0:
        return
    weights = tree.weighted_n_node_samples
    below, above = ([*path, (int(tree.feature[node]), float(tree.threshold[node]), sign)] for sign in (-1.0, 1.0))
    gain = sum(sign * weights[one] * tree.impurity[one] for sign, one in ((1, node), (-1, left), (-1, right)))
    yield float(gain), below if weights[left] < weights[right] else above
    yield from _nodes(tree, left, below)
    yield from _nodes(tree, right, above)
