"""Where the tokens of a batch lie, when its texts are laid end to end.

Serving one text costs about as much as the number of ops in its graph, so this and the served layers avoid slices and
ragged tensors, each of which brings several.
"""

from typing import NamedTuple

import tensorflow as tf


class Layout(NamedTuple):
    """The `[tokens]` texts and positions, the `[batch]` lengths of the texts, and their number; all int32."""

    rows: tf.Tensor
    positions: tf.Tensor
    lengths: tf.Tensor
    batch: tf.Tensor

    @classmethod
    def of(cls, lengths: tf.Tensor) -> "Layout":
        """Returns the layout of texts with these lengths."""
        tokens, ends = tf.range(tf.reduce_sum(lengths)), tf.cumsum(lengths)
        rows = tf.raw_ops.UpperBound(sorted_inputs=tf.expand_dims(ends, 0), values=tf.expand_dims(tokens, 0))
        rows = tf.squeeze(rows, 0)
        return cls(rows, tokens - tf.gather(ends - lengths, rows), lengths, tf.size(lengths))

    @classmethod
    def at(cls, rows: tf.Tensor, positions: tf.Tensor, batch: tf.Tensor) -> "Layout":
        """Returns the layout of tokens that lie at these places, in so many texts."""
        return cls(rows, positions, tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, batch), batch)

    def first(self, count: int) -> tuple["Layout", tf.Tensor]:
        """Returns the layout of each text's first `count` tokens, and where those are in this one."""
        kept = true_places(self.positions < count)
        rows, positions = tf.gather(self.rows, kept), tf.gather(self.positions, kept)
        return Layout(rows, positions, tf.minimum(self.lengths, count), self.batch), kept


def true_places(flags: tf.Tensor) -> tf.Tensor:
    """Returns the int64 positions at which a vector is true."""
    return tf.squeeze(tf.where(flags), 1)


def column(vector: tf.Tensor) -> tf.Tensor:
    """Returns `[n]` as `[n, 1]`."""
    return tf.expand_dims(vector, 1)
