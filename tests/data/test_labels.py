import json

import pytest

from tfmodels.data.corpus import Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.renaming import match_spellings
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")


def table(*cells):
    return "text,label\n" + "".join(f'text {i},"{cell}"\n' for i, cell in enumerate(cells))


def doccano(*labels):
    return "".join(json.dumps({"text": f"text {i}", "label": names}) + "\n" for i, names in enumerate(labels))


def test_labels_are_kept_as_typed(load):
    typed = ["NA", "null", "007", "1.0", "1", "True", "None", "nan", "[other]"]
    assert load(table(*typed)).train.labels == [(label,) for label in typed]
    numbers = ["1.1", "1.10", "7", "true"]
    content = "\n".join(f'{{"text": "a", "label": {number}}}' for number in numbers)
    assert load(content, "a.jsonl").train.labels == [(number,) for number in numbers]


def test_spellings_merge_across_files_with_a_note(write, caplog):
    train = write(table("Billing", "billing", "billing ", "Café"))
    corpus = load_corpus(Source(data=train, test=write(table("BILLING", "BILLING", "cafe\u0301"), "test.csv")))
    assert corpus.train.labels == [("billing",)] * 3 + [("Café",)]
    assert corpus.test.labels == [("billing",), ("billing",), ("Café",)]
    assert "one class: read 'BILLING' as 'billing', 'Billing' as 'billing', 'billing ' as 'billing'" in caplog.text


def test_a_file_takes_the_spellings_of_a_model():
    rows = Rows(["", "", ""], [("lost  CARD",), ("new",), ("a", "A")])
    assert match_spellings(rows, ["Lost card", "a", "A"]).labels == [("Lost card",), ("new",), ("a", "A")]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (table("a,b", "a", "", "b, c", "c"), "a.csv"),
        (table("a|b", "a", "", "b|c", "c"), "a.csv"),
        (table("a; b", "a", "", "b; c;", "c"), "a.csv"),
        (table("['a', 'b']", "['a']", "[]", "['b', 'c']", "['c']"), "a.csv"),
        (table("a#b", "a", "", "b#c", "c"), "a.csv"),
        (table("['a'\n 'b']", "['a']", "[]", "['b' 'c']", "['c']"), "a.csv"),
        (table('{""choices"": [""a"", ""b""]}', "a", "", '{""choices"":[""b"",""c""]}', "c"), "a.csv"),
        ("text,a,b,c\nv,1,1,0\nw,1,0,0\nx,,,\ny,0,1,1\nz,0,0,1\n", "a.csv"),
        (doccano(["a", "b"], ["a"], [], ["b", "c"], ["c"]), "a.jsonl"),
        (doccano(["a", "b"], ["a"], None, ["b", "c"], ["c"]), "a.jsonl"),
        (table("a|b", "a", "  ", "b|c", "c"), "a.csv"),
        (table("a|b", "a", "|", "b|c", "c"), "a.csv"),
        ("text,a,b,c\nv,x,x,\nw,X,,\nx,,,\ny,,x,x\nz,,,x\n", "a.csv"),
        ("text,Labels,Labels\nv,a,b\nw,a,\nx,,\ny,b,c\nz,,c\n", "a.csv"),
        ("__label__a __label__b 1\n__label__a 2\n3\n__label__b __label__c 4\n__label__c 5", "a.txt"),
        ('[["1", ["a", "b"]], ["2", ["a", "A"]], ["3", []], ["4", ["b", "c"]], ["5", "c"]]', "a.json"),
    ],
)
def test_lists_of_labels_among_which_a_blank_row_is_unlabelled(content, name, load, caplog):
    corpus = load(content, name, text_columns=("1",), label_column="2") if name == "a.json" else load(content, name)
    assert corpus.multi_label
    assert corpus.train.labels == [("a", "b"), ("a",), ("b", "c"), ("c",)]
    assert corpus.unlabeled.ids == ["2"]
    assert "multi-label" in caplog.text


@pytest.mark.parametrize(
    "cells",
    [
        ["Fees, charges and rates", "Cards", "Fees, charges and rates"],
        ["Billing|Refund", "Billing|Invoice", "Cards|Lost", "Billing"],
        ["C#", "F#", "Issue #1", "C"],
        ["Cards, lost", "Cards, stolen", "Cards"],
    ],
)
def test_a_label_may_hold_a_separator(cells, load):
    corpus = load(table(*cells))
    assert not corpus.multi_label
    assert corpus.train.labels == [(cell,) for cell in cells]


def test_such_a_label_stays_whole_among_lists(load):
    assert load(table("a,b", "b,a", "a", "Tax, duty")).train.labels[-1] == ("Tax, duty",)


def test_weak_evidence_of_lists_names_the_flag(load):
    with pytest.warns(TfmodelsWarning, match="--label-separator ','"):
        assert not load(table("a", "b", "a,b")).multi_label


def test_the_flag_overrules_detection(load):
    assert load(table("a/b", "c"), label_separator="/").train.labels == [("a", "b"), ("c",)]
    assert load(table("a,b", "b,a", "a", "b"), label_separator="none").train.labels[0] == ("a,b",)


def test_lists_of_one_label_are_plain_labels(load):
    assert not load('{"text": "x", "label": ["a"]}\n{"text": "y", "label": ["b"]}', "a.jsonl").multi_label


