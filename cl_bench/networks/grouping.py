"""Grouping the most novel samples, so that one label can stand for many."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

FITTED_ON = 20_000  # samples at most, after which the rest go to their nearest centre


def group_novel(features: Tensor, novelty: Tensor, groups: int, share: float = 0.6) -> tuple[Tensor, Tensor]:
    """k-means, by the cosine, on the most novel `share` of the samples. It draws its seed from torch.

    Returns each sample's group, which is -1 for those that are not among the most novel; and for each group, the
    index of the sample that is nearest to its centre. The largest group is 0. There may be fewer than were asked for.

    Args:
        features: (n, features).
        novelty: (n,), higher for more novel.
        groups: How many to make.
        share: The share of the samples that is grouped.

    Examples:
        >>> x = torch.tensor([[1.0, 0], [1, 0.1], [1, 0.2], [0, 1], [5, 5]])
        >>> networks.group_novel(x, torch.tensor([1, 1, 1, 1, 0]), 2, share=0.8)
        (tensor([ 0,  0,  0,  1, -1]), tensor([1, 3]))
    """
    chosen = novelty.argsort(descending=True, stable=True)[: max(groups, round(share * len(novelty)))].sort().values
    points = functional.normalize(features[chosen].float().sub_(features.mean(0))).cpu().numpy()
    fitted = points[:: -(-len(points) // max(FITTED_ON, 10 * groups))]
    tries = 3 if len(fitted) * groups < 10**6 else 1
    means = KMeans(min(groups, len(fitted)), n_init=tries, max_iter=100, random_state=int(torch.randint(2**31, ())))
    # One thread sums in one order. It warns where equal samples leave a group empty.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        nearest = means.fit(fitted).predict(points)
    points -= means.cluster_centers_[nearest]
    by_closeness = np.einsum("ij,ij->i", points, points).argsort(kind="stable")
    _, first, member, sizes = np.unique(
        nearest[by_closeness], return_index=True, return_inverse=True, return_counts=True
    )
    by_size = np.argsort(-sizes, kind="stable")
    result = torch.full((len(features),), -1)
    result[chosen[by_closeness]] = torch.from_numpy(by_size.argsort()[member])
    return result, chosen[by_closeness[first[by_size]]]
