import json

import pytest

from tfmodels.data.loading import load_corpus, load_labelled_file, with_trained_columns
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

ROWS = "text,topic\nlost it,0\nstolen,1\nwhy pay,2\nhello,3\nmoved,4\n"
MAP = '3,\n0,Cards\n1,cards \n2,"Fees, rates"\n'


@pytest.mark.parametrize(
    "table",
    [
        MAP,
        "old,new\n" + MAP,
        "topic;name;rows\n3;;1\n0;Cards;1\n1;Cards;1\n2;Fees, rates;1\n".encode("utf-16"),
    ],
)
def test_labels_are_renamed_merged_removed_or_left(table, load, write):
    corpus = load(ROWS, label_map=write(table, "map"))
    assert corpus.train.labels == [("Cards",), ("Cards",), ("Fees, rates",), ("4",)]
    assert (corpus.unlabeled.texts, corpus.multi_label) == (["hello"], False)


def test_other_files_and_later_ones_follow_the_map(write):
    later = write("text,topic\nold name,1\nnew name,Cards\nno name,3\n", "later.csv")
    with pytest.warns(TfmodelsWarning, match="Left out 1 validation or test row"):
        corpus = load_corpus(Source(data=write(ROWS), test=later, files=FileOptions(label_map=write(MAP, "map.csv"))))
    assert corpus.test.labels == [("Cards",), ("Cards",)]
    options = with_trained_columns(FileOptions(), json.loads(json.dumps({"columns": corpus.columns})))
    assert load_labelled_file(later, options).corpus.train.labels == [("Cards",), ("Cards",)]


def test_tags_and_named_sets_take_a_map(load, write):
    options = {"label_map": write("a,b\nc,\n", "map.csv"), "label_separator": "|"}
    corpus = load("text,label\none,a|b\ntwo,c|d\nthree,c\n", **options)
    assert (corpus.train.labels, corpus.unlabeled.texts) == ([("b",), ("d",)], ["three"])
    classes = load_corpus(Source(files=FileOptions(label_map=write("fees,refund\n", "map.csv")))).train.classes
    assert (len(classes), "fees" in classes) == (7, False)


def test_an_entry_that_matches_nothing_is_reported(load, write):
    with pytest.warns(TfmodelsWarning, match="no row has the label '9'"):
        load(ROWS, label_map=write(MAP + "9,Loans\n", "map.csv"))


@pytest.mark.parametrize(
    ("table", "message"),
    [("a,b\nc,d\n", "no label of the data"), ("0\n1\n", "two columns"), ("0,a\n0,b\n", "two new names: 'a', 'b'")],
)
def test_a_map_that_cannot_be_meant_is_refused(table, message, load, write):
    with pytest.raises(TfmodelsError, match=message):
        load(ROWS, label_map=write(table, "map.csv"))
