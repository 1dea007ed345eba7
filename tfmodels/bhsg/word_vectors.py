"""The table of word vectors as an export stores it: eight bits a number for frequent words, and four for the others."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

_FREQUENT_WORDS = 16_384
_RARE_UNIT = 0.1675  # in standard deviations: half the best spacing of 16 even levels for a normal distribution


class Words(NamedTuple):
    """Some words' vectors, as `[words, dimensions]` whole numbers times `[words]` scales, and their squared lengths.

    The scales are cheaper to apply to the other side of a product.
    """

    levels: tf.Tensor
    scales: tf.Tensor
    squared_lengths: tf.Tensor

    def products(self, vectors: tf.Tensor) -> tf.Tensor:
        """Returns the `[vectors, words]` dot products."""
        return tf.matmul(vectors, self.levels, transpose_b=True) * self.scales

    def sums(self, weights: tf.Tensor) -> tf.Tensor:
        """Returns a weighted sum of the words for each row of `[rows, words]` weights."""
        return tf.matmul(weights * self.scales, self.levels)


class WordVectors(tf.Module):
    """A `[vocabulary, dimensions]` table, given with its most frequent words first."""

    def __init__(self, vectors: np.ndarray):
        super().__init__()
        frequent, rare = vectors[:_FREQUENT_WORDS], vectors[_FREQUENT_WORDS:]
        scales = np.concatenate([np.abs(frequent).max(1) / 127, _RARE_UNIT * np.sqrt(np.square(rare).mean(1))])
        levels = vectors / np.maximum(scales, 1e-30)[:, None]
        # A rare word's levels are the odd numbers from -15 to 15, two to a byte.
        halves = np.rint((levels[_FREQUENT_WORDS:] + 15) / 2).clip(0, 15).astype(np.uint8)
        low, high = np.hsplit(np.pad(halves, [[0, 0], [0, vectors.shape[1] % 2]]), 2)
        self._frequent = tf.Variable(np.rint(levels[:_FREQUENT_WORDS]).astype(np.int8), trainable=False)
        self._rare = tf.Variable(low + 16 * high, trainable=False) if len(rare) else None
        self._scales = tf.Variable(scales.astype(np.float32), trainable=False)
        self._squared_lengths = tf.Variable(np.square(vectors).sum(1, np.float32), trainable=False)

    def __call__(self, ids: tf.Tensor) -> Words:
        """Returns the rows at `ids`."""
        levels = tf.gather(self._frequent, tf.minimum(ids, _FREQUENT_WORDS - 1))
        if self._rare is not None:
            places = tf.where(ids >= _FREQUENT_WORDS)
            packed = tf.gather(self._rare, tf.gather(ids, places[:, 0]) - _FREQUENT_WORDS)
            halves = tf.concat([tf.bitwise.bitwise_and(packed, 15), tf.bitwise.right_shift(packed, 4)], 1)
            rare = 2 * tf.cast(halves[:, : levels.shape[1]], tf.int8) - 15
            levels = tf.tensor_scatter_nd_update(levels, places, rare)
        return Words(tf.cast(levels, tf.float32), tf.gather(self._scales, ids), tf.gather(self._squared_lengths, ids))
