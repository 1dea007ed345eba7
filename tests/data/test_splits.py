import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmodels.data.copies import bucket, normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.splits import cross_validation, deal_folds, split, split_by_date
from tfmodels.errors import TfmodelsError, TfmodelsWarning

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
PAIRS = st.lists(st.tuples(st.text("abAB ", max_size=3), st.lists(st.sampled_from("uvwxyz"), max_size=2).map(tuple)))


def numbered(count, **columns):
    return Rows([f"text {i}" for i in range(count)], [("ab"[i % 2],) for i in range(count)], **columns)


def carve(rows, validation=0.2, test=0.2, **parts):
    return split(Corpus.of("c", rows, **parts), validation_fraction=validation, test_fraction=test)


def sides(corpus):
    return [corpus.train, corpus.validation, corpus.test]


def test_the_hash_never_changes():
    # Users' rows would change sides between versions, and old test rows would be trained on.
    assert bucket(normalize(" Lost\u00a0 CARD\n")) == bucket("lost card") == 0.8757717453870655


@seeded
@given(pairs=PAIRS)
def test_a_split_keeps_rows_duplicates_and_classes_in_any_order(pairs):
    def parts(pairs):
        corpus = carve(Rows([text for text, _ in pairs], [names for _, names in pairs]), 0.4, 0.4)
        return [sorted(zip(rows.texts, rows.labels, strict=True)) for rows in sides(corpus)]

    train, validation, test = parts(pairs)
    assert sorted(train + validation + test) == sorted(pairs)
    keys = [{normalize(text) for text, _ in part} for part in (train, validation, test)]
    assert sum(map(len, keys)) == len(set().union(*keys))
    assert {name for _, names in train for name in names} == {name for _, names in pairs for name in names}
    assert parts(pairs[::-1]) == [train, validation, test]


@seeded
@given(count=st.integers(20, 100), more=st.integers(1, 100))
def test_a_row_keeps_its_side_as_the_file_grows(count, more):
    for before, after in zip(sides(carve(numbered(count))), sides(carve(numbered(count + more))), strict=True):
        assert set(before.texts) <= set(after.texts)


def test_the_parts_have_about_their_shares():
    corpus = carve(numbered(5000), 0.1, 0.3)
    assert [len(rows) / 5000 for rows in sides(corpus)] == pytest.approx([0.6, 0.1, 0.3], abs=0.02)
    assert carve(numbered(5000), 0, 0.3).test == corpus.test


