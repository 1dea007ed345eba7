"""Clustering unit vectors: smoothing over their neighbours, Ward's method, k-means, and choosing how many clusters."""

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from tfmodels.discovery.inbox import unit

_ROWS_AT_ONCE = 500
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _POINTS_A_NEIGHBOUR = 12, 40, 330
_ONE_WAY = 0.2  # the weight of a neighbour that does not count the point among its own
_WARD_POINTS, _KMEANS_ROUNDS = 4000, 8
_CHOOSING_STEPS, _MOST_STEPS, _UNSMOOTHED = 10, 40, 0.15
_SHRINKAGE = 3
_MOST_CLUSTERS, _SMALLEST_MEAN_SIZE, _GROWTH = 250, 8, 1.12
_NEARLY_BEST = 0.94


class Neighbours:
    """The graph of each point's nearest others. More points get more, or they would make more clusters."""

    def __init__(self, points: np.ndarray):
        total = len(points)
        self.count = min(max(total // _POINTS_A_NEIGHBOUR, _FEWEST_NEIGHBOURS), _MOST_NEIGHBOURS, total // 8)
        kept = self.count + 1  # with the point itself
        blocks = np.split(points, range(_ROWS_AT_ONCE, total, _ROWS_AT_ONCE))
        nearest = np.concatenate([np.argpartition(block @ points.T, -kept)[:, -kept:].ravel() for block in blocks])
        links = sparse.csr_matrix(
            (np.ones(len(nearest), np.float32), nearest, kept * np.arange(total + 1)), (total,) * 2
        )
        links = _ONE_WAY * links.maximum(links.T) + (1 - _ONE_WAY) * links.minimum(links.T)
        scales = sparse.diags(np.asarray(links.sum(axis=1)).ravel() ** -0.5)
        self._weights = sparse.csr_matrix(scales @ links @ scales, dtype=np.float32)

    def smooth(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Returns `[points, width]` values, each averaged so many times with those of its neighbours."""
        for _ in range(steps):
            values = (values + self._weights @ values) / 2
        return values


def find_clusters(points: np.ndarray, neighbours: Neighbours, count: int) -> np.ndarray:
    """Returns each point's cluster, given points in random order.

    A first clustering shows in which directions texts of one topic differ, such as their tone. Those then count less.
    """
    first = _cluster(points, neighbours, count)
    residuals = points - (sums(points, first, count) / np.bincount(first)[:, None].astype(np.float32))[first]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    points = unit(
        points @ (axes / np.sqrt(variances.clip(0) / (variances.mean() + 1e-9) + _SHRINKAGE)).astype(np.float32)
    )
    return _cluster(points, Neighbours(points), count)


def _cluster(points: np.ndarray, neighbours: Neighbours, count: int) -> np.ndarray:
    """Larger clusters call for more smoothing."""
    steps = 2 * np.sqrt(len(points) / count * _FEWEST_NEIGHBOURS / max(neighbours.count, _FEWEST_NEIGHBOURS))
    smoothed = unit(unit(neighbours.smooth(points, round(min(steps, _MOST_STEPS)))) + _UNSMOOTHED * points)
    return _cut(smoothed, ward(smoothed[: max(_WARD_POINTS, count)]), count)


def choose_count(points: np.ndarray, neighbours: Neighbours) -> int:
    """Returns the fewest clusters whose silhouette is nearly the best.

    Two halves often have the best of all, but tell nobody anything, so the fewest grows slowly with the points.
    """
    fewest, most = max(int(0.75 * len(points) ** (1 / 3)), 2), min(len(points) // _SMALLEST_MEAN_SIZE, _MOST_CLUSTERS)
    if most <= fewest:
        return max(most, 1)
    counts = np.unique(np.geomspace(fewest, most, 2 + int(np.log(most / fewest) / np.log(_GROWTH))).round().astype(int))
    smoothed = unit(neighbours.smooth(points, _CHOOSING_STEPS))[:_WARD_POINTS]
    tree = ward(smoothed)
    scores = np.array([silhouette(smoothed, _cut(smoothed, tree, count)) for count in counts])
    return int(counts[np.argmax(scores >= scores.max() - (1 - _NEARLY_BEST) * abs(scores.max()))])


def ward(points: np.ndarray) -> np.ndarray:
    """Returns SciPy's tree of merges by Ward's method, which is empty for one point."""
    if len(points) < 2:
        return np.zeros((0, 4))
    return hierarchy.ward(np.sqrt(np.maximum(2 - 2 * squareform(points @ points.T, checks=False), 0)))


def branches(tree: np.ndarray, count: int) -> np.ndarray:
    """Returns each point's cluster when just so many are left, even where merges tie."""
    total = len(tree) + 1
    roots = np.arange(2 * total - 1)
    for merge in reversed(range(total - count)):
        roots[tree[merge, :2].astype(int)] = roots[total + merge]
    return np.unique(roots[:total], return_inverse=True)[1]


def sums(values: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    """Returns `[count, width]`, the sum of each cluster's values. Those of cluster -1 are left out."""
    members = np.flatnonzero(clusters >= 0)
    cells = np.ones(len(members), np.float32), (clusters[members], members)
    return sparse.csr_matrix(cells, (count, len(values))) @ values


def silhouette(points: np.ndarray, clusters: np.ndarray) -> float:
    """Returns the mean silhouette, with the root mean square distance from a point to a cluster's members."""
    sizes, own = np.bincount(clusters), (np.arange(len(points)), clusters)
    squares = np.maximum(sizes - points @ sums(points, clusters, len(sizes)).T, 0)
    inside = np.sqrt(squares[own] / np.maximum(sizes[clusters] - 1, 1))
    squares[own] = np.inf
    outside = np.sqrt((squares / sizes).min(axis=1))
    return float(np.mean((outside - inside) / np.maximum(np.maximum(inside, outside), 1e-9) * (sizes[clusters] > 1)))


def _cut(points: np.ndarray, tree: np.ndarray, count: int) -> np.ndarray:
    """Runs spherical k-means from the branches of a tree of the first points. No cluster is left empty."""
    first = branches(tree, count)
    clusters = np.append(
        first, (points[len(first) :] @ unit(sums(points[: len(first)], first, count)).T).argmax(axis=1)
    )
    for _ in range(_KMEANS_ROUNDS):
        moved = (points @ unit(sums(points, clusters, count)).T).argmax(axis=1)
        if len(np.unique(moved)) < count or (moved == clusters).all():
            break
        clusters = moved
    return clusters
