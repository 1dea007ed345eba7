"""The report's charts, as SVG from a template. A plotting library would take longer to import than a small run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tfmodels.metrics import precision_by_coverage, reliability
from tfmodels.reports.page import render

BLUE, ORANGE, GREY = "#2563eb", "#d9620f", "#8a94a3"


@dataclass(frozen=True)
class Mark:
    """Points, with dots of a radius or one each, and a line through them. One with a name is in the legend."""

    x: Any
    y: Any
    colour: str = BLUE
    name: str = ""
    line: Literal["solid", "dotted"] | None = "solid"
    radius: Any = 0


@dataclass(frozen=True)
class Axis:
    """An axis, which spans its marks and the values in `reach`."""

    title: str
    form: Literal["number", "whole", "percent"] = "number"
    reach: Sequence[float] = ()


def learning_curve(history: Sequence[Mapping[str, float]], measure: str, best_epoch: int) -> bytes:
    """Returns an SVG of "loss" or "accuracy" by epoch, with the epoch that was kept."""
    marks = []
    for key, name, colour in ((measure, "training", ORANGE), (f"validation_{measure}", "validation", BLUE)):
        if points := [(epoch, scores[key]) for epoch, scores in enumerate(history, 1) if key in scores]:
            epochs, values = np.transpose(points)
            marks.append(Mark(epochs, values, colour, name, radius=2.5))
    marks.append(Mark([best_epoch] * 2, [-np.inf, np.inf], GREY, "kept", "dotted"))
    vertical = Axis(measure.capitalize(), "percent" if measure == "accuracy" else "number")
    return chart(Axis("Epoch", "whole"), vertical, marks)


def convergence_curve(log_likelihood: Sequence[Sequence[float]]) -> bytes:
    """Returns an SVG of the topic model's (sweep, log-likelihood) pairs."""
    sweeps, values = np.transpose(log_likelihood)
    return chart(Axis("Sweep", "whole"), Axis("Log-likelihood of a biterm"), [Mark(sweeps, values, radius=2.5)])


def reliability_curve(confidence: np.ndarray, correct: np.ndarray) -> bytes:
    """Returns an SVG of accuracy against confidence."""
    expected, found, rows = reliability(confidence, correct)
    dots = Mark(expected, found, line=None, radius=2 + 9 * (rows / rows.sum()) ** 0.4)
    diagonal = Mark([0, 1], [0, 1], GREY, line="dotted")
    return chart(Axis("Confidence", "percent"), Axis("Right", "percent"), [diagonal, dots])


def coverage_curve(confidence: np.ndarray, correct: np.ndarray, answered: np.ndarray) -> bytes:
    """Returns an SVG of precision against coverage, with the point where the model works."""
    _, coverage, precision = precision_by_coverage(confidence, correct)
    points = np.unique(np.linspace(0, len(coverage) - 1, 300).astype(int))
    marks = [Mark(coverage[points], precision[points])]
    if answered.any():
        marks.append(Mark([answered.mean()], [correct[answered].mean()], ORANGE, "as served", None, 4.5))
    return chart(Axis("Coverage", "percent", (0, 1)), Axis("Precision", "percent", (0.95, 1)), marks)


def chart(horizontal: Axis, vertical: Axis, marks: Sequence[Mark], size: tuple[int, int] = (350, 270)) -> bytes:
    """Returns an SVG. An infinite value lies on the edge."""
    left, right, top, bottom = 64, size[0] - 20, 30, size[1] - 44
    across = _Scale(horizontal, [mark.x for mark in marks], left, right)
    upward = _Scale(vertical, [mark.y for mark in marks], bottom, top)
    radii = [np.broadcast_to(mark.radius, len(mark.x)).round(1) for mark in marks]
    named = [mark for mark in marks if mark.name]
    return render(
        "chart.html",
        **{"width": size[0], "height": size[1], "left": left, "right": right, "top": top, "bottom": bottom},
        **{"horizontal": horizontal.title, "vertical": vertical.title, "across": across.ticks, "upward": upward.ticks},
        marks=[
            (mark, list(zip(across.place(mark.x), upward.place(mark.y), radius, strict=True)))
            for mark, radius in zip(marks, radii, strict=True)
        ],
        legend=zip(named, np.cumsum([left, *(36 + 7 * len(mark.name) for mark in named)]), strict=False),
    )


class _Scale:
    """Spreads an axis between round values, over the pixels from `start` to `end`."""

    def __init__(self, axis: Axis, columns: Sequence[Any], start: int, end: int):
        values = np.concatenate([*columns, axis.reach])
        low, high = (extreme(values[np.isfinite(values)].tolist() or [0]) for extreme in (min, max))
        least = max((high - low) / 6, {"number": 1e-3, "whole": 1, "percent": 0.01}[axis.form])
        power = 10 ** np.floor(np.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
        last = np.ceil(high / step - 1e-9)
        ticks = step * np.arange(min(np.floor(low / step + 1e-9), last - 1), last + 1) + 0.0
        self._ends, self._pixels = ticks[[0, -1]], (start, end)
        texts = [f"{tick:.0%}" if axis.form == "percent" else f"{tick:,.6g}" for tick in ticks]
        self.ticks = list(zip(self.place(ticks), texts, strict=True))

    def place(self, values: Any) -> list[float]:
        return np.interp(values, self._ends, self._pixels).round(1).tolist()
