"""Floods: many rows from one template, such as an alert, which would otherwise crowd out everything else."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tfmodels.text.documents import Documents

_FEWEST_ROWS = 20
_PROBES, _PROBES_AT_ONCE = 400, 50
_LEAST_OVERLAP = 0.6  # Dice's coefficient between two texts of one template
_FIXED = 0.85  # A fixed word is in this share of a flood's rows, and a row has this share of the fixed words.
_FEWEST_FIXED, _FEWEST_TELLING = 5, 3


def find_floods(documents: Documents, words: Sequence[str], stop_words: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Returns the number of each text's flood, the largest first, or -1.

    A flood has at least as many rows as the square root of all, and at least half of each one's words are fixed.

    Args:
        documents: Distinct texts, in random order.
        words: Their vocabulary, of which numbers, codes and marks do not count.
        stop_words: A flag for each word.
        copies: How many rows each text stands for.
    """
    documents = documents.keep_words(
        np.array([word[:1].isalpha() and not any(map(str.isdigit, word)) for word in words])
    )
    cells = np.ones(len(documents.ids), np.float32), documents.ids, documents.offsets
    holds = sparse.csr_matrix(cells, (len(documents), len(words)))
    holds.sum_duplicates()
    holds.data[:] = 1
    fewest, sizes = max(_FEWEST_ROWS, np.sqrt(copies.sum())), holds.getnnz(axis=1)

    def alike(probes: np.ndarray) -> np.ndarray:
        return 2 * (holds @ holds[probes].T.toarray()) > _LEAST_OVERLAP * (sizes[:, None] + sizes[probes])

    probes = np.argsort(-copies, kind="stable")[:_PROBES]
    blocks = np.split(probes, range(_PROBES_AT_ONCE, len(probes), _PROBES_AT_ONCE))
    reach = np.concatenate([copies.astype(np.float32) @ alike(block) for block in blocks])
    floods = np.full(len(copies), -1)
    for probe in probes[np.argsort(-reach, kind="stable")[: np.count_nonzero(reach >= fewest)]]:
        if floods[probe] >= 0:
            continue
        weights = copies * (alike(probe[None])[:, 0] & (floods < 0))
        fixed = weights @ holds >= _FIXED * weights.sum()
        if fixed.sum() < _FEWEST_FIXED or (fixed & ~stop_words).sum() < _FEWEST_TELLING:
            continue
        shared = holds @ fixed.astype(np.float32)
        members = (shared >= _FIXED * fixed.sum()) & (2 * shared >= sizes) & (floods < 0)
        if copies[members].sum() >= fewest:
            floods[members] = floods.max() + 1
    return floods
