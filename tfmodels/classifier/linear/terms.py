"""The linear part: an SVM on a text's words, pairs of words and character n-grams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.settings import ClassifierSettings
from tfmodels.svm import Svm, fit_svm
from tfmodels.text.documents import Documents
from tfmodels.text.layout import Layout, column
from tfmodels.text.spelling import character_ngrams
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.tables import QuantizedTable, frozen
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary, word_table

_MOST_PAIRS, _MOST_NGRAMS = 200_000, 40_000
_MOST_CELLS = 12_000_000  # of terms times classes, a byte each in the export; beyond that, a term keeps some classes
_NGRAM_TOKENS = 1_500_000  # with more text than this, n-grams cost much and add little to whole words
_PAIR_WEIGHT, _STOP_WORD_WEIGHT, _EVIDENCE_POWER = 0.7, 0.5, 0.4
_MEANING_WEIGHT, _MEANING_COST = 0.7, 0.5


class Terms:
    """The words and pairs of some documents, counted once for all the fits on them.

    A term's number is its word's id, or `len(vocabulary)` plus its place in `pairs`.

    Attributes:
        frequencies: `[documents, terms]`, 1 + log(count).
        pairs: Each pair's key, in order.
        ngrams: The character n-grams.
        spellings: `[words, n-grams]`.
    """

    def __init__(self, documents: Documents, vocabulary: Vocabulary, classes: int, settings: ClassifierSettings):
        self.words, self._settings = len(vocabulary), settings
        previous = np.where(documents.positions > 0, np.roll(documents.ids, 1), self.words).astype(np.int64)
        keys, index, counts = np.unique(previous * self.words + documents.ids, return_inverse=True, return_counts=True)
        known = (keys // self.words != UNKNOWN) & (keys % self.words != UNKNOWN) & settings.naive_bayes
        kept = np.sort(np.flatnonzero(known)[np.argsort(-counts[known], kind="stable")[:_MOST_PAIRS]])
        self.pairs = keys[kept]

        def count(columns: np.ndarray, width: int) -> sparse.csr_matrix:
            cells = (np.ones(len(columns), np.float32), columns, documents.offsets)
            return sparse.csr_matrix(cells, (len(documents), width), copy=True)

        self.frequencies = sparse.hstack([count(documents.ids, self.words), count(index, len(keys))[:, kept]], "csr")
        self.frequencies.sum_duplicates()
        self.frequencies.data = 1 + np.log(self.frequencies.data)
        content = [word[:1].isalnum() for word in vocabulary.words] & ~find_stop_words(
            vocabulary.words, vocabulary.counts
        )
        content[UNKNOWN] = True
        self._importance = np.concatenate([np.where(content, 1, _STOP_WORD_WEIGHT), np.full(len(kept), _PAIR_WEIGHT)])

        room = min(_MOST_NGRAMS, _MOST_CELLS // classes - self.frequencies.shape[1])
        wanted = len(documents.ids) <= _NGRAM_TOKENS if settings.spelling is None else settings.spelling
        spelt = vocabulary.words if wanted and room > 0 else [""]
        grams, owners, values = character_ngrams(tf.constant(list(spelt)))
        distinct, index = (part.numpy() for part in tf.unique(grams))
        counts = np.bincount(index, vocabulary.counts[owners.numpy()] > 0, len(distinct))
        kept = np.argsort(-counts, kind="stable")[: min(max(room, 0), np.count_nonzero(counts))]
        self.ngrams = [gram.decode() for gram in distinct[kept]]
        self.spellings = sparse.csr_matrix((values, (owners, index)), (self.words, len(distinct)))[:, kept]

    def fit(
        self, rows: np.ndarray, truth: sparse.csr_array, weights: np.ndarray, vectors: np.ndarray | None = None
    ) -> "TermModel":
        """Fits the SVM to the documents with these numbers, given their `[rows, classes]` flags and their weights.

        With `[words, width]` unit `vectors`, words of like meaning share what is learned of them.
        """
        present = self.frequencies[rows] > 0
        holders = present.getnnz(axis=0)
        scales = _rarity(holders, len(rows)) * self._importance * (0.1 + _evidence(present, truth)) ** _EVIDENCE_POWER
        scales[self.words :] *= holders[self.words :] > 0
        features = _unit_rows(self.frequencies[rows], scales)
        gram_holders = holders[: self.words] @ (self.spellings > 0)
        gram_scales = np.maximum(_rarity(gram_holders, len(rows)), 1) * (gram_holders > 0)
        spellings = self.spellings @ sparse.diags(
            gram_scales := gram_scales / np.mean([1, *gram_scales[gram_scales > 0]])
        )
        parts = [features * self._settings.naive_bayes, features[:, : self.words] @ spellings]
        width = sum(part.shape[1] for part in parts)
        keep = None if width * truth.shape[1] <= _MOST_CELLS else max(_MOST_CELLS // (4 * width), 8)
        if vectors is None or keep is not None:
            svm = fit_svm(sparse.hstack(parts, "csr"), truth, weights, balanced=True, keep=keep)
        else:
            meanings = _MEANING_WEIGHT * (features[:, : self.words] @ vectors)
            parts.append(sparse.csr_matrix(meanings - (centre := meanings.mean(axis=0))))
            both = fit_svm(sparse.hstack(parts, "csr"), truth, weights, cost=_MEANING_COST, balanced=True)
            svm = Svm(both.classes[:width], both.weights[:width], both.bias - centre @ both.weights[width:])
            svm.weights[: self.words] += _MEANING_WEIGHT * vectors @ both.weights[width:]  # so serving needs no vectors
        if self.ngrams:  # a known word's n-grams are added to its own weights, so that serving need not work them out
            by_gram = svm.weights[-len(self.ngrams) :]
            svm.weights[: self.words] += spellings @ by_gram
            by_gram *= gram_scales[:, None]
        return TermModel(self, scales.astype(np.float32), svm)


@dataclass(frozen=True)
class TermModel:
    """The SVM, with each term's scale. Its kernel has a row for each term, and then for each n-gram of a new word."""

    terms: Terms
    scales: np.ndarray
    svm: Svm

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]` for the documents with these numbers."""
        features = _unit_rows(self.terms.frequencies[rows], self.scales)
        features.resize(len(rows), len(self.svm.weights))
        return self.svm.margins(features)


class ServedTerms(tf.Module):
    """A `TermModel` in the graph, times its `weight` in the blend."""

    def __init__(self, model: TermModel, weight: float):
        super().__init__()
        terms, svm = model.terms, model.svm
        self._words, self._terms, self._bias = terms.words, len(model.scales), weight * svm.bias
        self._unknown_scale = model.scales[UNKNOWN]
        # The row after the last stands for every pair and n-gram that training never saw.
        self._size = len(svm.weights) + 1
        pairs = np.append(terms.pairs, -1), np.append(terms.words + np.arange(len(terms.pairs)), self._size - 1)
        self._pairs = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), self._size - 1)
        self._ngrams = word_table(terms.ngrams, missing=len(terms.ngrams)) if terms.ngrams else None
        self._scales = frozen(np.pad(model.scales, (0, len(terms.ngrams) + 1)))
        self._kernel = QuantizedTable(np.pad(weight * svm.weights, [(0, 1), (0, 0)]))
        some = svm.classes.shape[1] < len(svm.bias)
        self._classes = frozen(np.pad(svm.classes, [(0, 1), (0, 0)]).astype(np.int16)) if some else None

    def spell(self, words: tf.Tensor, rows: tf.Tensor, batch: tf.Tensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the `[batch, classes]` that the n-grams of some new words bring to their rows."""
        if self._ngrams is None:
            return tf.zeros([batch, len(self._bias)])
        grams, owners, values = character_ngrams(words)
        values *= self._unknown_scale if gates is None else self._unknown_scale * tf.gather(gates, owners)
        weights = self._kernel(self._ngrams.lookup(grams) + self._terms, column(values))
        return tf.math.unsorted_segment_sum(weights, tf.gather(rows, owners), batch)

    def __call__(self, ids: tf.Tensor, layout: Layout, spelt: tf.Tensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]` margins, given what `spell` did. `[tokens]` gates scale what each id brings."""
        previous = tf.where(layout.positions > 0, tf.roll(ids, 1, 0), np.int64(self._words))
        starts = tf.cast(layout.rows, tf.int64) * self._size
        found = tf.concat([starts + ids, starts + self._pairs.lookup(previous * self._words + ids)], 0)
        cells, index, counts = tf.unique_with_counts(found)
        rows, terms = cells // self._size, cells % self._size
        values = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tf.gather(self._scales, terms)
        squares = tf.math.unsorted_segment_sum(tf.square(values), rows, layout.batch)
        if gates is not None:
            values *= tf.math.unsorted_segment_mean(tf.tile(gates, [2]), index, tf.size(cells))
        weights, classes = self._kernel(terms, column(values)), len(self._bias)
        if self._classes is None:
            sums = tf.math.unsorted_segment_sum(weights, rows, layout.batch)
        else:
            places = column(rows * classes) + tf.cast(tf.gather(self._classes, terms), tf.int64)
            sums = tf.reshape(tf.math.unsorted_segment_sum(weights, places, layout.batch * classes), [-1, classes])
        return (sums + spelt) * column(tf.math.rsqrt(squares + 1e-12)) + self._bias


def _rarity(holders: np.ndarray, documents: int) -> np.ndarray:
    return 1 + np.log((1 + documents) / (1 + holders))


def _evidence(present: Any, truth: sparse.csr_array) -> np.ndarray:
    """Returns how far each term's log-likelihood in its best class is above its mean, as naive Bayes estimates them."""
    counts = sparse.csr_matrix(present.T.astype(np.float32) @ truth.astype(np.float32))
    totals = np.log(np.asarray(counts.sum(axis=0)).ravel() + counts.shape[0])
    counts.data = np.log1p(counts.data)
    means = np.asarray(counts.mean(axis=1)).ravel() - totals.mean()
    counts.data = np.maximum(counts.data - totals[counts.indices] + totals.min(), 0)  # above a class without the term
    return np.maximum(counts.max(axis=1).toarray().ravel() - totals.min() - means, 0)


def _unit_rows(frequencies: sparse.csr_matrix, scales: np.ndarray) -> sparse.csr_matrix:
    features = frequencies @ sparse.diags(scales.astype(np.float32))
    return sparse.csr_matrix(
        sparse.diags((np.asarray(features.power(2).sum(axis=1)).ravel() + 1e-12) ** -0.5) @ features
    )
