"""A confusion matrix, cut down to a size that people can read."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tfmodels.metrics import Answers

READABLE_CLASSES = 20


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
