import dataclasses

import numpy as np
import pytest

from tfmodels.classifier.training.rounds import FOLDS, plan_rounds
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.settings import ClassifierSettings


def rows(count):
    return Rows([f"text {n // 2}" for n in range(count)], [("rare" if n < 8 else "other",) for n in range(count)])


@pytest.mark.parametrize(("count", "folds"), [(258, FOLDS), (800, 2), (2000, 1)])
def test_folds_cover_the_rare_class_keep_duplicates_together_and_end_with_all_rows(count, folds):
    *held, last = plan_rounds(Corpus("rows", rows(count)), ClassifierSettings(), 2)
    assert len(held) == folds
    assert sorted(last.learned) == list(range(count))
    assert len(set(np.concatenate([each.held_out for each in held]))) >= min(count, 300)
    for each in held:
        assert sorted([*each.learned, *each.held_out]) == list(range(count))
        assert (each.held_out < 8).sum() == 2
        assert not set(each.learned // 2) & set(each.held_out // 2)


def test_the_rows_of_a_group_stay_together():
    grouped = dataclasses.replace(rows(100), groups=[str(n % 7) for n in range(100)])
    for each in plan_rounds(Corpus("rows", grouped), ClassifierSettings(), 2):
        assert not set(each.learned % 7) & set(each.held_out % 7)


@pytest.mark.parametrize("settings", [{"validation_fraction": 0}, {"min_validation_rows": 0}])
def test_folds_can_be_turned_off(settings):
    assert len(plan_rounds(Corpus("rows", rows(50)), ClassifierSettings(**settings), 2)) == 1


def test_validation_rows_are_never_both_learned_and_judged():
    corpus = Corpus("rows", rows(50), rows(20))
    (plain,) = plan_rounds(corpus, ClassifierSettings(), 2)
    assert (sorted(plain.learned), sorted(plain.held_out)) == (list(range(50)), list(range(50, 70)))
    _, refit = plan_rounds(corpus, ClassifierSettings(refit=True, coverage=0.9), 2)
    assert (len(refit.held_out), sorted([*refit.learned, *refit.held_out])) == (10, list(range(70)))
