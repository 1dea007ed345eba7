"""Turning logits into honest probabilities, and deciding when to abstain. All of it is fitted on validation rows."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
import scipy.special

from tfmodels.errors import warn
from tfmodels.metrics import precision_by_coverage
from tfmodels.settings import ClassifierSettings

DEFAULT_COVERAGE = 0.95

_FEW_ROWS = 100
_MIN_BLEND_GAIN = 0.01


@dataclass(frozen=True)
class Calibration:
    """What the served model does after the logits.

    Attributes:
        temperature: Logits are divided by it.
        abstain_below: The model abstains at a lower confidence.
        select_from: For multi-label data, the probability from which each class is selected.
    """

    temperature: float = 1.0
    abstain_below: float = 0.0
    select_from: tuple[float, ...] | None = None


def calibrate(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, settings: ClassifierSettings, *, multi_label: bool
) -> Calibration:
    """Fits a calibration to `[rows, classes]` logits and flags, with `[rows]` sample weights."""
    logits, truth, weights = logits[weights > 0], truth[weights > 0], weights[weights > 0]
    targeted = settings.target_precision is not None or settings.coverage is not None
    if targeted and len(logits) < _FEW_ROWS:
        warn(f"The threshold for abstaining rests on only {len(logits)} validation rows, so it will be rough.")
    if not len(logits):
        return Calibration(select_from=(0.5,) * logits.shape[1] if multi_label else None)

    temperature, _ = fit_temperature(logits, truth, weights, multi_label=multi_label)
    if not multi_label:
        confidence = scipy.special.softmax(logits / temperature, axis=1).max(axis=1)
        return Calibration(temperature, _abstention_threshold(confidence, _top_is_true(logits, truth), settings))
    probabilities = scipy.special.expit(logits / temperature)
    thresholds = tuple(map(_selection_threshold, probabilities.T, truth.T))
    floor = _abstention_threshold(probabilities.max(axis=1), _top_is_true(logits, truth), settings) if targeted else 0.0
    return Calibration(temperature, floor, thresholds)


def blend_weight(
    logits: np.ndarray, margins: np.ndarray, truth: np.ndarray, weights: np.ndarray, unit: float, *, multi_label: bool
) -> float:
    """Returns the multiple of `unit` at which to add a linear model's margins to the logits; 0 if it hardly helps."""
    choices = unit * np.array([0, 0.25, 0.5, 1, 2, 4])
    losses = np.array(
        [fit_temperature(logits + at * margins, truth, weights, multi_label=multi_label)[1] for at in choices]
    )
    return float(choices[losses.argmin()]) if losses.min() < losses[0] * (1 - _MIN_BLEND_GAIN) else 0.0


def fit_temperature(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, *, multi_label: bool
) -> tuple[float, float]:
    """Returns the temperature with the least cross-entropy on these rows, and that cross-entropy."""
    # As in Platt scaling, the targets are softened by one imagined mistake, so that a few rows which all came out
    # right do not drive the temperature to zero.
    doubt = 1 / (len(logits) + 2)
    targets = truth * (1 - doubt) + doubt / truth.shape[1]

    def loss(log_temperature: float) -> float:
        scaled = logits / np.exp(log_temperature)
        if multi_label:
            return np.average((np.logaddexp(0, scaled) - targets * scaled).sum(axis=1), weights=weights)
        # A row whose label training never saw has no flag, and so next to no say.
        return np.average(-(targets * scipy.special.log_softmax(scaled, axis=1)).sum(axis=1), weights=weights)

    best = scipy.optimize.minimize_scalar(loss, bounds=(-2, 3), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)


def _top_is_true(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return truth[np.arange(len(truth)), logits.argmax(axis=1)]


def _abstention_threshold(confidence: np.ndarray, correct: np.ndarray, settings: ClassifierSettings) -> float:
    levels, coverage, precision = precision_by_coverage(confidence, correct)
    if settings.target_precision is None:
        return _just_below(levels, int(np.searchsorted(coverage, (settings.coverage or DEFAULT_COVERAGE) - 1e-9)))
    if (precision >= settings.target_precision).any():
        return _just_below(levels, np.flatnonzero(precision >= settings.target_precision)[-1])
    warn(
        f"No threshold reaches a precision of {settings.target_precision} on the validation rows (the best is "
        f"{precision.max():.3f}), so the model abstains on everything. Lower --target-precision, or add data."
    )
    return 2.0


def _selection_threshold(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Returns the threshold with the best F1 for one class."""
    if not truth.any():
        return 0.5
    levels, share, precision = precision_by_coverage(probabilities, truth)
    f1 = 2 * precision * share / (share + truth.mean())
    # The middle of all near-best thresholds is steadier than the single best one, above all for rare classes.
    good = np.flatnonzero(f1 >= 0.97 * f1.max())
    lowest = levels[min(good[-1] + 1, len(levels) - 1)]
    return float(np.clip(levels[good[0]] + lowest, 1e-3, None) / 2)


def _just_below(levels: np.ndarray, last: int) -> float:
    """Returns a threshold that passes the falling `levels` up to `last`, and no more, with room for rounding."""
    return float(levels[last] + levels[last + 1]) / 2 if last + 1 < len(levels) else 0.0
