import pytest

from tfmodels.data.audit import audit, require_classes
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError


def rows(*pairs):
    return Rows([text for text, _ in pairs], [tuple(labels.split()) for _, labels in pairs])


def test_clean_data_has_no_findings():
    assert audit(Corpus("c", rows(("a", "1"), ("b", "1"), ("c", "-1"), ("d", "-1")), test=rows(("e", "1")))) == []
    assert audit(Corpus("c", Rows(["a", "b"]))) == []


def test_each_flaw_is_counted_without_quoting_a_text():
    train = rows(("secret", "x"), ("SECRET ", "y"), (" ", "x"), ("private", "y"), ("hidden", "x."))
    assert audit(Corpus("c", train, test=rows(("private", "y"), ("unknown", "z")))) == [
        "Empty texts: 1 row.",
        "Duplicates: 1 row with the text of an earlier row (kept).",
        "Overlap: 1 of 2 test rows also in the training rows, which flatters the test scores.",
        "Conflicting labels: 1 text labelled in more than one way, most often as 'x', 'y'.",
        "Classes with only one training row, too few to learn from: 'x.'.",
        "Separate classes that differ only in punctuation: 'x', 'x.'.",
        "Test labels that training never saw, which count as wrong: 'z'.",
    ]


def test_the_order_of_several_labels_is_no_conflict():
    assert not any("Conflicting" in line for line in audit(Corpus("c", rows(("a", "x y"), ("a", "y x")))))


@pytest.mark.parametrize(
    ("train", "message"),
    [(Rows(), "no labelled rows"), (Rows(["a"]), "no labels"), (rows(("a", "x"), ("b", "x")), "only one class, 'x'")],
)
def test_a_classifier_needs_two_classes(train, message):
    with pytest.raises(TfmodelsError, match=message):
        require_classes(Corpus("c", train))
