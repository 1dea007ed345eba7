import pytest

from tfmodels.data.audit import audit, require_classes
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError


def rows(*pairs):
    return Rows([text for text, _ in pairs], [tuple(labels.split()) for _, labels in pairs])


def test_clean_data_has_no_findings():
    assert audit(Corpus.of("c", rows(("a", "1"), ("b", "1"), ("c", "-1"), ("d", "-1")), test=rows(("e", "1")))) == []
    assert audit(Corpus.of("c", Rows(["a", "b"]))) == []


def test_each_flaw_is_counted_without_quoting_a_text():
    train = rows(("secret", "x"), ("SECRET ", "y"), ("quiet", "x"), ("private", "y"), ("hidden", "x."))
    assert audit(Corpus.of("c", train, test=rows(("private", "y"), ("unknown", "z")))) == [
        "Duplicates: 1 row with the same or nearly the same text as an earlier row (kept).",
        "Overlap: 1 of 2 test rows with a copy among the training rows, which flatters the test scores.",
        "Conflicting labels: 1 text labelled in more than one way, most often as 'x', 'y'.",
        "Classes with only one training row, too few to learn from: 'x.'.",
        "Separate classes that differ only in punctuation: 'x', 'x.'.",
        "Test labels that training never saw, which count as wrong: 'z'.",
    ]


def test_the_order_of_several_labels_is_no_conflict():
    assert not any("Conflicting" in line for line in audit(Corpus.of("c", rows(("a", "x y"), ("a", "y x")))))


@pytest.mark.parametrize(
    ("train", "message"),
    [(Rows(), "no labelled rows"), (Rows(["a"]), "no labels"), (rows(("a", "x"), ("b", "x")), "only one class, 'x'")],
)
def test_a_classifier_needs_two_classes(train, message):
    with pytest.raises(TfmodelsError, match=message):
        require_classes(Corpus.of("c", train))


def test_a_feature_that_gives_the_label_away_is_named():
    labels = ["fees", "cards", "loans"] * 20
    cells = [
        {"outcome": f"{label} {row % 2}", "ticket": str(row), "plan": "ab"[row % 2]} for row, label in enumerate(labels)
    ]
    rows = Rows([f"text {chr(200 + row) * 3}" for row in range(60)], list(zip(labels)), features=cells)
    *others, finding = audit(Corpus.of("desk", rows, columns={"feature": ["Outcome", "Ticket", "Plan"]}))
    assert "'Outcome' nearly gives the label away" in finding
    assert not any("feature" in other for other in others)
