import datetime
import math

import pytest

from tfmodels.data.dates import find_creation_column, parse_dates
from tfmodels.data.loading import load_corpus, load_labelled_file, with_trained_columns
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError

MOMENTS = [datetime.datetime(*numbers, tzinfo=datetime.UTC) for numbers in [(2020, 1, 2, 0, 52), (2021, 3, 25, 14, 5)]]
SECONDS = [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-01-02T00:52:00Z", "2021-03-25 14:05"),
        ("2020-01-02T01:52:00.000+0100", "2021-03-25 09:05:00 -05:00"),
        ("2020/1/2 0:52", "2021.03.25 15:05 CET"),
        ("02/Jan/20 00:52", "25/Mar/21 14:05"),
        ("02/ene/20 12:52 AM", "25/Mär/21 2:05 PM"),
        ("Thu, 2 Jan 2020 06:22:00 +0530", "March 25th, 2021 at 2:05 p.m."),
        ("Thu Jan 02 00:52:00 UTC 2020", "mar. 25 mars 2021 16:05 GMT+2"),
        ("02.01.2020 00:52", "25.03.2021 14:05"),
        ("1/2/20 12:52 AM", "3/25/21 2:05 PM"),
        ("43832.036111111", "44280,586805556"),
        ("1577926320", "1616681100000"),
        ("2020年1月2日 00:52", "2021年3月25日 14:05"),
    ],
)
def test_dates_as_people_save_them_give_one_result(cells):
    assert parse_dates(cells, "Created")[0].tolist() == SECONDS


def test_what_is_no_date_is_nan():
    cells = ["", "n/a", "0000-00-00", "2020-13-45", "may 12", "17", "9" * 50, "1/1/99999999999999999999"]
    assert all(map(math.isnan, parse_dates(cells, "Created")[0]))


def test_an_order_that_the_column_does_not_prove_is_asked_for_or_remembered():
    with pytest.raises(TfmodelsError, match="'01/02/2020' in Created have the day or the month first"):
        parse_dates(["01/02/2020", "03/03/2020"], "Created")
    with pytest.raises(TfmodelsError, match="mixes dates"):
        parse_dates(["13/02/2020", "02/13/2020"], "Created")
    assert parse_dates(["01/02/2020 00:52"], "Created", "month first")[0].tolist() == SECONDS[:1]
    assert parse_dates(["01/02/2020", "13/02/2020"], "Created", "month first")[1] == "day first"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (["Updated", "Created", "Resolved"], "Created"),
        (["Date received", "Date sent to company"], "Date received"),
        (["Account created", "fields.created"], "fields.created"),
        (["Wann"], "Wann"),
        (["Due date"], None),
        (["Date of birth"], None),
        (["Start", "Visit"], None),
    ],
)
def test_only_an_evident_date_of_creation_is_chosen(header, expected):
    samples = {name: ["2020-01-02", "2021-03-25"] for name in header}
    samples |= {"order": ["43832", "44280"], "version": ["1.2.10", "2.10.11"]}
    assert find_creation_column(samples) == (expected, header)


def test_a_file_is_read_with_its_dates_and_later_ones_by_its_order(write_csv, tmp_path, caplog):
    rows = [("lost card", "card", "02/01/2020 00:52"), ("high fee", "fee", "25/03/2021 14:05"), ("a fee", "fee", "")]
    path = str(write_csv(tmp_path / "a.csv", rows, ("text", "label", "Opened")))
    with caplog.at_level("INFO"):
        corpus = load_corpus(Source(data=path))
    assert corpus.rows.dates[:2] == SECONDS
    assert "date from 'Opened'" in caplog.text
    assert "for 1 row" in caplog.text
    assert "date" not in load_corpus(Source(data=path, files=FileOptions(date_column="none"))).columns

    later = str(write_csv(tmp_path / "b.csv", rows[:1], ("text", "label", "Opened")))
    options = with_trained_columns(FileOptions(), {"columns": corpus.columns})
    assert load_labelled_file(later, options).corpus.rows.dates == SECONDS[:1]
