"""TF-IDF: the words, pairs of words and character n-grams of some documents, and how much each one counts."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.text.documents import Documents
from tfmodels.text.spelling import character_ngrams
from tfmodels.text.tokenizer import is_unspaced
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

_MOST_PAIRS = 200_000
_LONGEST_RUN = 4  # characters, of a script without spaces


def count_terms(documents: Documents, width: int) -> sparse.csr_matrix:
    """Returns `[documents, width]` counts of the tokens' ids."""
    cells = (np.ones(len(documents.ids), np.float32), documents.ids, documents.offsets)
    counts = sparse.csr_matrix(cells, (len(documents), width), copy=True)
    counts.sum_duplicates()
    return counts


def rarity(holders: np.ndarray, documents: int) -> np.ndarray:
    """Returns the inverse document frequency of terms that so many of the documents hold."""
    return 1 + np.log((1 + documents) / (1 + holders))


def unit_rows(frequencies: sparse.csr_matrix, scales: np.ndarray | None = None) -> sparse.csr_matrix:
    """Returns `[documents, terms]` frequencies times any scales of the terms, with each row of length 1 or 0."""
    features = frequencies if scales is None else frequencies @ sparse.diags(scales.astype(np.float32))
    lengths = np.sqrt(np.asarray(features.power(2).sum(axis=1)).ravel() + 1e-12)
    return sparse.csr_matrix(sparse.diags(1 / lengths) @ features)


class Terms:
    """The words and pairs of some documents. A term's number is its word's id, or `words` plus its place in `pairs`.

    A pair is a term and the word after it. In a script without spaces, where each character is a word, that term may
    be a pair itself, so that the pairs cover a few characters.

    Args:
        paired: A flag for each token that may be part of a pair; by default, each known word.
        families: A number for each document. If given, a pair counts only if two numbers, or NaN, go with it.

    Attributes:
        words: The size of the vocabulary.
        pairs: `[pairs, 2]` the numbers of the most frequent pairs' parts. A text's first word follows the number -1.
        depth: How many pairs can end at one token.
    """

    def __init__(
        self,
        documents: Documents,
        vocabulary: Vocabulary,
        paired: np.ndarray | None = None,
        families: np.ndarray | None = None,
    ):
        self.words, self._vocabulary = len(vocabulary), vocabulary
        self._keys, self.depth = np.array([np.iinfo(np.int64).max]), 0
        ids = documents.ids if paired is None else np.where(paired, documents.ids, UNKNOWN)
        documents, usable, ends = Documents(ids, documents.offsets), ids != UNKNOWN, ids
        owners = None if families is None else np.repeat(families, documents.lengths)
        unspaced = is_unspaced(vocabulary.words)[ids]
        while self.depth < _LONGEST_RUN - 1:
            keys = self._pair_keys(documents, ends, first=not self.depth)
            usable &= keys // self.words != UNKNOWN
            room = _MOST_PAIRS + 1 - len(self._keys)
            new = _commonest(keys[usable], None if owners is None else owners[usable], room)
            if self.depth and not len(new):
                break
            self._keys, self.depth = np.insert(self._keys, -1, new), self.depth + 1
            ends = self._find(keys)
            usable &= unspaced & np.roll(unspaced, 1)
        self.pairs = np.stack(np.divmod(self._keys[:-1], self.words), axis=1)

    def frequencies(self, documents: Documents) -> sparse.csr_matrix:
        """Returns `[documents, terms]`, 1 + log(count), for any documents of the same vocabulary."""
        ends = [documents.ids]
        for step in range(self.depth):
            ends.append(self._find(self._pair_keys(documents, ends[-1], first=not step)))
        found = (terms := np.stack(ends, axis=1)) != UNKNOWN
        found[:, 0] = True
        offsets = np.append(0, np.cumsum(found.sum(axis=1)))[documents.offsets]
        counts = count_terms(Documents(terms[found], offsets), self.words + len(self.pairs))
        counts.data = 1 + np.log(counts.data)
        return counts

    def _pair_keys(self, documents: Documents, ends: np.ndarray, *, first: bool) -> np.ndarray:
        """Returns a key for each token, together with the term of `ends` that ends before it."""
        previous = np.where(documents.positions > 0, np.roll(ends, 1), -1 if first else UNKNOWN)
        return previous.astype(np.int64) * self.words + documents.ids

    def _find(self, keys: np.ndarray) -> np.ndarray:
        """Returns the pairs' numbers, or `UNKNOWN` for a key of no pair."""
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self.words + places, UNKNOWN)

    def spellings(self, most: int, *, alike: bool = False) -> tuple[list[str], sparse.csr_matrix]:
        """Returns the character n-grams that the most words have, and their `[words, n-grams]` weights."""
        words = tf.constant(list(self._vocabulary.words) if most > 0 else [""])
        grams, owners, values = character_ngrams(words, alike=alike)
        distinct, index = (part.numpy() for part in tf.unique(grams))
        uses = np.bincount(index, self._vocabulary.counts[owners.numpy()] > 0, len(distinct))
        kept = np.argsort(-uses, kind="stable")[: min(most, np.count_nonzero(uses))]
        weights = sparse.csr_matrix((values, (owners, index)), (self.words, len(distinct)))
        return [gram.decode() for gram in distinct[kept]], weights[:, kept]


def _commonest(keys: np.ndarray, owners: np.ndarray | None, most: int) -> np.ndarray:
    """Returns the most frequent keys in rising order. With `owners`, each must go with two of them, or with NaN."""
    keys, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
    known = np.arange(len(keys))
    if owners is not None:
        one_owner = np.zeros(len(keys))
        one_owner[index] = owners
        known = np.flatnonzero(np.bincount(index, owners != one_owner[index], len(keys)))
    return keys[np.sort(known[np.argsort(-counts[known], kind="stable")[:most]])]
