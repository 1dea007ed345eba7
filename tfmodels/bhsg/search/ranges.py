"""Reading many stretches of an array at once."""

import tensorflow as tf


def join_ranges(starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the number of the range that each position is in, and all the ranges' positions, end to end."""
    splits, positions = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=tf.ones([], starts.dtype))
    # `value_rowids` gives the same, at several times the cost.
    steps = tf.scatter_nd(splits[1:, None], tf.ones_like(starts, tf.int32), splits[-1:] + 1)
    return tf.cumsum(steps[:-1]), positions
