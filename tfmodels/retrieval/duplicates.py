"""The groups of indexed rows that are probably duplicates, and the score from which a row counts as one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse
from scipy.sparse import csgraph

from tfmodels.errors import TfmodelsError
from tfmodels.retrieval.index import Cuts, Index
from tfmodels.retrieval.neighbours import Pairs, nearest_earlier
from tfmodels.retrieval.options import Options
from tfmodels.retrieval.ranker import Ranker
from tfmodels.retrieval.requests import make_request
from tfmodels.retrieval.table import Columns

NEAR_COPY = 0.9
"""Texts that are so alike are duplicates in any corpus, however far apart their dates."""

_SAMPLED_ROWS = 1000
_LEAST_CUT = 0.4
_SPREADS = 4


class Duplicates(NamedTuple):
    """What `find_duplicates` found.

    Attributes:
        cut: The score from which a row is probably a duplicate of an earlier one.
        groups: The likely ones, best first. Each has "ids" and "rows", oldest first; the "scores" of those rows with
            their best earlier row, where the first has None; and the best of these as "score".
        others: The closest pairs among the remaining rows, in the same form.
    """

    cut: float
    groups: list[dict[str, Any]]
    others: Iterator[dict[str, Any]]


def choose_cuts(index: Index, ranker: Ranker) -> Cuts:
    """Returns the scores that lie well above what a row of this corpus usually has with its best earlier row.

    The spread is taken from the lower half of those scores, which the duplicates do not reach.
    """
    rows = _oldest_first(index, True)
    if not len((pairs := nearest_earlier(index, ranker, rows, _SAMPLED_ROWS)).later):
        return Cuts(np.float32(NEAR_COPY), np.float32(NEAR_COPY))
    quartiles, medians = np.quantile([pairs.best(each) for each in (pairs.faded, pairs.likeness)], [0.25, 0.5], axis=1)
    return Cuts(*np.clip(medians + _SPREADS * (medians - quartiles), _LEAST_CUT, NEAR_COPY).astype(np.float32))


def find_duplicates(
    index: Index, metadata: Mapping[str, Any], where: Sequence[str] = (), *, hybrid: bool = True
) -> Duplicates:
    """Links each row to the earlier row that is most like it, and joins the likely links into groups."""
    table, columns = index.table, Columns.from_description(metadata["index"])
    ranker = Ranker.from_metadata(metadata if hybrid else {**metadata, "keyword_weight": 0.0})
    line = tf.constant(make_request(where=where).removesuffix("\n").encode(errors="replace"))
    options = Options.read(line, "", table, columns, numbered=False)
    if error := options.error.numpy():
        raise TfmodelsError(error.decode())
    rows, cuts = _oldest_first(index, options.allowed.numpy()), choose_cuts(index, ranker)
    pairs = nearest_earlier(index, ranker, rows)
    scores, cut = (pairs.faded, cuts.dated_cut) if columns.date_column else (pairs.likeness, cuts.undated_cut)

    def describe(places: Any, found: Any) -> dict[str, Any]:
        rounded, members = [round(float(score), 6) for score in found], rows[list(places)]
        cells = [dict(zip(columns.columns, map(bytes.decode, row), strict=True)) for row in table.cells[members]]
        ids = [name.decode() for name in table.ids[members]]
        return {"ids": ids, "score": max(rounded), "scores": [None, *rounded], "rows": cells}

    likely = (scores >= cut) | (pairs.likeness >= NEAR_COPY)
    best = np.zeros(len(rows))
    np.maximum.at(best, pairs.later[likely], scores[likely])
    members = _components(pairs.later[likely], pairs.earlier[likely], len(rows))
    groups = sorted((describe(each, best[each[1:]]) for each in members), key=lambda group: -group["score"])
    others = _closest_pairs(pairs, scores, {place for each in members for place in each.tolist()})
    return Duplicates(float(cut), groups, (describe(*pair) for pair in others))


def _oldest_first(index: Index, allowed: Any) -> np.ndarray:
    """Returns the numbers of the allowed rows that have keywords, by date and then as they were indexed."""
    rows = np.flatnonzero(allowed & (index.keywords.scales > 0))
    return rows[np.argsort(index.table.dates[rows], kind="stable")]


def _components(first: np.ndarray, second: np.ndarray, count: int) -> list[np.ndarray]:
    """Returns the rising numbers of each set that some links join."""
    links = sparse.coo_matrix((np.ones(len(first), bool), (first, second)), (count, count))
    labels, linked = csgraph.connected_components(links, directed=False)[1], np.union1d(first, second)
    order = linked[np.argsort(labels[linked], kind="stable")]
    return np.split(order, np.unique(labels[order], return_index=True)[1])[1:]


def _closest_pairs(pairs: Pairs, scores: np.ndarray, taken: set[int]) -> Iterator[tuple[list[int], list[float]]]:
    for pair in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]:
        if taken.isdisjoint(both := [int(pairs.earlier[pair]), int(pairs.later[pair])]):
            taken.update(both)
            yield both, [scores[pair]]
