import json
import os
import subprocess
import sys
import threading
import tracemalloc

import pytest

from tfmodels.data.loading import load_corpus, load_labelled_file, stream_texts, with_trained_columns
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError, TfmodelsWarning

GAPS = "text,label\na,x\nb,\n\n,y\nc,y\n"
TRAINING_FLAGS = {"text_columns": ("ask",), "label_column": "area", "label_separator": "/"}


def test_required_labels_move_unlabelled_rows_aside(load, caplog):
    with pytest.warns(TfmodelsWarning, match="2 of 5 rows have no text"):
        corpus = load(GAPS)
    assert (corpus.train.texts, corpus.train.ids, corpus.unlabeled.texts) == (["a", "c"], ["0", "4"], ["b"])
    assert "1 training row without a label" in caplog.text


def test_optional_and_ignored_labels_keep_every_row(load):
    assert load(GAPS, labels="optional").train.labels == [("x",), (), (), ("y",), ("y",)]
    rows = load(GAPS, labels="ignored").train
    assert (rows.texts, rows.labels) == (["a", "b", "", "", "c"], [()] * 5)


def test_nothing_learns_from_unlabelled_test_rows(write):
    with pytest.warns(TfmodelsWarning, match="no text|Left out 1 validation or test row without a label"):
        corpus = load_corpus(Source(data=write("text,label\nd,x\n"), test=write(GAPS, "test.csv")))
    assert (corpus.test.texts, corpus.unlabeled.texts) == (["a", "c"], [])


def test_the_other_files_follow_the_training_file(write):
    source = Source(
        data=write("ask,reply,area,user\nlost card,sorry,cards,1\n"),
        validation=write('{"area": "fees", "reply": "no", "ask": "why pay"}', "validation.jsonl"),
        test=write("reply,area,ask\nok,cards,new card\n", "test.csv"),
        unlabeled=write("one, two\n\nthree\n", "more.txt"),
        files=FileOptions(text_columns=("ask",), label_column="area", group_column="user"),
    )
    corpus = load_corpus(source)
    assert (corpus.validation.texts, corpus.validation.labels) == (["why pay"], [("fees",)])
    assert (corpus.test.texts, corpus.unlabeled.texts) == (["new card"], ["one, two", "three"])


@pytest.mark.parametrize(
    ("file", "name"), [("My tickets (2).CSV.gz", "My-tickets-2"), ("工单.csv", "工单"), ("...csv", "data")]
)
def test_the_name_suits_a_folder(file, name, load):
    assert load("text,label\na,x\n", file).name == name


@pytest.mark.parametrize("source", [Source(dataset="trec", data="a.csv"), Source(dataset="trec", test="a.csv")])
def test_flags_that_clash(source):
    with pytest.raises(TfmodelsError, match="--data"):
        load_corpus(source)


def test_a_stream_has_every_row_with_its_cells(write):
    columns, rows = stream_texts(write("id,Text,id\n007, hi ,=1\n8,,x\n\n,,\n9,bye,\n\n"), FileOptions())
    assert columns == ["id", "Text", "id (column 3)"]
    assert list(rows) == [
        ("hi", ["007", " hi ", "=1"]),
        ("", ["8", "", "x"]),
        ("", ["", "", ""]),
        ("", ["", "", ""]),
        ("bye", ["9", "bye", ""]),
    ]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (b"", []),
        (b"refund\n\nhi, you\n\n", ["refund", "", "hi, you", ""]),
        (b"question\nhello\n", ["question", "hello"]),
        (b'"quoted" start\n[1] note\n', ['"quoted" start', "[1] note"]),
        (b"id,text\n", []),
        (b"id,message\n1,hi\n", ["hi"]),
        (b'{"text": "hi"}', ["hi"]),
        (b'["hi", "bye"]', ["hi", "bye"]),
        (b"caf\xe9\n", ["café"]),
    ],
)
def test_standard_input(content, texts, write, monkeypatch, streamed):
    with open(write(content)) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert streamed("-") == texts
        assert stdin.read() == ""  # It has been left open.


