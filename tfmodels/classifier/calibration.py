"""Turning logits into honest probabilities, and deciding when to abstain. All of it is fitted on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import scipy.special
from scipy import sparse

from tfmodels.errors import warn
from tfmodels.metrics import CELLS_AT_ONCE, flagged, precision_by_coverage, row_blocks, wilson_interval
from tfmodels.settings import ClassifierSettings

DEFAULT_COVERAGE = 0.95
ASSURANCE = 0.9
"""The one-sided confidence with which a target for precision is met."""

_FEW_ROWS = 100
_BINS = 100
_LEADING_CLASSES = 64  # of each row; a class further down is never worth selecting


class Logits(Protocol):
    """`[rows, classes]` logits: an array, or anything that works out a run of rows when it is asked for them."""

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Calibration:
    """What the served model does after the logits.

    Attributes:
        temperature: Logits are divided by it.
        abstain_below: The model abstains at a lower confidence.
        select_from: For multi-label data, the probability from which each class is selected.
        held_out: What it was fitted on, in brief: in bins of falling "confidence", how many "rows" there were and how
            many were "right"; and how often each class was "chosen".
    """

    temperature: float = 1.0
    abstain_below: float = 0.0
    select_from: tuple[float, ...] | None = None
    held_out: dict[str, list[Any]] | None = field(default=None, compare=False, repr=False)

    def answer(self, logits: Any, labels: Sequence[str], multi_label: bool) -> dict[str, Any]:
        """Returns the served outputs for `Logits` that have a length. "selected" is sparse, and none is "truncated"."""
        top, confidence, selected = np.zeros(len(logits), int), np.zeros(len(logits)), []
        for block in row_blocks(len(logits), len(labels)):
            probabilities = _probabilities(logits[block], self.temperature, multi_label)
            top[block], confidence[block] = probabilities.argmax(axis=1), probabilities.max(axis=1)
            if multi_label:
                selected.append(sparse.csr_array(probabilities >= np.array(self.select_from or 0.5)))
        outputs = {
            "label": np.array(labels, object)[top],
            "confidence": confidence,
            "abstain": confidence < self.abstain_below,
            "truncated": np.zeros(len(logits), bool),
        }
        if selected:
            outputs["selected"] = sparse.vstack(selected, format="csr")
            outputs["abstain"] |= outputs["selected"].sum(axis=1) == 0
        return outputs


def calibrate(
    logits: Logits, truth: Any, weights: np.ndarray, settings: ClassifierSettings, *, multi_label: bool
) -> Calibration:
    """Fits a calibration to `[rows, classes]` logits and flags, dense or sparse, with `[rows]` sample weights."""
    truth, counted = sparse.csr_array(truth, dtype=bool), weights > 0
    targeted = settings.target_precision is not None or settings.coverage is not None
    if targeted and counted.sum() < _FEW_ROWS:
        warn(f"The threshold for abstaining rests on only {counted.sum()} held-out rows, so it will be rough.")
    if not counted.any():
        return Calibration(select_from=(0.5,) * truth.shape[1] if multi_label else None)

    blocks = list(row_blocks(*truth.shape))
    sample = counted & (np.cumsum(counted) % (counted.sum() * truth.shape[1] // CELLS_AT_ONCE + 1) == 0)
    sampled = np.concatenate([logits[block][sample[block]] for block in blocks])
    temperature, _ = fit_temperature(sampled, truth[sample].toarray(), weights[sample], multi_label=multi_label)
    top, confidence, leading = np.zeros(len(weights), int), np.zeros(len(weights)), []
    for block in blocks:
        probabilities = _probabilities(logits[block], temperature, multi_label)
        top[block], confidence[block] = probabilities.argmax(axis=1), probabilities.max(axis=1)
        leading += [_leading(probabilities[counted[block]])] if multi_label else []
    confidence, right, floor = confidence[counted], flagged(truth, top)[counted], 0.0
    if targeted or not multi_label:
        floor = abstention_threshold(confidence, right, settings.target_precision, settings.coverage)
    thresholds = _selection_thresholds(sparse.vstack(leading, format="csc"), truth[counted]) if multi_label else None
    bins = np.array_split(np.argsort(-confidence, kind="stable"), min(_BINS, len(right)))
    held_out = {
        "confidence": [float(confidence[rows].mean()) for rows in bins],
        "rows": [len(rows) for rows in bins],
        "right": [int(right[rows].sum()) for rows in bins],
        "chosen": np.bincount(top[counted], minlength=truth.shape[1]).tolist(),
    }
    return Calibration(temperature, floor, thresholds, held_out)


def fit_temperature(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, *, multi_label: bool
) -> tuple[float, float]:
    """Returns the temperature with the least cross-entropy on these rows, and that cross-entropy."""
    import scipy.optimize  # here, since it takes longer to import than `evaluate` takes to run

    # As in Platt scaling, the targets are softened by one imagined mistake, so that a few rows which all came out
    # right do not drive the temperature to zero.
    doubt = 1 / (len(logits) + 2)
    targets = truth * (1 - doubt) + doubt / truth.shape[1]
    logits = np.asarray(logits, float) - (0 if multi_label else logits.max(axis=1, keepdims=True))
    # A single-label row whose label training never saw has no flag, and so next to no say.
    agreement, say = (targets * logits).sum(axis=1), targets.sum(axis=1)

    def loss(log_temperature: float) -> float:
        scale = np.exp(-log_temperature)
        if multi_label:
            return np.average(np.logaddexp(0, scale * logits).sum(axis=1) - scale * agreement, weights=weights)
        return np.average(say * np.log(np.exp(scale * logits).sum(axis=1)) - scale * agreement, weights=weights)

    best = scipy.optimize.minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)


def abstention_threshold(
    confidence: np.ndarray, correct: np.ndarray, target_precision: float | None, target_coverage: float | None
) -> float:
    """Returns the lowest threshold that assures a precision, or else the highest that leaves a coverage."""
    levels, coverage, precision = precision_by_coverage(confidence, correct)
    if target_precision is None:
        return _just_below(levels, int(np.searchsorted(coverage, (target_coverage or DEFAULT_COVERAGE) - 1e-9)))
    answered = np.rint(coverage * len(correct))
    assured = np.array(assured_precision(np.rint(precision * answered), answered))
    if (assured >= target_precision).any():
        return _just_below(levels, np.flatnonzero(assured >= target_precision)[-1])
    if (precision >= target_precision).any():
        safest = int(np.where(precision >= target_precision, assured, -1).argmax())
        warn(
            f"A precision of {target_precision} is met on the held-out rows, but they are too few to assure more than "
            f"{assured[safest]:.3f} on new ones. Add labelled rows."
        )
        return _just_below(levels, safest)
    warn(
        f"No threshold reaches a precision of {target_precision} on the held-out rows (the best is "
        f"{precision.max():.3f}), so the model abstains on everything. Lower --target-precision, or add data."
    )
    return 2.0


def assured_precision(right: Any, answered: Any) -> Any:
    """Returns the precision that new rows of the same kind reach, with a confidence of `ASSURANCE`."""
    return wilson_interval(right, answered, 2 * ASSURANCE - 1)[0]


def _probabilities(logits: np.ndarray, temperature: float, multi_label: bool) -> np.ndarray:
    scaled = np.asarray(logits, float) / temperature
    return scipy.special.expit(scaled) if multi_label else scipy.special.softmax(scaled, axis=1)


def _leading(probabilities: np.ndarray) -> sparse.csr_array:
    kept = min(_LEADING_CLASSES, probabilities.shape[1])
    columns = np.argpartition(-probabilities, kept - 1, axis=1)[:, :kept]
    values, ends = np.take_along_axis(probabilities, columns, axis=1), kept * np.arange(len(columns) + 1)
    return sparse.csr_array((values.ravel(), columns.ravel(), ends), shape=probabilities.shape)


def _selection_thresholds(probabilities: sparse.csc_array, truth: sparse.csr_array) -> tuple[float, ...]:
    """Returns the threshold with the best F1 for each class."""
    thresholds, truth = [0.5] * truth.shape[1], truth.tocsc()
    for column in range(truth.shape[1]):
        entries = slice(*probabilities.indptr[column : column + 2])
        members = truth.indices[slice(*truth.indptr[column : column + 2])]
        if not (hit := np.isin(probabilities.indices[entries], members)).any():
            continue
        levels, share, precision = precision_by_coverage(probabilities.data[entries], hit)
        f1 = 2 * precision * share / (share + len(members) / len(hit))
        # The middle of all near-best thresholds is steadier than the single best one, above all for rare classes.
        good = np.flatnonzero(f1 >= 0.97 * f1.max())
        thresholds[column] = float(max(levels[good[0]] + levels[min(good[-1] + 1, len(levels) - 1)], 1e-3) / 2)
    return tuple(thresholds)


def _just_below(levels: np.ndarray, last: int) -> float:
    """Returns a threshold that passes the falling `levels` up to `last`, and no more, with room for rounding."""
    return float(levels[last] + levels[last + 1]) / 2 if last + 1 < len(levels) else 0.0
