import numpy as np
import pytest
from scipy.special import softmax

from tfmodels.classifier.calibration import Goal, calibrate
from tfmodels.classifier.target import Target
from tfmodels.errors import TfmodelsWarning

RANDOM = np.random.default_rng(0)
HONEST = RANDOM.normal(0, 2, (4000, 5))
TRUTH = np.eye(5, dtype=bool)[(HONEST + RANDOM.gumbel(size=HONEST.shape)).argmax(axis=1)]


def fitted(logits=3 * HONEST, truth=TRUTH, multi_label=False, **goal):
    return calibrate(
        logits, Target.of("abcde"[: truth.shape[1]], multi_label), truth, np.ones(len(truth)), Goal(**goal)
    )


def answered(calibration):
    return softmax(3 * HONEST / calibration.temperature, axis=1).max(axis=1) >= calibration.abstain_below


def test_the_temperature_undoes_overconfidence():
    assert fitted().temperature == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize(("settings", "share"), [({}, 0.95), ({"coverage": 0.6}, 0.6), ({"coverage": 1}, 1)])
def test_coverage_is_met(settings, share):
    assert answered(fitted(**settings)).mean() == pytest.approx(share)


def test_precision_is_met_with_a_margin_and_no_more():
    right = TRUTH[np.arange(4000), HONEST.argmax(axis=1)]
    assert 0.905 < right[answered(fitted(target_precision=0.9))].mean() < 0.92


def test_an_unreachable_precision_abstains_and_says_so():
    with pytest.warns(TfmodelsWarning, match="No threshold reaches"):
        assert fitted(-HONEST, target_precision=0.99).abstain_below > 1


def test_a_few_right_rows_do_not_make_it_certain():
    logits = 4 * np.eye(5)
    assert softmax(logits[0] / fitted(logits, np.eye(5, dtype=bool)).temperature).max() < 0.95


def test_each_class_gets_its_own_threshold():
    truth = RANDOM.random((500, 2)) < 0.3
    logits = np.where(truth, 1, -1) + np.array([-2.0, 2.0]) + RANDOM.uniform(-0.5, 0.5, truth.shape)
    calibration = fitted(logits, truth, multi_label=True)
    selected = 1 / (1 + np.exp(-logits / calibration.temperature)) >= calibration.select_from
    assert (calibration.answer(logits, Target.of(["a", "b"], True))["selected"].toarray() == selected).all()
    assert (selected == truth).mean() > 0.99
