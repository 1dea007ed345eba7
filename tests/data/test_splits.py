import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import bucket, folds, normalize, split
from tfmodels.errors import TfmodelsError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
PAIRS = st.lists(st.tuples(st.text("abAB ", max_size=3), st.lists(st.sampled_from("uvwxyz"), max_size=2).map(tuple)))


def numbered(count, **columns):
    return Rows([f"text {i}" for i in range(count)], [("ab"[i % 2],) for i in range(count)], **columns)


def carve(rows, validation=0.2, test=0.2, **parts):
    return split(Corpus("c", rows, **parts), validation_fraction=validation, test_fraction=test)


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
    corpus = split(Corpus("c", numbered(100), test=Rows(["own"])), validation_fraction=0, test_fraction=0.2)
    assert [len(rows) for rows in sides(corpus)] == [100, 0, 1]


def test_a_lone_unlabelled_row_is_trained_on():
    assert all(carve(Rows([f"text {i}"]), 0.49, 0.49).train.texts == [f"text {i}"] for i in range(20))


def test_unlabelled_copies_of_test_texts_are_left_out():
    corpus = carve(numbered(100), unlabeled=[f"TEXT {i}" for i in range(110)])
    assert len(corpus.unlabeled) == 110 - len(corpus.test) < 110
    assert not {text.lower() for text in corpus.unlabeled} & set(corpus.test.texts)


@pytest.mark.parametrize("count", [2, 3, 10])
def test_folds_test_every_row_once(count, caplog):
    rows = numbered(1000)
    made = list(folds(Corpus("c", rows, test=Rows(["own"])), count, validation_fraction=0.1))
    assert sorted(text for fold in made for text in fold.test.texts) == sorted(rows.texts)
    for fold in made:
        assert sorted(text for part in sides(fold) for text in part.texts) == sorted(rows.texts)
        assert len(fold.validation) / (1000 - len(fold.test)) == pytest.approx(0.1, abs=0.04)
    assert "test rows are not used" in caplog.text


@pytest.mark.parametrize(("count", "message"), [(1, "at least 2"), (10, "too few distinct texts")])
def test_impossible_folds_are_refused_at_once(count, message):
    with pytest.raises(TfmodelsError, match=message):
        folds(Corpus("c", numbered(5)), count, validation_fraction=0.1)
