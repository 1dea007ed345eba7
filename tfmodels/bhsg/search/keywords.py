"""BM25 inside the graph."""

import sys
from collections.abc import Sequence

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfmodels.text.vocabulary import index_texts

_SATURATION = 1.5
_LENGTH_NORMALISATION = 0.75


class Keywords(tf.Module):
    """An inverted index of every token of `texts`, even those too rare or too new to have a vector."""

    def __init__(self, texts: Sequence[str], max_tokens: int):
        super().__init__()
        vocabulary, documents = index_texts(texts, max_tokens=max_tokens, max_vocabulary=sys.maxsize)
        ones = np.ones(len(documents.ids), np.float32)
        counts = scipy.sparse.csr_matrix(
            (ones, documents.ids, documents.offsets), (len(texts), len(vocabulary))
        ).tocsc()
        counts.sum_duplicates()
        holders = np.diff(counts.indptr)
        rarity = np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))
        lengths = documents.lengths[counts.indices] / max(documents.lengths.mean(), 1e-9)
        damping = _SATURATION * (1 - _LENGTH_NORMALISATION + _LENGTH_NORMALISATION * lengths)
        weights = np.repeat(rarity, holders) * counts.data * (_SATURATION + 1) / (counts.data + damping)

        self._size = len(texts)
        self._table = vocabulary.table()
        self._starts = tf.Variable(counts.indptr.astype(np.int64), trainable=False)
        self._rows = tf.Variable(counts.indices.astype(np.int32), trainable=False)
        self._weights = tf.Variable(weights.astype(np.float32), trainable=False)

    def score(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns every text's BM25 score for the tokens of one query."""
        words, _, repeats = tf.unique_with_counts(self._table.lookup(tokens))
        starts, ends = tf.gather(self._starts, words), tf.gather(self._starts, words + 1)
        postings = tf.ragged.range(starts, ends)
        repeats = tf.gather(tf.cast(repeats, tf.float32), postings.value_rowids())
        weights = tf.gather(self._weights, postings.values) * repeats
        return tf.math.unsorted_segment_sum(weights, tf.gather(self._rows, postings.values), self._size)
