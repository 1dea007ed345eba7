"""Choosing texts to label: each in turn is the one most like many uncertain texts that no labelled one is like.

This greedy choice of uncertainty-weighted coverage is known as uncertainty herding. With no labels every text is
equally uncertain, and the choice comes down to one text from each dense region.
"""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from tfmodels.metrics import row_blocks
from tfmodels.upkeep.review.features import joined
from tfmodels.upkeep.review.linear import OutOfFold, fit, suggest
from tfmodels.upkeep.review.wrong_labels import Ranking

_NEIGHBOURS = 60
_SHARPNESS = 6  # the power of a cosine that says how far one text stands for another
_COST = 2.0


def rank_next(
    spelling: sparse.csr_matrix,
    meaning: np.ndarray | None,
    truth: sparse.csr_array,
    keys: Sequence[str],
    count: int,
    *,
    multi_label: bool,
) -> Ranking:
    """Chooses `count` of the texts that follow the labelled ones, whose `truth` and `keys` these are."""
    labelled, total = len(keys), spelling.shape[0]
    neighbours, likeness = _neighbours(spelling if meaning is None else meaning)
    if truth.shape[1] < 2:
        rows = herd(neighbours, likeness, np.ones(total), labelled, count)
        return Ranking(rows, [np.zeros(0, int)] * len(rows), np.full(len(rows), np.nan))
    features, weights = joined(spelling, meaning, 1.0), np.ones(labelled)
    model, gaps = fit(features[:labelled], truth, weights, _COST), np.zeros(total)
    for block in row_blocks(total, truth.shape[1]):
        margins = model.margins(features[block])
        gaps[block] = np.abs(margins).min(axis=1) if multi_label else np.diff(np.partition(margins, -2)[:, -2:])[:, 0]
    rows = herd(neighbours, likeness, np.exp(-gaps / max(gaps.mean(), 1e-9)), labelled, count)

    held_out = OutOfFold(features[:labelled], truth, keys)
    held_out.add_round(5, weights, _COST)
    temperature, confidence = held_out.temperature(multi_label=multi_label), np.zeros(len(rows))
    suggested: list[np.ndarray] = []
    for block in row_blocks(len(rows), truth.shape[1]):
        chosen, confidence[block] = suggest(model.margins(features[rows[block]]) / temperature, multi_label=multi_label)
        suggested += map(np.flatnonzero, chosen)
    return Ranking(rows, suggested, confidence)


def herd(neighbours: np.ndarray, likeness: np.ndarray, doubt: np.ndarray, labelled: int, count: int) -> np.ndarray:
    """Returns rows from `labelled` on, each adding the most to the doubt-weighted likeness of rows to a chosen one."""
    covered = np.zeros(len(doubt))
    np.maximum.at(covered, neighbours[:labelled], likeness[:labelled])

    def gain(row: int) -> float:
        return float(doubt[neighbours[row]] @ np.maximum(likeness[row] - covered[neighbours[row]], 0))

    # A row's gain only ever falls, so an outdated one is an upper bound, and few need working out again.
    queue = sorted((-gain(row), row) for row in range(labelled, len(doubt)))
    chosen: list[int] = []
    while queue and len(chosen) < count:
        bound, row = heapq.heappop(queue)
        if (now := gain(row)) < -bound:
            heapq.heappush(queue, (-now, row))
        else:
            chosen.append(row)
            covered[neighbours[row]] = np.maximum(covered[neighbours[row]], likeness[row])
    return np.array(chosen, int)


def _neighbours(vectors: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[texts, neighbours]` of each text's nearest, itself among them, and how far it stands for each."""
    total, across = vectors.shape[0], vectors.T.tocsr() if sparse.issparse(vectors) else vectors.T
    kept, nearest, cosines = min(_NEIGHBOURS, total), [], []
    for block in row_blocks(total, total):
        products = vectors[block] @ across
        products = products.toarray() if sparse.issparse(products) else products
        nearest.append(np.argpartition(products, -kept)[:, -kept:].copy())
        cosines.append(np.take_along_axis(products, nearest[-1], axis=1))
    # Texts that mean the same share few terms, so cosines of spelling are lower, and are not sharpened as much.
    sharpness = _SHARPNESS / 3 if sparse.issparse(vectors) else _SHARPNESS
    return np.concatenate(nearest), np.concatenate(cosines).clip(0) ** sharpness
