"""A few documents as a dense matrix over just their own words, and how much each word counts."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfmodels.settings import BHSGSettings

# In a small corpus the usual threshold falls below one occurrence, and would thin out every word.
_LEAST_THRESHOLD = 10


def keep_probabilities(counts: np.ndarray, subsampling: float) -> np.ndarray:
    """Returns each word's chance of surviving subsampling, by word2vec's formula. A `subsampling` of 0 keeps all."""
    if not subsampling:
        return np.ones(len(counts), np.float32)
    ratio = max(subsampling * counts.sum(), _LEAST_THRESHOLD) / np.maximum(counts, 1)
    return np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)


@dataclass(frozen=True)
class Bags:
    """Bags of words, whose size depends on neither the vocabulary nor the corpus.

    Attributes:
        words: `[columns]` distinct word ids.
        token_columns: `[tokens]` each token's position in `words`.
        cells: `[cells, 2]` each document and column where a document holds a word.
        counts: `[cells]` how often it does.
        documents: The number of documents.
    """

    words: tf.Tensor
    token_columns: tf.Tensor
    cells: tf.Tensor
    counts: tf.Tensor
    documents: tf.Tensor

    @classmethod
    def of(cls, ids: tf.RaggedTensor, leading_words: tf.Tensor | None = None) -> "Bags":
        """Counts `[documents, None]` int32 ids. The distinct `leading_words`, if any, take the first columns."""
        leading_words = ids.values[:0] if leading_words is None else leading_words
        words, columns = tf.unique(tf.concat([leading_words, ids.values], 0))
        columns = columns[tf.size(leading_words) :]
        cells, _, counts = tf.unique_with_counts(tf.cast(ids.value_rowids(), tf.int32) * tf.size(words) + columns)
        cells = tf.stack([cells // tf.size(words), cells % tf.size(words)], 1)
        return cls(words, columns, cells, tf.cast(counts, tf.float32), ids.nrows(tf.int32))

    def matrix(self, values: tf.Tensor) -> tf.Tensor:
        """Returns `[documents, columns]`, with `values` in the cells and 0 elsewhere."""
        return tf.scatter_nd(self.cells, values, [self.documents, tf.size(self.words)])

    def weighted(self, word_weights: tf.Tensor, settings: BHSGSettings) -> tf.Tensor:
        """Returns the `[cells]` term frequencies, each times its entry in `[vocabulary]` weights."""
        frequencies = 1 + tf.math.log(self.counts) if settings.term_weighting == "tfidf" else self.counts
        return frequencies * tf.gather(word_weights, tf.gather(self.words, self.cells[:, 1]))