def test_groups_stay_together():
    parts = sides(carve(numbered(300, groups=[str(i // 10) for i in range(300)])))
    assert all(map(len, parts))
    assert sum(len(set(rows.groups)) for rows in parts) == 30


def test_own_parts_are_kept_and_zero_carves_nothing():
    corpus = split(Corpus.of("c", numbered(100), test=Rows(["own"])), validation_fraction=0, test_fraction=0.2)
    assert [len(rows) for rows in sides(corpus)] == [100, 0, 1]


def test_a_lone_unlabelled_row_is_trained_on():
    assert all(carve(Rows([f"text {i}"]), 0.49, 0.49).train.texts == [f"text {i}"] for i in range(20))


def test_unlabelled_copies_of_test_texts_are_left_out():
    corpus = carve(numbered(100), unlabeled=Rows([f"TEXT {i}" for i in range(110)]))
    assert len(corpus.unlabeled) == 110 - len(corpus.test) < 110
    assert not {text.lower() for text in corpus.unlabeled.texts} & set(corpus.test.texts)


@pytest.mark.parametrize("count", [2, 3, 10])
def test_folds_test_every_row_once(count, caplog):
    rows = numbered(1000)
    made = list(cross_validation(Corpus.of("c", rows, test=Rows(["own"])), count, validation_fraction=0.1))
    assert sorted(text for fold in made for text in fold.test.texts) == sorted(rows.texts)
    for fold in made:
        assert sorted(text for part in sides(fold) for text in part.texts) == sorted(rows.texts)
        assert len(fold.validation) / (1000 - len(fold.test)) == pytest.approx(0.1, abs=0.04)
    assert "test rows are not used" in caplog.text


@pytest.mark.parametrize(("count", "message"), [(1, "at least 2"), (10, "too few distinct texts")])
def test_impossible_folds_are_refused_at_once(count, message):
    with pytest.raises(TfmodelsError, match=message):
        cross_validation(Corpus.of("c", numbered(5)), count, validation_fraction=0.1)


@pytest.mark.parametrize(("count", "folds"), [(258, 4), (800, 2), (2000, 1)])
def test_dealt_folds_share_out_a_rare_class_keep_duplicates_together_and_stop_at_enough(count, folds):
    rows = Rows([f"text {n // 2}" for n in range(count)], [("rare" if n < 8 else "other",) for n in range(count)])
    dealt = deal_folds(rows, np.arange(count), 4, enough=300)
    assert len(dealt) == folds
    assert len(set(np.concatenate([fold.held_out for fold in dealt]))) >= min(count, 300)
    for fold in dealt:
        assert sorted([*fold.learned, *fold.held_out]) == list(range(count))
        assert (fold.held_out < 8).sum() == 2
        assert not set(fold.learned // 2) & set(fold.held_out // 2)


def test_dealt_folds_keep_groups_together():
    dealt = deal_folds(numbered(100, groups=[str(n % 7) for n in range(100)]), np.arange(100), 4)
    assert sum(len(fold.held_out) for fold in dealt) == 100
    assert not any(set(fold.learned % 7) & set(fold.held_out % 7) for fold in dealt)


def test_no_fold_is_dealt_where_none_is_wanted_or_possible():
    assert deal_folds(numbered(50), np.arange(50), 4, enough=0) == []
    assert deal_folds(Rows(["same"] * 9), np.arange(9), 4) == []


def test_unlabelled_rows_of_a_test_group_are_left_out_of_every_split():
    groups = [str(n % 30) for n in range(300)]
    corpus = Corpus.of(
        "c", numbered(300, groups=groups), unlabeled=Rows([f"note {n}" for n in range(300)], groups=groups)
    )
    for each in (
        split(corpus, validation_fraction=0.1, test_fraction=0.2),
        *cross_validation(corpus, 3, validation_fraction=0.1),
    ):
        assert set(each.unlabeled.groups) == set(groups) - set(each.test.groups) != set(groups)


@pytest.mark.parametrize("grouped", [False, True], ids=["no groups", "copies in several groups"])
def test_near_duplicates_are_never_both_learned_and_judged(grouped, sample):
    forms = ("[Ticket #{1}] {0}", "Re: [Ticket #{1}] {0}", "[Ticket #{1}] {0}\n\nSent from my phone")
    questions = [text for text in sample[0] if len(text.split()) > 6]
    texts = [forms[n % 3].format(questions[n // 3], 7919 * n) for n in range(750)]
    rows = Rows(texts, [("ab"[n // 3 % 2],) for n in range(750)], groups=[str(n // 4) * grouped for n in range(750)])
    corpus, pairs = Corpus.of("c", rows), deal_folds(rows, np.arange(750), 4)
    for each in (carve(rows), *cross_validation(corpus, 3, validation_fraction=0.2)):
        train, validation, test = (each.numbers(part) for part in (Part.TRAIN, Part.VALIDATION, Part.TEST))
        pairs += [(train, validation), (train, test), (validation, test)]
    for learned, judged in pairs:
        assert len(judged) > 10
        assert not set(learned // 3) & set(judged // 3)


def dated(labels, dates, groups=()):
    rows = Rows([f"text {row}" for row in range(len(dates))], list(zip(labels)), groups=groups, dates=dates)
    return split_by_date(Corpus.of("desk", rows), validation_fraction=0.2, test_fraction=0.2)


def test_the_latest_rows_are_held_out_with_their_moments_and_groups():
    dates = [float("nan"), *map(float, np.random.default_rng(0).permutation(98) // 2), 99.0]
    corpus = dated("ab" * 50, dates, ["", "thread", *[""] * 97, "thread"])
    train, validation, test = (np.array(each.dates) for each in (corpus.train, corpus.validation, corpus.test))
    assert corpus.parts[0] == Part.TRAIN
    assert corpus.parts[1] == corpus.parts[99]
    assert np.nanmax(train[train < 99]) < validation.min() <= validation[validation < 99].max() < test.min()
    assert (len(validation), len(test)) == (pytest.approx(20, abs=2),) * 2


@pytest.mark.parametrize(
    ("labels", "dates", "cause"),
    [("ab" * 50, [0.0] * 98 + [1.0] * 2, "one date"), ("ab" * 35 + "cd" * 15, [*map(float, range(100))], "few labels")],
)
def test_dates_that_allow_no_backtest_are_not_split_by(labels, dates, cause):
    with pytest.warns(TfmodelsWarning, match=cause):
        assert dated(labels, dates) is None