@pytest.mark.parametrize(("header", "row"), [("", "{}\n"), ("id,text\n", '1,"{}"\n'), ("", '{{"text": "{}"}}\n')])
def test_a_pipe_gives_each_row_as_it_arrives(header, row, monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w", buffering=1) as pipe:
        # A reader that waits for more input would hang; closing the pipe makes the test fail instead.
        (rescue := threading.Timer(20, pipe.close)).start()
        try:
            monkeypatch.setattr(sys, "stdin", stdin)
            pipe.write(header + row.format("first"))
            _, rows = stream_texts("-", FileOptions())
            assert next(rows)[0] == "first"
            pipe.write(row.format("second"))
            assert next(rows)[0] == "second"
            assert not pipe.closed
        finally:
            rescue.cancel()


def test_a_stream_does_not_hold_the_file(write):
    path = write("id,text\n" + f"1,{'word ' * 40}\n" * 50_000)
    _, rows = stream_texts(path, FileOptions())
    tracemalloc.start()
    try:
        assert sum(1 for _ in rows) == 50_000
        assert tracemalloc.get_traced_memory()[1] < os.path.getsize(path) / 10
    finally:
        tracemalloc.stop()


def test_reading_a_csv_imports_no_heavy_library(write):
    script = (
        "import sys; from tfmodels.data import audit, loading; loading.load_corpus(loading.Source(data=sys.argv[1]));"
        "print(*{'tensorflow', 'pandas', 'pyarrow', 'openpyxl', 'requests'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", script, write("text,label\na,x\n")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == ""


def trained_on(corpus, **flags):
    return with_trained_columns(FileOptions(**flags), json.loads(json.dumps({"columns": corpus.columns})))


def test_a_model_reads_files_by_its_training_columns(load, write, caplog, streamed):
    trained = load("ask,area,text,label\nlost card,a/b,sorry,x\n", **TRAINING_FLAGS)
    path = write("label,text,Area,ask\ny,fine,b/c,why pay\n", "later.csv")
    rows = load_corpus(Source(data=path, files=trained_on(trained))).train
    assert (rows.texts, rows.labels) == (["why pay"], [("b", "c")])
    assert "text from 'ask' as in training, label from 'Area' as in training" in caplog.text
    assert streamed(path, trained_on(trained)) == ["why pay"]
    assert streamed(path, trained_on(trained, text_columns=("text",))) == ["fine"]
    assert streamed(write("id,body\n1,hi\n"), trained_on(trained)) == ["hi"]


@pytest.mark.parametrize(("header", "later"), [("", "7,c,x\n"), ("id,text,text\n", "id,text,text\n7,c,x\n")])
def test_columns_that_were_given_by_number_are_remembered(header, later, load, write, streamed):
    options = trained_on(load(header + "1,a,y\n2,b,y\n", labels="ignored", text_columns=("3",)))
    assert streamed(write(later, "later.csv"), options) == ["x"]


def test_a_whole_file_keeps_every_row_and_its_cells(write):
    file = load_labelled_file(write(GAPS), FileOptions())
    assert (file.columns, file.cells[:3]) == (["text", "label"], [["a", "x"], ["b", ""], ["", ""]])
    rows = file.corpus.rows
    assert (rows.texts, rows.labels) == (["a", "b", "", "", "c"], [("x",), (), (), ("y",), ("y",)])


def test_the_fingerprint_follows_texts_labels_and_kept_columns(load):
    corpora = [load(f"text,label\n{row}\n") for row in ("a,x", "b,x", "a,y")]
    corpora.append(load("text,label\na,x\n", keep_columns=("label",)))
    assert len({corpus.fingerprint for corpus in corpora}) == 4
    assert load("label,text\nx,a\n", "other.csv").fingerprint == corpora[0].fingerprint
