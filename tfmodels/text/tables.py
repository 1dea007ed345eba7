"""Embedding tables in eight bits, as exports store them."""

import numpy as np
import tensorflow as tf


class QuantizedTable(tf.Module):
    """A `[rows, width]` table stored as int8 with a scale for each row."""

    def __init__(self, table: np.ndarray):
        super().__init__()
        scales = np.abs(table).max(axis=1, keepdims=True) / 127
        self._values = tf.Variable(np.rint(table / np.maximum(scales, 1e-30)).astype(np.int8), trainable=False)
        self._scales = tf.Variable(scales.astype(np.float32), trainable=False)

    def __call__(self, ids: tf.Tensor, factors: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the `[ids, width]` float32 rows, times any `[ids, 1]` factors."""
        scales = tf.gather(self._scales, ids)
        return tf.cast(tf.gather(self._values, ids), tf.float32) * (scales if factors is None else scales * factors)
