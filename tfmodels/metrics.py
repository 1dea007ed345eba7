"""Scores of a classifier's answers."""

from dataclasses import dataclass

import numpy as np
import scipy.stats

_BINS = 15
_RESAMPLES = 500


@dataclass(frozen=True)
class Answers:
    """What a classifier chose, beside the truth.

    Attributes:
        truth: `[rows, classes]` flags. Classes that the model lacks have columns too, after its own.
        chosen: `[rows, classes]` flags; one a row, unless the data is multi-label.
    """

    truth: np.ndarray
    chosen: np.ndarray

    @property
    def correct(self) -> np.ndarray:
        """`[rows]` flags: whether all of a row's labels, and no others, were chosen."""
        return (self.truth == self.chosen).all(axis=1)

    def per_class(self) -> dict[str, np.ndarray]:
        """Returns each class's precision, recall, F1 and number of rows."""
        hits, support, made = (self.truth & self.chosen).sum(0), self.truth.sum(0), self.chosen.sum(0)
        return {
            "precision": hits / np.maximum(made, 1),
            "recall": hits / np.maximum(support, 1),
            "f1": 2 * hits / np.maximum(support + made, 1),
            "rows": support,
        }

    def scores(self, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Returns accuracy, macro-F1 and micro-F1; with `[samples, rows]` weights, one of each for every sample.

        Macro-F1 is the mean over the classes that occur in the truth or the answers, as in scikit-learn.
        """
        weights = np.ones(len(self.truth)) if weights is None else weights
        hits = weights @ (self.truth & self.chosen)
        totals = weights @ self.truth + weights @ self.chosen
        return {
            "accuracy": weights @ self.correct / len(self.truth),
            "macro_f1": (2 * hits / np.maximum(totals, 1)).sum(-1) / np.maximum((totals > 0).sum(-1), 1),
            "micro_f1": 2 * hits.sum(-1) / np.maximum(totals.sum(-1), 1),
        }

    def resampled_scores(self) -> dict[str, np.ndarray]:
        """Returns `scores` on bootstrap samples of the rows. Answers of one length share samples, so they pair up."""
        rows, random = len(self.truth), np.random.default_rng(0)
        chunks = [
            self.scores(
                np.stack([np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in range(50)]) * 1.0
            )
            for _ in range(_RESAMPLES // 50)
        ]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def confusion(self) -> np.ndarray:
        """Returns `[true class, chosen class]` counts. Off the diagonal, a row's missed labels meet its wrong ones."""
        missed, wrong = (self.truth & ~self.chosen).astype(np.float32), (self.chosen & ~self.truth).astype(np.float32)
        return (missed.T @ wrong).astype(int) + np.diag((self.truth & self.chosen).sum(axis=0))


def wilson_interval(hits: int, rows: int) -> tuple[float, float]:
    """Returns the 95% interval of a share. Unlike a bootstrap's, it has width when every row is right."""
    low, high = scipy.stats.binomtest(hits, rows).proportion_ci(method="wilson")
    return float(low), float(high)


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
