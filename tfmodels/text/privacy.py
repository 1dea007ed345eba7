"""Which of a corpus's words may leave it in an export or a log.

A word may if two texts have it that are no copies of each other, and between different neighbours, since a sentence
may have been pasted into both. Where it stands in an address or a long number, such as a card's, it does not count.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from tfmodels.text.documents import Documents
from tfmodels.text.vocabulary import UNKNOWN

_LONG_NUMBER_DIGITS = 6
_STOCK_PHRASE = 10  # In this many families, a word with the same neighbours is part of a form or an alert.
# URLs and mail addresses, with a letter for each token: s a scheme, W "www", w another word, j a joining mark.
_LETTERS = {"http": "s", "https": "s", "ftp": "s", "www": "W", **{mark: mark for mark in ":/.@"}}
_LETTERS |= dict.fromkeys("-_?=&#%~+", "j")
_ADDRESS = re.compile(rb"(?:s://|W\.|w(?:[.j]w){0,8}@(?=w(?:jw)*\.w))[wW](?:[.:/j]+[wWs])*")


@dataclass(frozen=True)
class Spread:
    """How widely the words of some documents are used.

    Attributes:
        uses: `[words]`, how many independent uses each word has in other places, up to ten.
        owners: `[words]`, the number of one family of near-duplicates that has such a use, or -1.
    """

    uses: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[Documents], words: Sequence[str], families: np.ndarray) -> Self:
        """Counts consecutive blocks of documents, given each document's `Rows.families`."""
        numbers, size, done = np.unique(families, return_inverse=True)[1], len(words), 0
        settled, owners, holders, contexts = np.arange(size) == UNKNOWN, np.full(size, -1), *np.zeros((2, 0), np.int64)
        for documents in blocks:
            first = documents.positions == 0
            before = np.where(first, UNKNOWN, np.roll(documents.ids, 1)).astype(np.int64)
            after = np.where(np.roll(first, -1), UNKNOWN, np.roll(documents.ids, -1))
            counted = ~settled[documents.ids] & ~sensitive(documents, words)
            ids, own = (
                documents.ids[counted],
                np.repeat(numbers[done : done + len(documents)], documents.lengths)[counted],
            )
            owners[ids], done = own, done + len(documents)
            holders = np.union1d(holders, own * size + ids)
            contexts = np.union1d(contexts, (before * size + after)[counted] * size + ids)
            # A word of so many families is shared for good, which keeps what must be remembered small.
            settled |= np.bincount(holders % size, minlength=size) >= _STOCK_PHRASE
            holders, contexts = (keys[~settled[keys % size]] for keys in (holders, contexts))
        uses = np.minimum(*(np.bincount(keys % size, minlength=size) for keys in (holders, contexts)))
        return cls(np.where(settled & (owners >= 0), _STOCK_PHRASE, uses), owners)

    @property
    def shared(self) -> np.ndarray:
        """A flag for each word that may leave."""
        return self.uses > 1

    def shared_parts(self, parts: sparse.csr_matrix, public: np.ndarray) -> np.ndarray:
        """Returns a flag for each column of `[words, parts]` that a `public` word has, or two families do."""
        cells = parts.tocoo()
        owned = self.owners[cells.row] >= 0
        pairs = np.unique(self.owners[cells.row][owned] * parts.shape[1] + cells.col[owned])
        families = np.bincount(pairs % max(parts.shape[1], 1), minlength=parts.shape[1])
        return (families > 1) | (parts[public].getnnz(axis=0) > 0)


def sensitive(documents: Documents, words: Sequence[str]) -> np.ndarray:
    """Returns a flag for each token that stands in an address or a long number."""
    return in_addresses(documents, words) | _in_long_numbers(documents, words)


def in_addresses(documents: Documents, words: Sequence[str]) -> np.ndarray:
    """Returns a flag for each token in a URL or a mail address."""
    letters = "".join(_LETTERS.get(word, "w" if word[:1].isalnum() or not word else " ") for word in words)
    tokens = np.frombuffer(letters.encode(), np.uint8)[documents.ids]
    flags, text = np.zeros(len(tokens), bool), tokens.tobytes()
    signs = np.flatnonzero(np.isin(tokens, list(b"sW@")))
    for row in np.unique(np.searchsorted(documents.offsets, signs, "right") - 1):
        for match in _ADDRESS.finditer(text, documents.offsets[row], documents.offsets[row + 1]):
            flags[match.start() : match.end()] = True
    return flags


def _in_long_numbers(documents: Documents, words: Sequence[str]) -> np.ndarray:
    """Returns a flag for each token in a run of many digits, which spaces or single marks may break into groups."""
    digits = np.array([sum(map(str.isdigit, word)) for word in words], np.int32)[documents.ids]
    marks = np.array([bool(word) and not word[0].isalnum() for word in words])[documents.ids]
    in_run = (digits > 0) | (marks & (np.roll(digits, 1) > 0))
    runs = np.cumsum(~in_run | (documents.positions == 0))
    return in_run & (np.bincount(runs, digits) >= _LONG_NUMBER_DIGITS)[runs]
