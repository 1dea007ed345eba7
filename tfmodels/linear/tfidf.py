"""TF-IDF: the words, pairs of words and character n-grams of some documents, and how much each one counts."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.text.documents import Documents
from tfmodels.text.spelling import character_ngrams
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

_MOST_PAIRS = 200_000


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

    Args:
        paired: A flag for each token that may be part of a pair; by default, each known word.
        families: A number for each document. If given, a pair counts only if two numbers, or NaN, go with it.

    Attributes:
        words: The size of the vocabulary.
        pairs: `[pairs, 2]` the ids of the most frequent pairs' words. A text's first word follows the id `words`.
    """

    def __init__(
        self,
        documents: Documents,
        vocabulary: Vocabulary,
        paired: np.ndarray | None = None,
        families: np.ndarray | None = None,
    ):
        self.words, self._vocabulary = len(vocabulary), vocabulary
        ids = documents.ids if paired is None else np.where(paired, documents.ids, UNKNOWN)
        keys = self._pair_keys(Documents(ids, documents.offsets))
        keys, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        pairs = np.stack(np.divmod(keys, self.words), axis=1)
        usable = (pairs != UNKNOWN).all(axis=1)
        if families is not None:
            owners, one_owner = np.repeat(families, documents.lengths), np.zeros(len(keys))
            one_owner[index] = owners
            usable &= np.bincount(index, owners != one_owner[index], len(keys)) > 0
        known = np.flatnonzero(usable)
        kept = np.sort(known[np.argsort(-counts[known], kind="stable")[:_MOST_PAIRS]])
        self.pairs, self._keys = pairs[kept], np.append(keys[kept], np.iinfo(np.int64).max)

    def frequencies(self, documents: Documents) -> sparse.csr_matrix:
        """Returns `[documents, terms]`, 1 + log(count), for any documents of the same vocabulary."""
        places = np.searchsorted(self._keys, keys := self._pair_keys(documents))
        terms = np.stack([documents.ids, self.words + places], axis=1).ravel()
        found = np.stack([np.ones(len(keys), bool), self._keys[places] == keys], axis=1).ravel()
        ends = np.append(0, np.cumsum(found))[2 * documents.offsets]
        counts = count_terms(Documents(terms[found], ends), self.words + len(self.pairs))
        counts.data = 1 + np.log(counts.data)
        return counts

    def _pair_keys(self, documents: Documents) -> np.ndarray:
        previous = np.where(documents.positions > 0, np.roll(documents.ids, 1), self.words)
        return previous.astype(np.int64) * self.words + documents.ids

    def spellings(self, most: int, *, alike: bool = False) -> tuple[list[str], sparse.csr_matrix]:
        """Returns the character n-grams that the most words have, and their `[words, n-grams]` weights."""
        words = tf.constant(list(self._vocabulary.words) if most > 0 else [""])
        grams, owners, values = character_ngrams(words, alike=alike)
        distinct, index = (part.numpy() for part in tf.unique(grams))
        uses = np.bincount(index, self._vocabulary.counts[owners.numpy()] > 0, len(distinct))
        kept = np.argsort(-uses, kind="stable")[: min(most, np.count_nonzero(uses))]
        weights = sparse.csr_matrix((values, (owners, index)), (self.words, len(distinct)))
        return [gram.decode() for gram in distinct[kept]], weights[:, kept]
