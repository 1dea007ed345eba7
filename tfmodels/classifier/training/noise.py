"""The random draws of a training step: word dropout, noise on word vectors, and dropout on features."""

import numpy as np
import tensorflow as tf

from tfmodels.settings import ClassifierSettings
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import WORD_NORM

_POOL = 4093  # a prime, so that strides through the pool seldom meet
_ROW_STRIDE = 61


class Noise:
    """Draws that depend only on the seed, the step and a row's place in the global batch.

    So a resumed run, or one on more replicas, sees the very same noise. Call the methods inside `strategy.run`.
    """

    def __init__(self, settings: ClassifierSettings, width: int):
        self._settings = settings
        # Normal draws are slow, so a step picks from a fixed pool of them.
        scale = settings.vector_noise * WORD_NORM / width**0.5
        self._vectors = tf.constant(np.random.default_rng(settings.seed).normal(0, scale, (_POOL, width)), tf.float32)

    def drop_words(self, lengths: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Leaves a share of the packed tokens out. Returns the positions of the rest, and the texts' new lengths."""
        rows, positions, _ = Layout.of(lengths)
        places = ((rows + _first_row(tf.size(lengths))) * _ROW_STRIDE + positions) % _POOL
        kept = tf.gather(self._uniform([_POOL], step, 0), places) >= self._settings.word_dropout
        return tf.where(kept)[:, 0], tf.math.unsorted_segment_sum(tf.cast(kept, tf.int32), rows, tf.size(lengths))

    def perturb(self, vectors: tf.Tensor, ids: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Returns the `[ids, width]` word vectors with noise added."""
        if not self._settings.vector_noise:
            return vectors
        choices = tf.cast(self._uniform([_POOL], step, 1) * (_POOL - 1), tf.int32)
        return vectors + tf.gather(self._vectors, tf.gather(choices, ids % _POOL))

    def dropout_mask(self, rows: tf.Tensor, width: int, step: tf.Tensor) -> tf.Tensor:
        """Returns `[rows, width]` factors: zero for a dropped feature, and else what keeps the mean."""
        replicas, rate = tf.distribute.get_replica_context().num_replicas_in_sync, self._settings.dropout
        draws = self._uniform([rows * replicas, width], step, 2)[_first_row(rows) : _first_row(rows) + rows]
        return tf.cast(draws >= rate, tf.float32) / (1 - rate)

    def _uniform(self, shape: list, step: tf.Tensor, stream: int) -> tf.Tensor:
        return tf.random.stateless_uniform(
            shape, tf.stack([tf.constant(3 * self._settings.seed + stream, tf.int64), step])
        )


def _first_row(rows: tf.Tensor) -> tf.Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group * rows
