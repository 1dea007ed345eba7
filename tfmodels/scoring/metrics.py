"""Scores of a classifier's answers. Rows by classes are held sparsely, since there may be thousands of classes."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy import sparse

CELLS_AT_ONCE = 2_000_000
"""The most numbers that a dense block of rows by classes holds."""

_BINS = 15
_RESAMPLES = 500


def label_matrix(labels: Sequence[Sequence[str]], classes: Sequence[str]) -> sparse.csr_array:
    """Returns `[rows, classes]` flags for each row's label names. A name outside `classes` sets none."""
    places = {name: column for column, name in enumerate(classes)}
    own = functools.cache(lambda names: sorted({places[name] for name in names if name in places}))
    rows = list(map(own, map(tuple, labels)))
    columns, ends = np.fromiter(itertools.chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(len(columns), bool), columns, ends), shape=(len(rows), len(classes)))


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Yields runs of rows that are short enough to hold densely."""
    step = max(CELLS_AT_ONCE // max(width, 1), 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def flagged(flags: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """Returns each row's flag in the column given for it."""
    entries = flags.tocoo()
    return np.bincount(entries.row[entries.data & (entries.col == columns[entries.row])], minlength=len(columns)) > 0


class Answers:
    """What a classifier chose, beside the truth. Either may be given as a dense array.

    Attributes:
        truth: `[rows, classes]` flags. Classes that the model lacks have columns too, after its own.
        chosen: `[rows, classes]` flags; one a row, unless the data is multi-label.
        correct: `[rows]` flags: whether all of a row's labels, and no others, were chosen.
    """

    def __init__(self, truth: Any, chosen: Any):
        self.truth, self.chosen = sparse.csr_array(truth, dtype=bool), sparse.csr_array(chosen, dtype=bool)
        self.correct: np.ndarray = (self.truth != self.chosen).sum(axis=1) == 0
        self._hits = self.truth.multiply(self.chosen).astype(int)
        self._totals = self.truth.astype(int) + self.chosen.astype(int)

    def per_class(self) -> dict[str, np.ndarray]:
        """Returns each class's precision, recall, F1 and number of rows."""
        hits, support, made = self._hits.sum(axis=0), self.truth.sum(axis=0), self.chosen.sum(axis=0)
        return {
            "precision": hits / np.maximum(made, 1),
            "recall": hits / np.maximum(support, 1),
            "f1": 2 * hits / np.maximum(support + made, 1),
            "rows": support,
        }

    def scores(self, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Returns accuracy, macro-F1 and micro-F1; with `[samples, rows]` weights, one of each for every sample.

        Macro-F1 is the mean over the classes that some row has.
        """
        weights = np.ones(len(self.correct)) if weights is None else weights
        hits, totals = weights @ self._hits, weights @ self._totals
        present = weights @ self.truth.astype(int) > 0
        return {
            "accuracy": weights @ self.correct / len(self.correct),
            "macro_f1": (2 * hits / np.maximum(totals, 1)).sum(-1) / np.maximum(present.sum(-1), 1),
            "micro_f1": 2 * hits.sum(-1) / np.maximum(totals.sum(-1), 1),
        }

    @functools.cached_property
    def resampled_scores(self) -> dict[str, np.ndarray]:
        """`scores` on bootstrap samples of the rows. Answers of one length share samples, so they pair up."""
        rows, random = len(self.correct), np.random.default_rng(0)
        samples = (np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in range(_RESAMPLES))
        blocks = (block.stop - block.start for block in row_blocks(_RESAMPLES, max(rows, self.truth.shape[1])))
        chunks = [self.scores(np.array(list(itertools.islice(samples, count)), float)) for count in blocks]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def confusion(self) -> sparse.csr_array:
        """Returns `[true class, chosen class]` counts. Off the diagonal, a row's missed labels meet its wrong ones."""
        missed, wrong = self.truth.astype(int) - self._hits, self.chosen.astype(int) - self._hits
        return sparse.csr_array(missed.T @ wrong + sparse.diags(self._hits.sum(axis=0), dtype=int))


def paired_differences(one: Answers, other: Answers) -> dict[str, tuple[float, ...]]:
    """Returns for each score how far `one` is ahead of `other` on the same rows, and the 95% interval of that."""
    scores, samples = (one.scores(), other.scores()), (one.resampled_scores, other.resampled_scores)
    differences = {"accuracy": paired_shares(one.correct, other.correct)}
    for name in ("macro_f1", "micro_f1"):
        interval = np.quantile(samples[0][name] - samples[1][name], [0.025, 0.975]).tolist()
        differences[name] = (float(scores[0][name] - scores[1][name]), *interval)
    return differences


def paired_shares(one: np.ndarray, other: np.ndarray) -> tuple[float, ...]:
    """Returns the difference between the shares of two flags on the same rows, and its 95% interval.

    The interval is Agresti and Min's (2005). Unlike a bootstrap's, it holds when the flags differ on few rows.
    """
    wins, losses, rows = (one & ~other).sum() + 0.5, (other & ~one).sum() + 0.5, len(one) + 2
    reach = NormalDist().inv_cdf(0.975) * np.sqrt(wins + losses - (wins - losses) ** 2 / rows)
    interval = np.clip((wins - losses + np.array([-reach, reach])) / rows, -1, 1)
    return float(one.mean() - other.mean()), *interval.tolist()


def paired_means(one: np.ndarray, other: np.ndarray, counted: Sequence[np.ndarray] = ()) -> tuple[float, ...]:
    """Returns the difference between the means of two scores on the same rows, and its 95% interval.

    Args:
        one: `[rows]` scores from 0 to 1.
        other: The same of another model.
        counted: For each model, flags for the rows that its mean is over; by default, all.
    """
    flags = counted or [np.ones(len(one), bool)] * 2
    means = [scores[rows].mean() for scores, rows in zip((one, other), flags, strict=True)]
    # The delta method. One imagined row of doubt keeps the interval wide where few rows differ.
    first, second = (
        rows * (each - mean) / rows.sum() for each, rows, mean in zip((one, other), flags, means, strict=True)
    )
    reach = NormalDist().inv_cdf(0.975) * np.sqrt(np.square(first - second).sum() + min(map(np.sum, flags)) ** -2.0)
    return tuple(float(np.clip(means[0] - means[1] + side * reach, -1, 1)) for side in (0, -1, 1))


def wilson_interval(hits: Any, rows: Any, level: float = 0.95) -> tuple[Any, Any]:
    """Returns the interval of a share, or of an array of them. Unlike a bootstrap's, it has width at 100%."""
    square = NormalDist().inv_cdf((1 + level) / 2) ** 2
    middle, reach = hits + square / 2, (square * (hits * (rows - hits) / rows + square / 4)) ** 0.5
    return tuple(np.clip((middle + side * reach) / (rows + square), 0, 1).tolist() for side in (-1, 1))


def auroc(high: np.ndarray, low: np.ndarray) -> float:
    """Returns the chance that a value of `high` is above one of `low`. A tie counts as half."""
    ordered = np.sort(low)
    below = np.searchsorted(ordered, high, "left") + np.searchsorted(ordered, high, "right")
    return float(below.mean() / (2 * len(low)))


def reliability(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the mean confidence, the accuracy and the rows of each non-empty bin, of 15 equally wide ones."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    rows = np.bincount(bins)
    used = rows > 0
    return np.bincount(bins, confidence)[used] / rows[used], np.bincount(bins, correct)[used] / rows[used], rows[used]


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Returns the expected calibration error: the mean gap between confidence and accuracy over the bins."""
    expected, found, rows = reliability(confidence, correct)
    return float(np.average(np.abs(expected - found), weights=rows))


def precision_by_coverage(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each distinct confidence, falling, with the share of rows at or above it and their precision."""
    order = np.argsort(-confidence, kind="stable")
    ends = np.flatnonzero(np.diff(confidence[order], append=-np.inf))
    return confidence[order][ends], (ends + 1) / len(order), np.cumsum(correct[order])[ends] / (ends + 1)
