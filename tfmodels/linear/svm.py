"""Linear SVMs, one class against the rest, fitted together by dual coordinate descent (Hsieh et al., 2008)."""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import scipy.sparse

from tfmodels.system.progress import NOTICEABLE_SECONDS, progress_bar

MOST_ROWS = 100_000
"""The most rows that callers fit an SVM to."""

_CLASSES_AT_ONCE = 160
_MOST_PASSES = 30
_TOLERANCE = 0.03  # of the largest step in a pass; margins run from -1 to 1


@dataclass(frozen=True)
class Svm:
    """A linear model that keeps, for each feature, its weights for some or all of the classes.

    Attributes:
        classes: `[features, kept]`, which classes those are. If all are kept, they are in order.
        weights: `[features, kept]`.
        bias: `[classes]`.
    """

    classes: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def margins(self, features: Any) -> np.ndarray:
        """Returns `[rows, classes]` for a sparse `[rows, features]` matrix."""
        count, kept = self.weights.shape
        if kept == len(self.bias):
            return features @ self.weights + self.bias
        cells = (self.weights.ravel(), self.classes.ravel(), kept * np.arange(count + 1))
        return (features @ scipy.sparse.csr_matrix(cells, (count, len(self.bias)))).toarray() + self.bias


def fit_svm(
    features: Any,
    truth: Any,
    weights: np.ndarray | None = None,
    *,
    cost: float = 1.0,
    balanced: bool = False,
    keep: int | None = None,
) -> Svm:
    """Minimises the squared hinge loss with an L2 penalty, as scikit-learn's `LinearSVC` does.

    Args:
        features: `[rows, features]`, dense or sparse.
        truth: `[rows, classes]` flags, dense or sparse. A row may have any number.
        weights: The rows' weights.
        cost: The weight of the loss beside the penalty.
        balanced: Whether each class's own rows weigh as much in all as the others.
        keep: For how many classes a feature keeps its weight, the largest first. By default, all.
    """
    features, truth = scipy.sparse.csr_matrix(features, dtype=np.float32), scipy.sparse.csc_matrix(truth, dtype=bool)
    (rows, count), total = features.shape, truth.shape[1]
    costs = cost * np.asarray(np.ones(rows) if weights is None else weights, np.float32)
    random = np.random.default_rng(0)
    kept, bias = min(keep or total, total), []
    classes, kernel = np.tile(np.arange(kept, dtype=np.int32), (count, 1)), np.zeros((count, kept), np.float32)
    width = _CLASSES_AT_ONCE if kept == total else _CLASSES_AT_ONCE // 3  # where it prunes, memory is short
    firsts = range(0, total, width)
    with progress_bar("Linear model", _MOST_PASSES * len(firsts), unit="pass", delay=NOTICEABLE_SECONDS) as bar:
        for first in firsts:
            flags = truth[:, first : first + width].toarray(order="C")
            own = np.clip(costs @ flags / max(costs.sum(), 1e-30), 1e-9, 1 - 1e-9) if balanced else 0.5
            sides = np.ascontiguousarray(np.broadcast_to(0.5 / np.stack([1 - own, own]).T, (flags.shape[1], 2)).T)
            block, duals = np.zeros((count + 1, flags.shape[1]), np.float32), np.zeros(flags.shape, np.float32)
            arrays = (features.indptr, features.indices, features.data, flags, costs, sides.astype(np.float32))
            for done in range(_MOST_PASSES):
                if _descend(random.permutation(np.flatnonzero(costs)), *arrays, block, duals) < _TOLERANCE:
                    bar.update(_MOST_PASSES - done)
                    break
                bar.update()
            if kept == total:
                kernel[:, first : first + flags.shape[1]] = block[:-1]
            else:
                _keep_largest(block, first, classes, kernel)
            bias += block[-1].tolist()
    return Svm(classes, kernel, np.array(bias, np.float32))


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _descend(
    order: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    flags: np.ndarray,
    costs: np.ndarray,
    sides: np.ndarray,
    kernel: np.ndarray,
    duals: np.ndarray,
) -> float:
    """Solves for each row's dual variables in turn, and returns the largest step. The kernel's last row is the bias."""
    classes, largest = kernel.shape[1], np.float32(0)
    margins, steps = np.empty(classes, np.float32), np.empty(classes, np.float32)
    for row in order:
        margins[:], length = kernel[-1], np.float32(1)
        for cell in range(starts[row], starts[row + 1]):
            weights, value = kernel[columns[cell]], values[cell]
            length += value * value
            for k in range(classes):
                margins[k] += value * weights[k]
        moved = np.float32(0)
        for k in range(classes):
            sign, side = (np.float32(1), sides[1, k]) if flags[row, k] else (np.float32(-1), sides[0, k])
            damping = np.float32(0.5) / (costs[row] * side)
            gradient = sign * margins[k] - np.float32(1) + damping * duals[row, k]
            step = max(-gradient / (length + damping), -duals[row, k])
            duals[row, k] += step
            steps[k], moved = sign * step, max(moved, abs(step))
        if moved > 0:
            largest = max(largest, moved)
            kernel[-1] += steps
            for cell in range(starts[row], starts[row + 1]):
                weights, value = kernel[columns[cell]], values[cell]
                for k in range(classes):
                    weights[k] += value * steps[k]
    return float(largest)


@numba.njit(cache=True, nogil=True)
def _keep_largest(block: np.ndarray, first: int, classes: np.ndarray, kernel: np.ndarray) -> None:
    """Puts each feature's weights for the classes from `first` on in place of any smaller ones that it has kept."""
    for feature in range(len(kernel)):
        least = np.abs(kernel[feature]).argmin()
        for k in range(block.shape[1]):
            if abs(block[feature, k]) > abs(kernel[feature, least]):
                kernel[feature, least], classes[feature, least] = block[feature, k], first + k
                least = np.abs(kernel[feature]).argmin()
