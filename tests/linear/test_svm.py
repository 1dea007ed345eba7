import numpy as np
import pytest
import scipy.sparse
from sklearn.svm import LinearSVC

from tfmodels.linear import svm

RANDOM = np.random.default_rng(0)
FEATURES = scipy.sparse.csr_matrix(RANDOM.random((200, 40)) * (RANDOM.random((200, 40)) < 0.15))
TRUTH = np.eye(5, dtype=bool)[(FEATURES @ RANDOM.normal(size=(40, 5))).argmax(axis=1)]


@pytest.mark.parametrize("balanced", [False, True])
def test_margins_match_scikit_learn(balanced, monkeypatch):
    monkeypatch.setattr(svm, "_CLASSES_AT_ONCE", 3)
    weights = None if balanced else RANDOM.integers(3, size=200) * 1.0
    found = svm.fit_svm(FEATURES, TRUTH, weights, cost=0.5, balanced=balanced).margins(FEATURES)
    for margins, flags in zip(found.T, TRUTH.T, strict=True):
        peer = LinearSVC(C=0.5, class_weight="balanced" if balanced else None).fit(FEATURES, flags, weights)
        np.testing.assert_allclose(margins, peer.decision_function(FEATURES), atol=0.08)


def test_a_feature_keeps_its_largest_weights():
    whole, cut = svm.fit_svm(FEATURES, TRUTH), svm.fit_svm(FEATURES, TRUTH, keep=2)
    kernel = np.where(np.abs(whole.weights) >= np.sort(np.abs(whole.weights))[:, -2:-1], whole.weights, 0)
    np.testing.assert_allclose(cut.margins(FEATURES), FEATURES @ kernel + whole.bias, atol=1e-5)
