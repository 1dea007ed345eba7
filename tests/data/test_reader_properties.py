import contextlib
import csv
import io
import json

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tfmodels.data.loading import stream_texts
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError

pytestmark = pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning")

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)
TEXTS = st.text("ab ,;|\"'\\\r\n{[=é我💳\x85\u2028", max_size=20)
ROWS = st.lists(st.tuples(TEXTS, st.sampled_from(["x", "NA", "007", "two words"])), max_size=12).map(
    lambda rows: [("first", "x"), *rows]
)


def assert_read_back(corpus, rows):
    """Every row is in the table, and those with a text are learned from."""
    assert corpus.rows.texts == [text.strip() for text, _ in rows]
    assert corpus.rows.labels == [(label,) for _, label in rows]
    assert corpus.train.texts == list(filter(None, corpus.rows.texts))


@seeded
@given(
    rows=ROWS,
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    step=st.sampled_from([1, -1]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(load, rows, separator, quoting, encoding, step):
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows(row[::step] for row in [("text", "label"), *rows])
    assert_read_back(load(file.getvalue().encode(encoding)), rows)


@seeded
@given(rows=ROWS, as_lines=st.booleans(), escaped=st.booleans())
def test_whatever_a_json_writer_wrote_is_read_back(load, rows, as_lines, escaped):
    records = [json.dumps({"text": text, "label": label}, ensure_ascii=escaped) for text, label in rows]
    assert_read_back(load("\n".join(records) if as_lines else "[" + ",\n".join(records) + "]", "a.json"), rows)


@seeded
@given(texts=st.lists(st.text('ab ",', max_size=6), min_size=1, max_size=10))
def test_no_quotes_change_the_rows_of_a_tsv(load, texts):
    corpus = load("text\tlabel\nfirst\t0\n" + "".join(f"{text}\t{i}\n" for i, text in enumerate(texts, 1)), "a.tsv")
    assert corpus.rows.labels == [(str(row),) for row in range(len(texts) + 1)]


LOOKALIKES = [
    "",
    "text",
    "label",
    "Refund Request",
    "Question",
    "Subject",
    "1,000",
    "k12",
    "2024",
    "By:",
    "a, b",
    "sep=;",
]
CELLS = st.one_of(st.sampled_from(LOOKALIKES), TEXTS)
HEADERS = [["text", "label"], ["Subject", "Kind"], ["Frage", "Thema"], ["a", "b", "c"], ["", "Message", "Team"]]


@settings(seeded, max_examples=300)
@given(
    header=st.sampled_from(HEADERS),
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
)
def test_a_table_with_a_header_gives_back_every_row_or_an_error(write, header, rows, separator):
    rows = [row[: len(header)] for row in rows]
    # The two kinds of row that are skipped, each with a warning.
    assume(header not in rows and "".join(rows[-1]).strip())
    csv.writer(file := io.StringIO(), delimiter=separator).writerows([header, *rows])
    with contextlib.suppress(TfmodelsError):
        _, stream = stream_texts(write(file.getvalue()), FileOptions(text_columns=("2",)))
        read = [cells for _, cells in stream]
        # Names that come again in their columns pass for data, which adds a row and loses none.
        assert [[cell.strip() for cell in row] for row in read[read[0] == header :]] == [
            [cell.strip() for cell in row] for row in rows
        ]


PIECES = [b"text", b"label", b"__label__a", b"sep=", b"null", b"1", b"\xff\xfe", b"\xef\xbb\xbf", b"\x1f\x8b", b"\xe9"]


@settings(seeded, max_examples=400)
@given(
    pieces=st.lists(st.sampled_from([*PIECES, *(bytes([byte]) for byte in b' ,;\t"\r\n{}[]:\\\x00a')]), max_size=30),
    name=st.sampled_from(["a.csv", "a.txt", "a.json"]),
)
def test_any_bytes_are_read_or_refused_with_a_message(load, write, pieces, name):
    content = b"".join(pieces)
    with contextlib.suppress(TfmodelsError):
        rows = load(content, name).rows
        assert len(rows.texts) == len(rows.labels) == len(rows.ids) > 0
    with contextlib.suppress(TfmodelsError):
        columns, stream = stream_texts(write(content, name), FileOptions())
        for text, cells in stream:
            assert text.encode().decode() == text
            assert len(cells) == len(columns)
