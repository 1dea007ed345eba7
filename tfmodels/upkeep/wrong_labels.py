"""Ranking labelled rows by how little the other rows bear their labels out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.special
from scipy import sparse

from tfmodels.classifier.calibration import calibrate
from tfmodels.metrics import row_blocks
from tfmodels.progress import progress_bar
from tfmodels.settings import ClassifierSettings
from tfmodels.svm import Svm, fit_svm

_KEPT_CLASSES = 96
_SMALL_FILE = 3000
_SET_ASIDE = 0.08  # The second round does not learn from this share of the rows, the most doubtful.


class _OutOfFold:
    """Each row's mean margins from the linear models that were fitted without it, a few rows at a time."""

    def __init__(self, features: sparse.csr_matrix, classes: int):
        self._features, self._classes = features, classes
        self.rounds: list[tuple[np.ndarray, list[Svm]]] = []

    def __getitem__(self, rows: slice) -> np.ndarray:
        features = self._features[rows]
        margins = np.zeros((features.shape[0], self._classes))
        for folds, models in self.rounds:
            for fold, model in enumerate(models):
                margins[folds[rows] == fold] += model.margins(features[folds[rows] == fold])
        return margins / len(self.rounds)


def rank_wrong(
    features: sparse.csr_matrix, truth: sparse.csr_array, keys: Sequence[str], *, multi_label: bool
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Returns the rows, most doubtful first; and in the rows' own order, the classes to suggest and the confidence.

    Args:
        features: `[rows, features]`.
        truth: `[rows, classes]` flags.
        keys: Rows with the same key, such as duplicates, never vouch for each other.
        multi_label: Whether each class is a question of its own.
    """
    rows, count = len(keys), 10 if len(keys) <= _SMALL_FILE else 5
    units, random = np.unique(np.array(keys, object), return_inverse=True)[1], np.random.default_rng(0)
    margins, trusted = _OutOfFold(features, truth.shape[1]), np.ones(rows)
    with progress_bar("Checking labels", 2 * count, unit="fold") as bar:
        for cost in (0.5, 1.0):
            folds, models = random.permutation(units.max() + 1)[units] % count, []
            for fold in range(count):
                models.append(fit_svm(features, truth, trusted * (folds != fold), cost=cost, keep=_KEPT_CLASSES))
                bar.update()
            margins.rounds.append((folds, models))
            order, suggested, confidence = _judge(margins, truth, multi_label)
            trusted[order[: int(_SET_ASIDE * rows)]] = 0
    return order, suggested, confidence


def _judge(margins: Any, truth: sparse.csr_array, multi_label: bool) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    rows = truth.shape[0]
    temperature = calibrate(margins, truth, np.ones(rows), ClassifierSettings(), multi_label=multi_label).temperature
    support, confidence, agrees, suggested = np.zeros(rows), np.zeros(rows), np.zeros(rows, bool), []
    for block in row_blocks(*truth.shape):
        logits, given = margins[block] / temperature, truth[block].toarray()
        chosen = logits.argmax(axis=1)[:, None] == np.arange(logits.shape[1])
        if multi_label:  # a row is as doubtful as its worst flag, set or missing
            chosen |= logits > 0
            support[block] = np.where(given, logits, -logits).min(axis=1)
            confidence[block] = scipy.special.expit(np.abs(support[block]))
        else:
            logits = scipy.special.log_softmax(logits, axis=1)
            support[block], confidence[block] = logits[given], np.exp(logits[chosen])
        agrees[block] = (chosen == given).all(axis=1)
        suggested += map(np.flatnonzero, chosen)
    return np.lexsort((support, agrees)), suggested, confidence
