"""The table of word vectors as an export stores it: eight bits a number for frequent words, and four for the others."""

import numpy as np
import tensorflow as tf

from tfmodels.text.tables import QuantizedTable

_FREQUENT_WORDS = 16_384
_STEP = 0.335  # in standard deviations: the best spacing of 16 even levels for a normal distribution


class WordVectors(tf.Module):
    """A `[vocabulary, dimensions]` table, given with its most frequent words first."""

    def __init__(self, vectors: np.ndarray):
        super().__init__()
        self._frequent, self._dimensions = QuantizedTable(vectors[:_FREQUENT_WORDS]), vectors.shape[1]
        self._has_rare = len(vectors) > _FREQUENT_WORDS
        if self._has_rare:
            rare = vectors[_FREQUENT_WORDS:]
            steps = np.maximum(_STEP * np.sqrt(np.square(rare).mean(1, keepdims=True)), 1e-30)
            levels = np.pad(np.rint(rare / steps + 7.5).clip(0, 15).astype(np.uint8), [[0, 0], [0, rare.shape[1] % 2]])
            low, high = np.hsplit(levels, 2)
            self._rare = tf.Variable(low + 16 * high, trainable=False)
            self._steps = tf.Variable(steps.astype(np.float32), trainable=False)

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the `[ids, dimensions]` float32 rows."""
        vectors = self._frequent(tf.minimum(ids, _FREQUENT_WORDS - 1))
        if not self._has_rare:
            return vectors
        places = tf.where(ids >= _FREQUENT_WORDS)
        rare = tf.gather(ids, places[:, 0]) - _FREQUENT_WORDS
        packed = tf.cast(tf.gather(self._rare, rare), tf.float32)
        high = tf.floor(packed * (1 / 16))
        levels = tf.concat([packed - 16 * high, high], 1)[:, : self._dimensions]
        return tf.tensor_scatter_nd_update(vectors, places, (levels - 7.5) * tf.gather(self._steps, rare))
