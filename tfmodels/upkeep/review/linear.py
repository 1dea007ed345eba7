"""The quick linear models that review a file, and their suggestions."""

import contextlib
from collections.abc import Sequence

import numpy as np
import scipy.special
from scipy import sparse

from tfmodels.classifier.calibration import calibrate
from tfmodels.progress import progress_bar
from tfmodels.settings import ClassifierSettings
from tfmodels.svm import Svm, fit_svm

_KEPT_CLASSES = 96
_QUICK_PRODUCTS = 50_000_000


def fit(features: sparse.csr_matrix, truth: sparse.csr_array, weights: np.ndarray, cost: float) -> Svm:
    """Returns a linear SVM whose size does not grow with the number of classes."""
    return fit_svm(features, truth, weights, cost=cost, keep=_KEPT_CLASSES)


class OutOfFold:
    """Each row's mean margins from models that were fitted without it, worked out a few rows at a time.

    Args:
        features: `[rows, features]`.
        truth: `[rows, classes]` flags.
        keys: Rows with the same key, such as duplicates, never vouch for each other.
    """

    def __init__(self, features: sparse.csr_matrix, truth: sparse.csr_array, keys: Sequence[str]):
        self._features, self._truth, self._random = features, truth, np.random.default_rng(0)
        self._units = np.unique(np.array(keys, object), return_inverse=True)[1]
        self._rounds: list[tuple[np.ndarray, list[Svm]]] = []

    def add_round(self, count: int, weights: np.ndarray, cost: float) -> None:
        """Deals the rows into `count` new folds, and fits a model without each."""
        folds, models = self._random.permutation(self._units.max() + 1)[self._units] % count, []
        slow = self._features.nnz * self._truth.shape[1] > _QUICK_PRODUCTS
        with progress_bar("Linear models", count, unit="fold") if slow else contextlib.nullcontext() as bar:
            for fold in range(count):
                models.append(fit(self._features, self._truth, weights * (folds != fold), cost))
                if bar:
                    bar.update()
        self._rounds.append((folds, models))

    def temperature(self, *, multi_label: bool) -> float:
        """Returns what margins are divided by to be honest logits."""
        weights = np.ones(len(self._units))
        return calibrate(self, self._truth, weights, ClassifierSettings(), multi_label=multi_label).temperature

    def __getitem__(self, rows: slice) -> np.ndarray:
        features = self._features[rows]
        margins = np.zeros((features.shape[0], self._truth.shape[1]))
        for folds, models in self._rounds:
            for fold, model in enumerate(models):
                margins[folds[rows] == fold] += model.margins(features[folds[rows] == fold])
        return margins / len(self._rounds)


def suggest(logits: np.ndarray, *, multi_label: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[rows, classes]` flags, at least one a row, and the probability of each row's leading class."""
    chosen = logits.argmax(axis=1)[:, None] == np.arange(logits.shape[1])
    if multi_label:
        return chosen | (logits > 0), scipy.special.expit(logits.max(axis=1))
    return chosen, scipy.special.softmax(logits, axis=1).max(axis=1)
