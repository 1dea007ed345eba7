import json
import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

from tfmodels import TopicClassifier, load
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning")

RANDOM = np.random.default_rng(0)
KEYWORDS = np.array([["card", "lost", "💳"], ["refund", "money", "back"], ["login", "password", "reset"]])
FILLER = [first + second for first in "qwzxj" for second in "bdfgkp"]


def write(*classes):
    return " ".join(RANDOM.permutation([*RANDOM.choice(FILLER, 3), *(RANDOM.choice(KEYWORDS[n]) for n in classes)]))


CLASSES = np.arange(300) // 100
TEXTS = [write(number) for number in CLASSES]
NEW = ["qd 💳", "refund qf", "password qg"]


@pytest.fixture(scope="module")
def fitted(tiny):
    return TopicClassifier(settings=tiny).fit(pd.Series(TEXTS, index=range(300, 0, -1)), np.array([2, 10, 7])[CLASSES])


def test_labels_keep_their_type_and_order(fitted):
    assert fitted.classes_.tolist() == [2, 7, 10]
    assert fitted.predict(np.array(NEW)).tolist() == [2, 10, 7]
    assert fitted.predict_proba(NEW).argmax(axis=1).tolist() == [0, 2, 1]
    details = fitted.predict_details([*NEW, None])
    assert details["labels"].tolist() == [[2, 7, 10]] * 4
    assert details["abstain"][3]
    explained = fitted.explain(NEW)
    assert explained["tokens"][range(3), explained["weights"].argmax(axis=1)].tolist() == ["💳", "refund", "password"]
    assert fitted.predict_proba([]).shape == (0, 3)


def test_pickles_and_exports_answer_alike(fitted, assert_same, tmp_path):
    assert fitted.export(tmp_path) == tmp_path / "1"
    for copy in (pickle.loads(pickle.dumps(fitted)), load(tmp_path)):
        assert_same(copy.predict_details([*TEXTS, *NEW]), fitted.predict_details([*TEXTS, *NEW]))
        assert_same(copy.explain(NEW), fitted.explain(NEW))
    assert clone(load(tmp_path)).n_topics == 4


@pytest.mark.usefixtures("quick_exports")
def test_neither_the_order_of_the_rows_nor_a_global_seed_matters(fitted, tiny):
    keras.utils.set_random_seed(0)
    order = RANDOM.permutation(300)
    again = TopicClassifier(settings=tiny).fit([TEXTS[row] for row in order], np.array([2, 10, 7])[CLASSES[order]])
    np.testing.assert_allclose(again.predict_proba(TEXTS), fitted.predict_proba(TEXTS), atol=1e-4)
    assert again.metrics_["calibration"] == pytest.approx(fitted.metrics_["calibration"], abs=1e-3)


@pytest.mark.usefixtures("quick_exports")
def test_works_in_scikit_learns_tools(tiny):
    model = TopicClassifier(topic_level="none", settings=tiny)
    assert is_classifier(model)
    half = [(np.arange(0, 300, 2), np.arange(1, 300, 2))]
    assert cross_val_score(model, TEXTS, CLASSES, cv=half)[0] > 0.9
    search = GridSearchCV(Pipeline([("model", model)]), {"model__random_state": [1]}, cv=half, refit=False)
    assert search.fit(TEXTS, CLASSES.astype(str)).best_score_ > 0.9


def test_the_papers_ensemble_learns_and_passes_the_export_check(tiny, tmp_path):
    paper = {"learning_rate": 1, "dense_units": (32,), "filter_widths": (1, 3), "batch_size": 8, "epochs": 6}
    model = TopicClassifier(preset="paper", topic_level="ensemble", coverage=0.9, settings=tiny | paper).fit(
        TEXTS, CLASSES
    )
    served = load(model.export(tmp_path))
    assert served.score([write(number) for number in CLASSES], CLASSES) > 0.9
    np.testing.assert_allclose(
        served.predict_proba(["", NEW[1], "qd " * 50])[1], served.predict_proba(NEW)[1], atol=1e-5
    )
    assert np.isfinite(served.explain(["", *NEW])["weights"]).all()


@pytest.mark.parametrize("form", ["lists", "matrix"])
@pytest.mark.usefixtures("quick_exports")
def test_multi_label(form, tiny):
    flags = (RANDOM.random((500, 3)) < 0.4).astype(int)
    texts = [write(*np.flatnonzero(row)) for row in flags]
    y = flags if form == "matrix" else [set(np.array(["a", "b", "c"])[row > 0].tolist()) for row in flags]
    model = TopicClassifier(topic_level="none", settings=tiny | {"epochs": 8, "dropout": 0.1}).fit(texts, y)
    new = ["qd card qf refund qp", "qg qk wd", ""]
    expected = [[1, 1, 0], [0, 0, 0], [0, 0, 0]] if form == "matrix" else [["a", "b"], [], []]
    assert [list(row) for row in model.predict(new)] == expected
    assert model.predict_details(new)["abstain"].tolist() == [False, True, True]
    assert model.score(texts, y) > 0.9


@pytest.mark.usefixtures("quick_exports")
def test_weights_raise_the_recall_of_a_rare_class(tiny):
    # Most texts with "odd" are not fraud, so only weights can make the model say that they are.
    texts = [f"{RANDOM.choice(FILLER)} {RANDOM.choice(FILLER)} {'odd' if row < 100 else 'fine'}" for row in range(1000)]
    labels = np.where(np.arange(1000) < 20, "fraud", "other")

    def recall(class_weight=None, sample_weight=None):
        model = TopicClassifier(topic_level="none", class_weight=class_weight, settings=tiny | {"epochs": 1})
        return (
            model.fit(texts, labels, sample_weight).predict([f"{word} qb odd" for word in FILLER]) == "fraud"
        ).mean()

    assert recall() < 0.5
    assert recall("balanced") > 0.7
    assert recall({"fraud": 7}, np.where(labels == "fraud", 7, 1)) > 0.7


def test_unlabelled_texts_bring_new_words_into_the_topics(tiny, tmp_path):
    extra = [f"{RANDOM.choice(KEYWORDS[1])} reimburse {RANDOM.choice(KEYWORDS[1])}" for _ in range(300)]
    with pytest.warns(TfmodelsWarning, match="only one training row.*lonely"):
        model = TopicClassifier(settings=tiny).fit([*TEXTS, "hello"], [*CLASSES.astype(str), "lonely"], unlabeled=extra)
    assert "refund" in model.explain(["reimburse"])["topics"][0, 0]
    assert "lonely" in json.loads(model._files["assets.extra/tfmodels.json"])["labels"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TEXTS, ["a"] * 300), "only one class"),
        (([], []), "no labelled rows"),
        (("text", "a"), "list of texts"),
        (([1, 2], ["a", "b"]), "item 0 is of type int"),
        ((NEW, ["a", "b"]), "3 texts but y has 2"),
        ((NEW, ["a", None, "b"]), "row 1 is missing"),
        ((NEW, ["a", 1, "b"]), "of one type"),
        ((NEW, ["a", "b", "b"], [1, -1, 1]), "not negative"),
        ((["", " "], ["a", "b"]), "no words"),
    ],
)
def test_bad_input_is_named(arguments, message, tiny):
    model = TopicClassifier(settings=tiny)
    with pytest.raises(TfmodelsError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(NEW)
