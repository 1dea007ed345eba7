import datetime
import math

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.data.corpus import Rows
from tfmodels.data.dates import DAY
from tfmodels.retrieval.options import Options
from tfmodels.retrieval.requests import make_request

MARCH = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC).timestamp()
CELLS = {
    "cost": ["9", "$1,200.50", "-3", "", "n/a"],
    "Preis": ["9,5", "1.200,50", "3", "", "10"],
    "due": ["31/01/2024", "01/02/2024", "", "02/02/2024 10:00", ""],
    "age>30": ["yes", "no", "no", "yes", "no"],
}


@pytest.fixture(scope="module")
def desk(toy):
    kept = [dict(zip(CELLS, row, strict=True)) for row in zip(*CELLS.values(), strict=True)]
    dates = [MARCH - 300 * DAY, MARCH - 1, MARCH + 3600, MARCH + DAY, math.nan]
    return toy(Rows(["the lift is stuck"] * 5, ids=list("abcde"), kept=kept, dates=dates))


def read(desk, line):
    return Options.read(tf.constant(line), "", desk.index.table, desk.columns, numbered=False)


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        (["cost>=9"], "ab"),
        (["cost > 9"], "b"),
        (["cost<9"], "c"),
        (["cost>-5", "cost<=9", "cost<100"], "ac"),
        (["Preis>9.4", "Preis<1200.5"], "ae"),
        (["due>2024-01-31"], "bd"),
        (["due<=2024-02-02", "age>30=yes"], "ad"),
        (["created=2024-03-01"], "c"),
        (["created>2024-02-29"], "cd"),
        (["created<=2024-03-01"], "abc"),
        (["created<2024-03-01T02:00+01:00"], "ab"),
    ],
)
def test_numbers_and_dates_are_compared(desk, where, ids):
    options = read(desk, make_request(where=where).strip("\n"))
    assert (options.error, b"".join(desk.index.table.ids[options.allowed])) == ("", ids.encode())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("where cost>=lots", "takes a number"),
        ("where created>=2024", "takes a date such as"),
        ("where owner>=1", "'where owner>='. The columns"),
        ("date yesterday", "received 'yesterday'"),
    ],
)
def test_a_wrong_option_is_named_and_finds_nothing(desk, line, cause):
    options = read(desk, line)
    assert cause in options.error.numpy().decode()
    assert not np.any(options.allowed)


@pytest.mark.parametrize("written", ["1969-12-31 23:59:59Z", "2000-02-29T12:00:07.5-03:30", "2100-03-01T00:01+0200"])
def test_times_are_read_as_python_reads_them(desk, written):
    assert read(desk, f"date {written}").date == math.floor(datetime.datetime.fromisoformat(written).timestamp())


def test_a_dated_query_finds_no_later_row_and_prefers_near_ones(desk):
    text = "the lift is stuck " * 4
    found = desk.search([make_request(text, own_id="c", date=MARCH), text])
    assert found["ids"][0, :4].tolist() == ["b", "a", "e", ""]
    days = np.array([1, 301, 365])  # from the end of that day; a row without a date counts as a year old
    np.testing.assert_allclose(found["scores"][0, :3] / found["scores"][1, 0], (1 + days / 30) ** -0.12, 1e-4)
    assert found["duplicates"][0, :4].tolist() == [True, True, True, False]


def test_where_ids_are_row_numbers_a_row_is_known_by_its_text_too(toy):
    numbered = toy(Rows(["lift stuck", "lift stuck again"]), numbered=True)
    found = numbered.search([*(make_request(text, own_id="0") for text in ("lift stuck", "stuck lift")), "1"])
    assert found["ids"][:2, 0].tolist() == ["1", "0"]
    assert found["scores"][2, 0] < 0.5
