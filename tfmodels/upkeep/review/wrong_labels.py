"""Ranking labelled rows by how little the other rows bear their labels out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special
from scipy import sparse

from tfmodels.metrics import row_blocks
from tfmodels.upkeep.review.linear import OutOfFold, suggest

_SMALL_FILE = 3000
_SET_ASIDE = 0.08  # The second round does not learn from this share of the rows, the most doubtful.


class Ranking(NamedTuple):
    """Rows in order, and for each of them the classes to suggest and the confidence of the first."""

    rows: np.ndarray
    suggested: list[np.ndarray]
    confidence: np.ndarray


def rank_wrong(
    features: sparse.csr_matrix, truth: sparse.csr_array, keys: Sequence[str], *, multi_label: bool
) -> Ranking:
    """Ranks all rows: first those whose labels are not the suggested ones, by the rising probability of their own."""
    margins, trusted = OutOfFold(features, truth, keys), np.ones(len(keys))
    for cost in (0.5, 1.0):
        margins.add_round(10 if len(keys) <= _SMALL_FILE else 5, trusted, cost)
        ranking = _rank(margins, truth, multi_label)
        trusted[ranking.rows[: int(_SET_ASIDE * len(keys))]] = 0
    return ranking


def _rank(margins: OutOfFold, truth: sparse.csr_array, multi_label: bool) -> Ranking:
    rows, temperature = truth.shape[0], margins.temperature(multi_label=multi_label)
    support, confidence, agrees = np.zeros(rows), np.zeros(rows), np.zeros(rows, bool)
    suggested: list[np.ndarray] = []
    for block in row_blocks(*truth.shape):
        logits, given = margins[block] / temperature, truth[block].toarray()
        chosen, confidence[block] = suggest(logits, multi_label=multi_label)
        if multi_label:  # a row is as doubtful as its worst flag, set or missing
            support[block] = np.where(given, logits, -logits).min(axis=1)
        else:
            support[block] = scipy.special.log_softmax(logits, axis=1)[given]
        agrees[block] = (chosen == given).all(axis=1)
        suggested += map(np.flatnonzero, chosen)
    order = np.lexsort((support, agrees))
    return Ranking(order, [suggested[row] for row in order], confidence[order])
