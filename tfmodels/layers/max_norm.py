"""The max-norm limit on weights (Srivastava et al., 2014)."""

from collections.abc import Sequence

import tensorflow as tf


def shrink_columns(kernels: Sequence[tf.Variable], norms: tf.Tensor, max_norm: float) -> None:
    """Scales each column of the kernels down by as much as its entry in `norms` exceeds `max_norm`."""

    def shrink() -> None:
        for kernel in kernels:
            kernel.assign(kernel * (max_norm / tf.maximum(norms, max_norm)))

    # In most steps no column is too long, and rewriting millions of weights would be wasted.
    tf.cond(tf.reduce_max(norms) > max_norm, shrink, lambda: None)
