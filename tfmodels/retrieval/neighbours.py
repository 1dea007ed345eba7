"""Each row's most similar earlier rows, in time and memory that grow linearly with the index.

A row is compared only with a few candidates: earlier rows that share its keywords, and ones whose vectors begin with
the same signs. In a small index, those are chosen among all rows.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tfmodels.retrieval.index import Index
from tfmodels.retrieval.ranker import Ranker
from tfmodels.system.progress import progress_bar

_CANDIDATES = 8
_LEAST_SHARE = 0.5  # of the best candidate's keyword score
_LEAST_HOLDERS, _POSTINGS_READ = 32, 2**26
_LEAST_BLOCK, _PRODUCTS = 512, 2**24
_CELLS_AT_ONCE = 2**22


class Pairs(NamedTuple):
    """`[pairs]` places of a later and an earlier row; their `likeness`, and that `faded` by the time between them."""

    later: np.ndarray
    earlier: np.ndarray
    likeness: np.ndarray
    faded: np.ndarray

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Returns the highest of some `[pairs]` scores for each later row."""
        return scores[_best_of_each(self.later, scores)]


def nearest_earlier(index: Index, ranker: Ranker, rows: np.ndarray, sample: int | None = None) -> Pairs:
    """Pairs each of `rows`, or an even `sample` of them, with its best earlier ones: by likeness, and when faded.

    Args:
        index: The index.
        ranker: The score.
        rows: Row numbers, oldest first. The pairs are of places in this.
        sample: About how many to find pairs for.
    """
    asked = np.arange(1, len(rows), max(len(rows) // sample, 1) if sample else 1)
    words, dates = index.keywords.unit_rows()[rows], index.table.dates[rows]
    by_vectors, found = _by_vectors(index, ranker, rows, asked), [Pairs(asked[:0], asked[:0], *np.zeros((2, 0)))]
    with contextlib.nullcontext() if sample else progress_bar("Comparing", len(asked), unit="row") as bar:
        for block, later, earlier in _by_keywords(words, asked):
            owners, partners = np.tile(block, len(by_vectors)), by_vectors[:, block].ravel()
            later, earlier = np.append(later, owners[partners >= 0]), np.append(earlier, partners[partners >= 0])
            ours = ranker.weigh(index.vectors.read(rows[block]))[np.searchsorted(block, later)]
            cosines = np.einsum("ij,ij->i", ours, index.vectors.read(rows[earlier]))
            matches = words[later].multiply(words[earlier]) @ np.ones(words.shape[1], np.float32)
            likeness = np.minimum(ranker.blend(index.table.embedded[rows[later]], cosines, matches), 1)
            faded = likeness * ranker.nearness(dates[later] - dates[earlier]).numpy()
            kept = np.union1d(_best_of_each(later, likeness), _best_of_each(later, faded))
            found.append(Pairs(later[kept], earlier[kept], likeness[kept], faded[kept]))
            if bar is not None:
                bar.update(len(block))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _by_keywords(words: sparse.csr_matrix, asked: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields blocks of `asked`, with pairs of those and their candidates.

    Each word's holders are cut into runs, and a row meets only those in its own run and the one before. So rare words
    count in full, and common ones among rows that are near in time.
    """
    holders, ours = words.tocsc(), words[asked]
    size = min(max(_POSTINGS_READ // max(ours.nnz, 1), _LEAST_HOLDERS), words.shape[0] + 1)
    bounds = np.union1d(holders.indptr, np.arange(0, holders.nnz, size))
    runs = sparse.csr_matrix((holders.data, holders.indices, bounds), (len(bounds) - 1, words.shape[0]))
    own_runs = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
    own_runs = sparse.csc_matrix((own_runs, holders.indices, holders.indptr), holders.shape)[asked].tocsr().data
    follows = bounds[own_runs] > holders.indptr[ours.indices]
    cells = np.column_stack([ours.data, ours.data * follows]), np.column_stack([own_runs, own_runs - follows])
    queries = sparse.csr_matrix((*map(np.ravel, cells), 2 * ours.indptr), (len(asked), runs.shape[0]))
    queries.eliminate_zeros()
    work = np.cumsum((queries > 0) @ np.diff(bounds) + 1000) // _CELLS_AT_ONCE
    for places in np.split(np.arange(len(asked)), np.flatnonzero(np.diff(work)) + 1) if len(asked) else ():
        shared = queries[places] @ runs
        later = np.repeat(asked[places], lengths := np.diff(shared.indptr))
        shared.data *= shared.indices < later
        least = _LEAST_SHARE * np.maximum.reduceat(shared.data, shared.indptr[:-1])
        close = np.flatnonzero(shared.data > np.repeat(least, lengths))
        close = close[_best_of_each(later[close], shared.data[close], _CANDIDATES)]
        yield asked[places], later[close], shared.indices[close]


def _by_vectors(index: Index, ranker: Ranker, rows: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Returns `[orders, rows]` candidates, or -1: the closest earlier row in a block, when sorted by some signs."""
    signs, size = index.vectors.sign_words()[:, rows], max(_PRODUCTS // max(len(asked), 1), _LEAST_BLOCK)
    keys = signs[:1] if len(rows) <= size else signs[[0, 2 * len(signs) // 3]]
    partners, is_asked = np.full(keys.shape, -1), np.isin(np.arange(len(rows)), asked)
    size = size if len(rows) <= size else _LEAST_BLOCK
    for found, order in zip(partners, np.argsort(keys, kind="stable"), strict=True):
        for block in np.split(order, range(size, len(order), size)):
            if len(later := block[is_asked[block]]):
                vectors = index.vectors.read(rows[block])
                cosines = (ranker.weigh(vectors[is_asked[block]]) @ vectors.T) * (block < later[:, None])
                found[later] = np.where(cosines.max(1) > 0, block[cosines.argmax(1)], -1)
    return partners


def _best_of_each(owners: np.ndarray, scores: np.ndarray, count: int = 1) -> np.ndarray:
    """Returns the positions of each owner's `count` highest scores, which must lie between -1 and 1."""
    order = np.argsort(4.0 * owners - scores, kind="stable")
    ranked = owners[order]
    return order[np.arange(len(order)) - np.searchsorted(ranked, ranked) < count]
