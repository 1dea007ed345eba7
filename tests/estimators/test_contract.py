"""scikit-learn's estimator checks. Those that fit on matrices of numbers are restated for texts."""

import copy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from tfmodels import BHSG, BitermTopicModel, TopicClassifier

each_class = pytest.mark.parametrize("kind", [TopicClassifier, BHSG, BitermTopicModel])
METHODS = ("predict", "predict_proba", "transform")


@each_class
@pytest.mark.parametrize(
    "check",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_estimators_unfitted",
        "check_get_feature_names_out_error",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_the_checks_that_need_no_data(kind, check):
    if check != "check_get_feature_names_out_error" or hasattr(kind, "transform"):
        getattr(estimator_checks, check)(kind.__name__, kind())


@each_class
def test_an_unfitted_estimator_says_so(kind, tmp_path):
    for name in (*METHODS, "predict_details", "explain", "search", "export"):
        if hasattr(kind, name):
            with pytest.raises(NotFittedError):
                getattr(kind(), name)(tmp_path if name == "export" else ["a text"])


@each_class
def test_fitting_and_answering_change_nothing_that_they_should_not(kind, sample, tiny):
    arguments = {
        TopicClassifier: {"settings": {**tiny, "epochs": 1}},
        BHSG: {"n_components": 8, "epochs": 1},
        BitermTopicModel: {"n_topics": 3, "max_iter": 5},
    }[kind]
    estimator, texts, labels = kind(**copy.deepcopy(arguments)), sample[0][::4], sample[1][::4]
    before = set(vars(estimator))

    assert estimator.fit(texts, labels) is estimator
    assert (texts, labels) == (sample[0][::4], sample[1][::4])
    assert estimator.get_params() == kind(**arguments).get_params()
    assert all(name.startswith("_") or name.endswith("_") for name in vars(estimator).keys() - before)
    assert not clone(estimator).__sklearn_is_fitted__()

    state, order = dict(vars(estimator)), np.random.default_rng(0).permutation(len(texts))[:7]
    for method in (getattr(estimator, name) for name in METHODS if hasattr(kind, name)):
        whole, part = method(texts)[order], method(np.array(texts)[order])
        assert part.tolist() == whole.tolist() if whole.dtype == object else np.allclose(part, whole, atol=1e-5)
    assert vars(estimator).keys() == state.keys()
    assert all(value is state[name] for name, value in vars(estimator).items())
    if hasattr(kind, "transform"):
        assert len(estimator.get_feature_names_out()) == estimator.transform(texts).shape[1]
