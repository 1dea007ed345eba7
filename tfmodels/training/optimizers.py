"""Optimisers on TensorFlow's fused update ops. An embedding table's step costs only the rows that a batch used."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf


class Optimizer:
    """Updates variables from their gradients, alike on every replica. Make it inside the strategy's scope.

    A gradient may be `tf.IndexedSlices`; the rows that it lacks, and their accumulators, are left as they are.

    Attributes:
        variables: The accumulators, two for each weight.
    """

    def __init__(self, weights: Sequence[tf.Variable], rate: float):
        self._weights, self._rate = weights, rate
        self._slots = [[tf.Variable(tf.zeros(weight.shape), trainable=False) for _ in range(2)] for weight in weights]
        self.variables = [slot for slots in self._slots for slot in slots]

    def apply(self, strategy: tf.distribute.Strategy, gradients: Sequence[Any], step: tf.Tensor) -> None:
        """Sums the replicas' gradients and makes update number `step`, counted from 1. Call it outside `run`."""
        totals = strategy.extended.batch_reduce_to("SUM", list(zip(gradients, self._weights, strict=True)))
        for weight, total, slots in zip(self._weights, totals, self._slots, strict=True):
            strategy.extended.update(weight, self._update, args=(total, *slots, tf.cast(step, tf.float32)))

    def _update(self, weight: tf.Variable, gradient: Any, first: tf.Variable, second: tf.Variable, step: Any) -> None:
        raise NotImplementedError


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015)."""

    _BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7

    def _update(self, weight: tf.Variable, gradient: Any, first: tf.Variable, second: tf.Variable, step: Any) -> None:
        powers = self._BETA_1**step, self._BETA_2**step
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=first.handle,
                v=second.handle,
                beta1_power=powers[0],
                beta2_power=powers[1],
                lr=self._rate,
                beta1=self._BETA_1,
                beta2=self._BETA_2,
                epsilon=self._EPSILON,
                grad=gradient,
            )
            return
        rows, gradient = _sum_repeats(gradient)
        mean = self._BETA_1 * tf.gather(first, rows) + (1 - self._BETA_1) * gradient
        square = self._BETA_2 * tf.gather(second, rows) + (1 - self._BETA_2) * tf.square(gradient)
        first.scatter_update(tf.IndexedSlices(mean, rows))
        second.scatter_update(tf.IndexedSlices(square, rows))
        rate = self._rate * tf.sqrt(1 - powers[1]) / (1 - powers[0])
        weight.scatter_sub(tf.IndexedSlices(rate * mean / (tf.sqrt(square) + self._EPSILON), rows))


class Adadelta(Optimizer):
    """Adadelta (Zeiler, 2012), with the constants of Kim (2014)."""

    def _update(self, weight: tf.Variable, gradient: Any, first: tf.Variable, second: tf.Variable, step: Any) -> None:
        state = {"var": weight.handle, "accum": first.handle, "accum_update": second.handle}
        constants = {"lr": self._rate, "rho": 0.95, "epsilon": 1e-6}
        if isinstance(gradient, tf.IndexedSlices):
            rows, gradient = _sum_repeats(gradient)
            tf.raw_ops.ResourceSparseApplyAdadelta(**state, **constants, grad=gradient, indices=rows)
        else:
            tf.raw_ops.ResourceApplyAdadelta(**state, **constants, grad=gradient)


def _sum_repeats(gradient: tf.IndexedSlices) -> tuple[tf.Tensor, tf.Tensor]:
    """Two replicas may have used the same row, and an adaptive step needs that row's whole gradient at once."""
    rows, index = tf.unique(gradient.indices)
    return rows, tf.math.unsorted_segment_sum(gradient.values, index, tf.size(rows))
