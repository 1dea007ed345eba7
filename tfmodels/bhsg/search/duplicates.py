"""The pairs of indexed rows that are most alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmodels.bhsg.search.contents import Contents
from tfmodels.bhsg.search.index import Mix
from tfmodels.bhsg.search.requests import one_line, parse_condition
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError
from tfmodels.progress import progress_bar

_CELLS_AT_ONCE = 2**24


class Pair(NamedTuple):
    """A hybrid score, two ids in the order of the index, and their cells by column."""

    score: float
    ids: list[str]
    rows: list[dict[str, str]]


def find_duplicates(contents: Contents, metadata: Mapping[str, Any], top: int, where: Sequence[str] = ()) -> list[Pair]:
    """Pairs each row with the earlier row that is most like it, and returns the best pairs, best first.

    So n copies of a text are n - 1 pairs, and only a block of the scores is ever in memory.
    """
    table, columns = contents.table, metadata["index"]["columns"]
    mix = Mix(metadata["keyword_weight"], metadata["index"]["encoder_share"])
    rows = np.flatnonzero(_allowed(table.cells, columns, where) & (contents.keywords.scales > 0))
    vectors, words = table.vectors[rows], contents.keywords.unit_rows()[rows]
    scales = (1 - mix.keyword_weight) * mix.scales(metadata["settings"]["dimensions"], vectors.shape[1])
    partners, scores = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.float32)
    size, holders = max(_CELLS_AT_ONCE // max(len(rows), 1), 1), words.T.tocsr()
    with progress_bar("Comparing", len(rows), unit="row") as bar:
        for first in range(0, len(rows), size):
            block = slice(first, end := min(first + size, len(rows)))
            alike = (vectors[block] * scales) @ vectors[:end].T
            alike += (mix.keyword_weight * words[block] @ holders).toarray()[:, :end]
            alike[:, block][np.triu_indices(end - first)] = 0
            partners[block], scores[block] = alike.argmax(1), alike.max(1)
            bar.update(end - first)

    def pair(place: int) -> Pair:
        both = rows[[partners[place], place]]
        cells = [dict(zip(columns, map(bytes.decode, row), strict=True)) for row in table.cells[both]]
        return Pair(min(float(scores[place]), 1.0), [name.decode() for name in table.ids[both]], cells)

    return [pair(place) for place in np.argsort(-scores, kind="stable")[:top] if scores[place] > 0]


def _allowed(cells: np.ndarray, columns: Sequence[str], where: Sequence[str]) -> np.ndarray:
    wanted: dict[str, set[str]] = {}
    for column, value in map(parse_condition, where):
        if column not in columns:
            raise TfmodelsError(f"The index has no column {column!r}; it has {listed(columns) or 'none'}.")
        wanted.setdefault(column, set()).add(one_line(value))
    allowed = np.ones(len(cells), bool)
    for column, values in wanted.items():
        allowed &= [one_line(cell.decode()) in values for cell in cells[:, columns.index(column)]]
    return allowed