@pytest.mark.parametrize("form", ["[{}, {}, {}]", "[{}.0, {}.0, {}.0]", '"[{} {} {}]"', '"[{}. {}. {}.]"'])
def test_multi_hot_lists_name_classes_by_position(form, load):
    def read(*rows):
        return load("".join(f'{{"text": "a", "labels": {form.format(*row)}}}\n' for row in rows), "a.jsonl")

    assert read((1, 0, 1), (0, 1, 0), (0, 0, 0)).train.labels == [("0", "2"), ("1",), ()]
    assert read((1, 0, 0), (0, 0, 0)).multi_label
    assert not read((1, 0, 0), (0, 0, 1)).multi_label


def test_the_label_flag_can_be_repeated(load):
    content = "text,first,second,urgent,vip\nv,a,b,yes,no\nw,c,,no,no\n"
    assert load(content, label_column=("first", "second")).train.labels == [("a", "b"), ("c",)]
    assert load(content, label_column=["urgent", "vip"]).train.labels == [("urgent",), ()]
    assert load(content, label_column=["urgent"]).train.labels == [("yes",), ("no",)]


def test_an_odd_mark_names_its_row(load):
    with pytest.raises(TfmodelsError, match=r"data row 11: .* 1 or 0; received 'maybe'"):
        load("text,a,b\n" + "v,1,0\n" * 10 + "w,maybe,1\n", label_column=("a", "b"))


@pytest.mark.parametrize(("numbers", "is_class"), [("0 1 2", False), ("1", True), ("0 1", True), ("-2 0 1 2", True)])
def test_minus_one_is_no_label_beside_class_numbers(numbers, is_class, load, caplog):
    content = "".join(f'{{"text": "a", "label": {number}}}\n' for number in ["-1", *numbers.split()])
    assert load(content, "a.jsonl", "optional").train.labels[0] == (("-1",) if is_class else ())
    assert ("-1 means no label" in caplog.text) != is_class


@pytest.mark.parametrize("cells", [("a", "b"), ("a|b", "b|a")])
def test_a_spreadsheet_error_is_no_label(cells, load):
    with pytest.warns(TfmodelsWarning) as caught:
        corpus = load(table(*cells, "#N/A", "#REF!"))
    assert (len(corpus.train), corpus.unlabeled.texts) == (2, ["text 2", "text 3"])
    assert "#N/A is no label, and stands in 2 rows" in str(caught[0].message)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("text,a,b\nv,1,1\nw,0,0\nx,,\ny,0,1\n", "a.csv"),
        ("text,a,b\nv,yes,yes\nw,no,no\nx,,\ny,no,yes\n", "a.csv"),
        (table("[1, 1]", "[0, 0]", "", "[0, 1]"), "a.csv"),
        (table("[1, 1]", "[0, 0]", "[]", "[0, 1]"), "a.csv"),
        (doccano([1, 1], [0, 0], [], [0, 1]), "a.jsonl"),
    ],
)
def test_a_row_of_zeros_is_a_negative_and_a_blank_one_is_not(content, name, load):
    corpus = load(content, name)
    assert corpus.multi_label
    assert (list(map(len, corpus.train.labels)), corpus.unlabeled.ids) == ([2, 0, 1], ["2"])


@pytest.mark.parametrize("part", ["validation", "test"])
@pytest.mark.parametrize(
    ("content", "name"),
    [
        (doccano(["a"], ["a", "b"]), "new.jsonl"),
        (table("a", "b", "a|b", "b|a"), "new.csv"),
        (table("['a']", "['a', 'b']"), "new.csv"),
    ],
)
def test_the_training_file_alone_decides_whether_rows_have_several_labels(part, content, name, write):
    corpus = load_corpus(Source(data=write(table("a", "b")), **{part: write(content, name)}))
    assert not corpus.multi_label
    assert corpus.train.labels == [("a",), ("b",)]
    assert getattr(corpus, part).classes == ["a", "b"]


def test_a_test_file_cannot_turn_minus_one_into_a_class(write):
    corpus = load_corpus(
        Source(data=write(table(-1, 0, 1, 2)), test=write(table(0, 1, -1), "test.csv")), labels="optional"
    )
    assert corpus.train.labels == [(), ("0",), ("1",), ("2",)]
    assert corpus.test.labels == [("0",), ("1",), ()]


def test_columns_with_different_values_are_targets_and_not_tags(write_csv, tmp_path):
    rows = [("a fee", "Fees, other", "x;y"), ("a card", "Cards", "y"), ("a loan", "", "z"), ("a gift", "", "")]
    path = str(write_csv(tmp_path / "a.csv", rows, ("text", "Main queue", "Tags")))
    with pytest.raises(TfmodelsError, match="--target 'Main queue' --target Tags"):
        load_corpus(Source(data=path, files=FileOptions(label_column=("Main queue", "Tags"))))
    corpus = load_corpus(Source(data=path, files=FileOptions(targets=("Main queue", "Tags"), label_separator=";")))
    assert [(name, view.multi_label, view.train.labels) for name, view in corpus.by_target.items()] == [
        ("main_queue", False, [("Fees, other",), ("Cards",)]),
        ("tags", True, [("x", "y"), ("y",), ("z",)]),
    ]
    assert corpus.unlabeled.texts == ["a gift"]
