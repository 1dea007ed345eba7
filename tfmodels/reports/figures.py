"""A run's charts and confusion matrix. Charts come from a template, as a plotting library is slow to import."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from tfmodels.reports.page import render
from tfmodels.scoring.metrics import Answers, precision_by_coverage, reliability

BLUE, ORANGE, GREY = "#2563eb", "#d9620f", "#8a94a3"
READABLE_CLASSES = 20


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


@dataclass(frozen=True)
class Confusion:
    """Counts of true classes (rows) against chosen ones (columns).

    Attributes:
        classes: The classes shown.
        counts: `[classes, columns]`. When classes are hidden, a last column counts the answers that fell among them.
        hidden: How many classes are not shown.
    """

    classes: Sequence[str]
    counts: np.ndarray
    hidden: int

    @property
    def columns(self) -> list[str]:
        """The headings of the columns."""
        return [*self.classes, *(["(any other)"] if self.hidden else [])]

    @property
    def shares(self) -> np.ndarray:
        """The counts as shares of their rows."""
        return self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)

    def lines(self) -> Iterator[str]:
        """Yields the matrix as lines of text. A column is headed by the number of its class."""
        numbers = [str(number) for number in range(1, len(self.classes) + 1)]
        headings = [*numbers, *(["other"] if self.hidden else [])]
        cells = [[str(count or ".") for count in row] for row in self.counts]
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        names = ["Columns: predicted. Rows: true.", *map("{:>2} {}".format, numbers, self.classes)]
        for name, row in zip(names, [headings, *cells], strict=True):
            yield " ".join(map(str.rjust, row, widths)) + f" | {name}"


def summarize_confusion(answers: Answers, classes: Sequence[str], limit: int = READABLE_CLASSES) -> Confusion:
    """Returns the whole matrix, or for many classes that of the pairs mixed up most, with each pair side by side."""
    counts = answers.confusion()
    if len(classes) <= limit:
        return Confusion(classes, counts.toarray(), 0)
    mixed = sparse.triu(counts + counts.T, 1, format="coo")
    order = np.lexsort((mixed.col, mixed.row, -mixed.data))
    unmixed = ((column, column) for column in range(len(classes)))
    shown: list[int] = []
    for one, other in itertools.chain(zip(mixed.row[order], mixed.col[order], strict=True), unmixed):
        for new, partner in ((one, other), (other, one)):
            if new not in shown and len(shown) < limit:
                shown.insert(shown.index(partner) + 1 if partner in shown else len(shown), new)
        if len(shown) == limit:
            break
    part = counts[shown][:, shown].toarray()
    rest = counts[shown].sum(axis=1) - part.sum(axis=1)
    return Confusion([classes[column] for column in shown], np.column_stack([part, rest]), len(classes) - limit)
