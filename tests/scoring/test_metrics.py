import numpy as np
import pytest
import scipy.stats
from sklearn import metrics as reference

from tfmodels.reports.figures import summarize_confusion
from tfmodels.scoring.metrics import Answers, auroc, calibration_error, precision_by_coverage, wilson_interval

RANDOM = np.random.default_rng(0)


def answers(truth, chosen, classes):
    return Answers(np.eye(classes, dtype=bool)[truth], np.eye(classes, dtype=bool)[chosen])


def test_single_label_scores_match_scikit_learn():
    truth, chosen = RANDOM.integers(4, size=80), RANDOM.integers(5, size=80)
    ours = answers(truth, chosen, 6)
    assert ours.scores()["accuracy"] == pytest.approx(reference.accuracy_score(truth, chosen))
    assert ours.scores()["macro_f1"] == pytest.approx(
        reference.f1_score(truth, chosen, average="macro", labels=range(4), zero_division=0)
    )
    np.testing.assert_array_equal(
        ours.confusion().toarray(), reference.confusion_matrix(truth, chosen, labels=range(6))
    )
    low, high = np.quantile(ours.resampled_scores["accuracy"], [0.025, 0.975])
    assert (low, high) == pytest.approx(wilson_interval(int(ours.correct.sum()), 80), abs=0.03)


def test_multi_label_scores_match_scikit_learn():
    truth, chosen = RANDOM.random((2, 80, 3)) < 0.4
    ours = Answers(truth, chosen)
    for average in ("macro", "micro"):
        assert ours.scores()[f"{average}_f1"] == pytest.approx(reference.f1_score(truth, chosen, average=average))
    np.testing.assert_allclose(
        list(ours.per_class().values()), reference.precision_recall_fscore_support(truth, chosen)
    )


def test_confidence_scores():
    confidence, correct = np.array([0.5, 1.0, 0.5, 0.95]), np.array([True, True, True, False])
    assert calibration_error(confidence, correct) == pytest.approx((0.5 + 0.475) / 2)
    np.testing.assert_allclose(
        precision_by_coverage(confidence, correct), [[1, 0.95, 0.5], [0.25, 0.5, 1], [1, 0.5, 0.75]]
    )


def test_many_classes_are_cut_to_the_confused_ones():
    truth, chosen = [*range(150), 7, 7, 7, 90, 90, 7], [*range(150), 120, 120, 120, 3, 3, 50]
    shown = summarize_confusion(answers(truth, chosen, 150), [str(n) for n in range(150)], limit=4)
    assert (shown.classes, shown.hidden) == (["7", "120", "3", "90"], 146)
    assert shown.counts.tolist() == [[1, 3, 0, 0, 1], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 2, 1, 0]]


def test_intervals_and_auroc_match_the_libraries():
    for hits, rows in ((0, 5), (7, 9), (40, 40)):
        assert wilson_interval(hits, rows) == pytest.approx(
            scipy.stats.binomtest(hits, rows).proportion_ci(method="wilson")
        )
    values, high = RANDOM.integers(6, size=60), RANDOM.random(60) < 0.4
    assert auroc(values[high], values[~high]) == pytest.approx(reference.roc_auc_score(high, values))


def test_macro_f1_leaves_out_a_class_without_rows_even_if_it_is_chosen():
    assert answers([0, 1, 1], [0, 1, 1], 3).scores()["macro_f1"] == 1
    assert answers([0, 1, 1], [0, 1, 2], 3).scores()["macro_f1"] == pytest.approx((1 + 2 / 3) / 2)
