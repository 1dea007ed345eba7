import numpy as np
import pytest
import tensorflow as tf

from tfmodels.training.optimizers import Adadelta, Adam
from tfmodels.training.strategy import make_strategy


def adam(weight, gradient, mean, square, step):
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
    return weight - 0.5 * (mean / (1 - 0.9**step)) / np.sqrt(square / (1 - 0.999**step)), mean, square


def adadelta(weight, gradient, square, moves, step):
    square = 0.95 * square + 0.05 * gradient**2
    move = np.sqrt(moves + 1e-6) / np.sqrt(square + 1e-6) * gradient
    return weight - 0.5 * move, square, 0.95 * moves + 0.05 * move**2


@pytest.mark.parametrize(("kind", "reference"), [(Adam, adam), (Adadelta, adadelta)])
def test_dense_and_sparse_steps_match_numpy(kind, reference):
    strategy, random = make_strategy(1), np.random.default_rng(0)
    with strategy.scope():
        weights = [tf.Variable(tf.zeros([2, 3])), tf.Variable(tf.zeros([4, 3]))]
        optimizer = kind(weights, 0.5)
    expected = np.zeros((3, 2, 3))
    for step in (1, 2, 3):
        parts = random.normal(size=(3, 3)).astype(np.float32)
        whole = np.stack([parts[0] + parts[2], parts[1]])
        repeated = tf.IndexedSlices(tf.constant(parts), tf.constant([0, 1, 0]), tf.constant([4, 3]))
        optimizer.apply(strategy, [tf.constant(whole), repeated], tf.constant(step))
        expected = reference(expected[0], whole, *expected[1:], step)
    np.testing.assert_allclose(weights[0].numpy(), expected[0], rtol=1e-3)
    np.testing.assert_allclose(weights[1].numpy(), np.pad(expected[0], [(0, 2), (0, 0)]), rtol=1e-3)
