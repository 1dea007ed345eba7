import numpy as np
import scipy.special
import tensorflow as tf
from scipy import sparse

from tfmodels.classifier.heads import Heads
from tfmodels.classifier.linear import ValueModel
from tfmodels.classifier.target import Target

HEADS = Heads({"fine": Target("abc"), "broad": Target("XY")}, {"fine": "broad"})
TRUTH = np.array([[1, 0, 0, 1, 0], [0, 1, 0, 1, 0], [0, 0, 1, 0, 1], [0, 0, 0, 0, 1]], np.float32)


def test_a_row_adds_no_loss_for_a_target_that_it_lacks():
    logits = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    logs = np.hstack([scipy.special.log_softmax(part, axis=1) for part in np.split(logits, [3], axis=1)])
    smoothed = 0.9 * TRUTH + 0.1 * np.array([1 / 3] * 3 + [1 / 2] * 2)
    smoothed[3, :3] = 0
    np.testing.assert_allclose(HEADS.tensor_losses(logits, TRUTH, 0.1)[0], -(smoothed * logs).sum(axis=1), rtol=1e-5)


def test_a_contradicting_class_falls_below_the_best_other_one():
    allowed = HEADS.allowed_pairs(sparse.csr_array(TRUTH > 0))
    fine = HEADS.choose(tf.constant([[1.0, 0, 9, 2, 0], [1.0, 0, 9, 0, 2]]), allowed)["fine"]
    assert fine.label.numpy().tolist() == [0, 2]
    np.testing.assert_allclose(fine.logits, [[1, 0, 0.99], [1, 0, 9]], atol=1e-6)


def test_a_values_evidence_is_its_smoothed_ratio_of_shares():
    shares = sparse.csr_matrix([[1.0, 0], [1, 0], [0, 0], [1, 0]])
    model = ValueModel.fit(shares, np.arange(4), sparse.csr_array(TRUTH > 0), np.ones(4), HEADS)
    usual = np.array([1.5 / 4] * 3 + [2.5 / 5] * 2)
    expected = np.log((np.array([1, 1, 0, 2, 1]) + 4 * usual) / (np.array([2, 2, 2, 3, 3]) + 4) / usual)
    np.testing.assert_allclose(model.evidence, [expected, np.zeros(5)], atol=1e-6)
