"""From a file's rows, some labelled and some not, to those that a person should look at."""

import logging
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfmodels.data.corpus import Rows
from tfmodels.data.splits import bucket, normalize
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn
from tfmodels.metrics import label_matrix
from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.upkeep.review.features import joined, meaning_vectors, spelling_vectors
from tfmodels.upkeep.review.next_labels import rank_next
from tfmodels.upkeep.review.wrong_labels import Ranking, rank_wrong

_log = logging.getLogger(__name__)

DEFAULT_TOP = 100
ENCODED_ROWS = 2000
"""Up to this many labelled rows, words alone are little to go on, and an encoder helps to find wrong labels."""

_FEWEST_LABELLED = 10
_MOST_LABELLED, _MOST_CANDIDATES = 10_000, 20_000


@dataclass(frozen=True)
class Review:
    """Rows to look at, the most useful first.

    Attributes:
        rows: Their positions, from 0.
        suggested: The label names that a linear model gives each; none until two classes have labels.
        confidence: The probability of the first of those, or NaN.
    """

    rows: np.ndarray
    suggested: list[tuple[str, ...]]
    confidence: np.ndarray


def review(
    rows: Rows, find: str, top: int | None, *, multi_label: bool, encoder: str | None = DEFAULT_VECTORS
) -> Review:
    """Returns the `top` rows whose labels are most likely "wrong", or that are most worth labelling "next"."""
    if find not in ("wrong", "next"):
        raise TfmodelsError(f"find must be wrong or next; received {find!r}.")
    if top is not None and not (isinstance(top, numbers.Integral) and top >= 1):
        raise TfmodelsError(f"top must be a whole number of at least 1; received {top!r}.")
    labels = rows.labels or [()] * len(rows)
    labelled = [row for row, text in enumerate(rows.texts) if text and labels[row]]
    blank = [row for row, text in enumerate(rows.texts) if text and not labels[row]]
    counts = [counted(len(labelled), "labelled row"), f"{len(blank):,} unlabelled"]
    empty = len(rows) - len(labelled) - len(blank)
    _log.info("%s.", ", ".join([*counts, *([f"{empty:,} without text and left out"] if empty else [])]))
    if find == "wrong":
        return _wrong(rows, labelled, top, multi_label, encoder)
    return _next(rows, labelled, blank, top or DEFAULT_TOP, multi_label, encoder)


def _wrong(rows: Rows, labelled: list[int], top: int | None, multi_label: bool, encoder: str | None) -> Review:
    known = rows.take(labelled)
    labels, classes = known.labels or (), _classes(known)
    if len(known) < _FEWEST_LABELLED or len(classes) < 2:
        raise TfmodelsError(
            f"Finding wrong labels takes at least {_FEWEST_LABELLED} labelled rows of two classes; received "
            f"{len(known):,} of {len(classes)}. To choose rows to label, find next."
        )
    meaning = meaning_vectors(known.texts, encoder if len(known) <= ENCODED_ROWS else None)
    features, truth = joined(spelling_vectors(known.texts), meaning, 0.7), label_matrix(labels, classes)
    ranking = rank_wrong(features, truth, _keys(known), multi_label=multi_label)
    found = _named(ranking, labelled, classes)
    doubtful = sum(set(names) != set(labels[row]) for row, names in zip(ranking.rows, found.suggested, strict=True))
    _log.info("A model fitted without them disagrees with the labels of %s.", counted(doubtful, "row"))
    shown = slice(top or min(doubtful, DEFAULT_TOP))
    return Review(found.rows[shown], found.suggested[shown], found.confidence[shown])


def _next(
    rows: Rows, labelled: list[int], blank: list[int], top: int, multi_label: bool, encoder: str | None
) -> Review:
    # A text is offered once, and not at all if a copy of it has a label.
    taken, first = {normalize(rows.texts[row]) for row in labelled}, {}
    for row in reversed(blank):
        first[normalize(rows.texts[row])] = row
    candidates = [first[text] for text in sorted(first.keys() - taken, key=bucket)]
    if not candidates:
        warn("Every text has a label already. If that column holds something else, add an empty one named label.")
        return Review(np.zeros(0, int), [], np.zeros(0))
    if len(candidates) > (most := max(_MOST_CANDIDATES, top)):
        _log.info("Choosing among a random %s of the %s unlabelled texts.", f"{most:,}", f"{len(candidates):,}")
    labelled = sorted(labelled, key=lambda row: bucket(rows.texts[row]))[:_MOST_LABELLED]
    places, known = labelled + candidates[:most], rows.take(labelled)
    texts, classes = rows.take(places).texts, _classes(known)
    spelling, meaning = spelling_vectors(texts), meaning_vectors(texts, encoder)
    truth = label_matrix(known.labels or (), classes)
    return _named(rank_next(spelling, meaning, truth, _keys(known), top, multi_label=multi_label), places, classes)


def _classes(rows: Rows) -> list[str]:
    return sorted({name for names in rows.labels or () for name in names})


def _keys(rows: Rows) -> list[str]:
    return [group or normalize(text) for text, group in zip(rows.texts, rows.groups or [""] * len(rows), strict=True)]


def _named(ranking: Ranking, places: Sequence[int], classes: Sequence[str]) -> Review:
    suggested = [tuple(classes[column] for column in columns) for columns in ranking.suggested]
    return Review(np.array(places)[ranking.rows], suggested, ranking.confidence)
