import pytest

from tfmodels import TopicClassifier
from tfmodels.classifier import train
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.loading import keep_usable
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.settings import ClassifierSettings

pytestmark = pytest.mark.usefixtures("quick_exports")


def test_rows_without_text_are_left_out_and_counted():
    corpus = Corpus.of("rows", Rows(["yes", " ", "no", ""], [("a",), ("a",), ("b",), ("c",)]))
    with pytest.warns(TfmodelsWarning) as warnings:
        assert keep_usable(corpus).train.texts == ["yes", "no"]
    assert "2 of 4 rows have no text" in str(warnings[0].message)


def test_too_many_classes_are_refused():
    names = [str(number) for number in range(train.MOST_CLASSES + 1)]
    with pytest.raises(TfmodelsError, match="10,001 classes, and the limit is 10,000"):
        train.split(Corpus.of("rows", Rows(names, [(name,) for name in names])), ClassifierSettings(), test_fraction=0)


@pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning")
def test_a_small_file_is_judged_out_of_fold_and_its_label_names_are_evidence(tiny):
    # Each text has a word of its own and no other clue, so only a model that had seen a row could get it right.
    texts = [f"{number * 7919 % 1000:03}" for number in range(60)]
    labels = ["refund" if number < 8 else "delivery" for number in range(60)]
    settings = tiny | {"spelling": False}
    model = TopicClassifier(topic_level="none", settings=settings)
    model.fit(texts, labels, unlabeled=["a refund", "a delivery", "refund it", "delivery day"])
    scores = model.metrics_["validation"]
    assert (scores["rows"], scores["out_of_fold"]) == (60, True)
    assert scores["macro_f1"] < 0.7
    refund, delivery = model.predict_proba(["refund", "delivery"])[:, 1]
    assert refund > 2 * delivery
