"""Turning logits into honest probabilities, and deciding when to abstain. All of it is fitted on held-out rows."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from tfmodels.classifier.target import Target
from tfmodels.errors import TfmodelsError, warn
from tfmodels.scoring.metrics import CELLS_AT_ONCE, flagged, precision_by_coverage, row_blocks, wilson_interval
from tfmodels.settings import ClassifierSettings

ASSURANCE = 0.9
"""The one-sided confidence with which a target for precision is met."""

FEW_ROWS = 100
"""A threshold that rests on fewer is rough."""

_BINS = 100
_LEADING_CLASSES = 64  # of each row; a class further down is never worth selecting


class Logits(Protocol):
    """`[rows, classes]` logits: an array, or anything that works out a run of rows when it is asked for them."""

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Goal:
    """What the threshold for abstaining is to achieve. At most one is set."""

    target_precision: float | None = None
    coverage: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if len(self.given) > 1:
            raise TfmodelsError(f"Give only one of {' and '.join(self.given)}: each fixes the others.")
        ClassifierSettings(target_precision=self.target_precision, coverage=self.coverage)  # which checks their ranges
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise TfmodelsError(f"threshold must be from 0 to 1; received {self.threshold}.")

    @property
    def given(self) -> dict[str, float]:
        """The one that is set, if any, by name."""
        return {name: float(value) for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Calibration:
    """What the served model does after the logits.

    Attributes:
        temperature: Logits are divided by it.
        abstain_below: The model abstains at a lower confidence.
        select_from: For multi-label data, the probability from which each class is selected.
        held_out: What it was fitted on, in brief: in bins of falling "confidence", how many "rows" there were and how
            many were "right".
        coverage: The share of those texts that it answers, of the ones that belong to a class.
        goal: The "target_precision" or the "coverage" that was asked of it, which later versions inherit.
        on_traffic: Whether it was fitted on texts that the user gave for the purpose, and not on held-out rows.
    """

    temperature: float = 1.0
    abstain_below: float = 0.0
    select_from: tuple[float, ...] | None = None
    held_out: dict[str, list[Any]] | None = field(default=None, compare=False, repr=False)
    coverage: float | None = None
    goal: dict[str, float] = field(default_factory=dict)
    on_traffic: bool = False

    def answer(self, logits: Any, target: Target) -> dict[str, Any]:
        """Returns the served outputs for `Logits` that have a length. "selected" is sparse, and none is "truncated"."""
        top, confidence, selected = np.zeros(len(logits), int), np.zeros(len(logits)), []
        for block in row_blocks(len(logits), len(target.classes)):
            probabilities = target.probabilities(np.asarray(logits[block], float) / self.temperature)
            top[block], confidence[block] = probabilities.argmax(axis=1), probabilities.max(axis=1)
            if self.select_from:
                selected.append(sparse.csr_array(probabilities >= np.array(self.select_from)))
        outputs = {
            "label": np.array(target.classes, object)[top],
            "confidence": confidence,
            "abstain": confidence < self.abstain_below,
            "truncated": np.zeros(len(logits), bool),
        }
        if selected:
            outputs["selected"] = sparse.vstack(selected, format="csr")
            outputs["abstain"] |= outputs["selected"].sum(axis=1) == 0
        return outputs


def constant_name(place: int, field: str) -> str:
    """Returns what an export's graph calls a field of the `Calibration` of the target at this place."""
    return f"calibration_{place}_{field}" if place else f"calibration_{field}"


def calibrate(logits: Logits, target: Target, truth: Any, weights: np.ndarray, goal: Goal | None = None) -> Calibration:
    """Fits a calibration to `[rows, classes]` logits and flags, dense or sparse, with `[rows]` sample weights."""
    truth, counted, goal = sparse.csr_array(truth, dtype=bool), weights > 0, goal or Goal()
    if goal.given and counted.sum() < FEW_ROWS:
        warn(f"The threshold for abstaining rests on only {counted.sum()} held-out rows, so it will be rough.")
    if not counted.any():
        return Calibration(select_from=(0.5,) * truth.shape[1] if target.multi_label else None, goal=goal.given)

    blocks = list(row_blocks(*truth.shape))
    sample = counted & (np.cumsum(counted) % (counted.sum() * truth.shape[1] // CELLS_AT_ONCE + 1) == 0)
    sampled = np.concatenate([logits[block][sample[block]] for block in blocks])
    temperature, _ = fit_temperature(sampled, target, truth[sample].toarray(), weights[sample])
    top, confidence, leading = np.zeros(len(weights), int), np.zeros(len(weights)), []
    for block in blocks:
        probabilities = target.probabilities(np.asarray(logits[block], float) / temperature)
        top[block], confidence[block] = probabilities.argmax(axis=1), probabilities.max(axis=1)
        leading += [_leading(probabilities[counted[block]])] if target.multi_label else []
    confidence, right = confidence[counted], flagged(truth, top)[counted]
    floor = abstention_threshold(confidence, right, goal.target_precision, goal.coverage or target.default_coverage)
    thresholds = _selection_thresholds(sparse.vstack(leading, format="csc"), truth[counted]) if leading else None
    bins = np.array_split(np.argsort(-confidence, kind="stable"), min(_BINS, len(right)))
    held_out: dict[str, list[Any]] = {
        "confidence": [float(confidence[rows].mean()) for rows in bins],
        "rows": [len(rows) for rows in bins],
        "right": [int(right[rows].sum()) for rows in bins],
    }
    return Calibration(temperature, floor, thresholds, held_out, goal=goal.given)


def fit_temperature(logits: np.ndarray, target: Target, truth: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Returns the temperature with the least cross-entropy on these rows, and that cross-entropy."""
    import scipy.optimize  # here, since it takes longer to import than `evaluate` takes to run

    # As in Platt scaling, the targets are softened by one imagined mistake, so that a few rows which all came out
    # right do not drive the temperature to zero.
    doubt = 1 / (len(logits) + 2)
    logits, softened = np.asarray(logits, float), truth * (1 - doubt) + doubt / truth.shape[1]

    def loss(log_temperature: float) -> float:
        return np.average(target.cross_entropy(logits * np.exp(-log_temperature), softened), weights=weights)

    best = scipy.optimize.minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)


def abstention_threshold(
    confidence: np.ndarray, correct: np.ndarray, target_precision: float | None, target_coverage: float | None
) -> float:
    """Returns the lowest threshold that assures a precision, or else the highest that leaves a coverage, or else 0."""
    levels, coverage, precision = precision_by_coverage(confidence, correct)
    if target_precision is None:
        return _just_below(levels, int(np.searchsorted(coverage, (target_coverage or 1) - 1e-9)))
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
