"""The pictures in the report and in TensorBoard."""

import io
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tfmodels.metrics import precision_by_coverage, reliability
from tfmodels.reports.confusion import Confusion

_BLUE, _ORANGE, _GREY = "#2563eb", "#d9620f", "#8a94a3"


def learning_curve(history: Sequence[Mapping[str, float]], measure: str, best_epoch: int) -> bytes:
    """Returns an SVG of "loss" or "accuracy" by epoch, with the epoch that was kept."""
    axes = _axes("Epoch", measure.capitalize())
    epochs = np.arange(1, len(history) + 1)
    for key, name, colour in ((measure, "training", _ORANGE), (f"validation_{measure}", "validation", _BLUE)):
        if key in history[0]:
            axes.plot(epochs, [scores[key] for scores in history], ".-", color=colour, label=name)
    axes.axvline(best_epoch, color=_GREY, linestyle=":", label="kept")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if measure == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False)
    return _save(axes, "svg")


def convergence_curve(log_likelihood: Sequence[Sequence[float]]) -> bytes:
    """Returns an SVG of the topic model's (sweep, log-likelihood) pairs."""
    axes = _axes("Sweep", "Log-likelihood of a biterm")
    axes.plot(*zip(*log_likelihood, strict=True), ".-", color=_BLUE)
    return _save(axes, "svg")


def reliability_curve(confidence: np.ndarray, correct: np.ndarray) -> bytes:
    """Returns an SVG of accuracy against confidence."""
    axes = _axes("Confidence", "Right", percent=True)
    expected, found, rows = reliability(confidence, correct)
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    axes.scatter(expected, found, 6 + 250 * np.sqrt(rows / rows.sum()), color=_BLUE, alpha=0.6, lw=0, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _save(axes, "svg")


def coverage_curve(confidence: np.ndarray, correct: np.ndarray, answered: np.ndarray) -> bytes:
    """Returns an SVG of precision against coverage, with the point where the model works."""
    axes = _axes("Coverage", "Precision", percent=True)
    _, coverage, precision = precision_by_coverage(confidence, correct)
    points = np.unique(np.linspace(0, len(coverage) - 1, 300).astype(int))
    axes.plot(coverage[points], precision[points], color=_BLUE)
    if answered.any():
        axes.plot(answered.mean(), correct[answered].mean(), "o", color=_ORANGE, label="as served", clip_on=False)
        axes.legend(frameon=False, loc="lower left")
    axes.set(xlim=(0, 1), ylim=(max(min(axes.get_ylim()[0], 0.95), 0), 1.003))
    return _save(axes, "svg")


def confusion_png(confusion: Confusion) -> bytes:
    """Returns a PNG of a confusion matrix, shaded by each row's shares."""
    side = 3.5 + 0.3 * len(confusion.columns)
    axes = Figure((side, side), layout="constrained").subplots()
    shares = confusion.shares
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(confusion.counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, confusion.counts[row, column], ha="center", va="center", color=colour, fontsize=8)
    names = [_drawable(name) for name in confusion.columns]
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(len(confusion.classes)), names[: len(confusion.classes)], parse_math=False)
    title = f"The {len(confusion.classes)} classes confused most" if confusion.hidden else ""
    axes.set(xlabel="Predicted", ylabel="True", title=title)
    return _save(axes, "png")


def _drawable(name: str) -> str:
    """Returns a short form of a name, with escapes for the characters that the font lacks."""
    glyphs = font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    spelled = "".join(char if ord(char) in glyphs else ascii(char)[1:-1] for char in name)
    return textwrap.fill(spelled, 30, max_lines=1, placeholder="…") if " " in spelled[:29] else spelled[:30]


def _axes(horizontal: str, vertical: str, *, percent: bool = False) -> Axes:
    axes = Figure((3.6, 2.8), layout="constrained").subplots()
    axes.set(xlabel=horizontal, ylabel=vertical)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    for axis in (axes.xaxis, axes.yaxis) if percent else ():
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return axes


def _save(axes: Axes, kind: str) -> bytes:
    buffer = io.BytesIO()
    axes.figure.canvas.print_figure(buffer, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()
