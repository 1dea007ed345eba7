import pytest

from tfmodels.data.loading import stream_texts
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

ROWS = [f"my card {'is very ' * i}late,{'ab'[i % 2]}" for i in range(1, 9)]


@pytest.fixture
def read(write):
    def read(*lines):
        columns, rows = stream_texts(write("\n".join(lines)), FileOptions(text_columns=("1",)))
        return columns, len(list(rows))

    return read


@pytest.mark.parametrize("header", ["Subject,Kind", "Frage,Thema", "text,label"])
@pytest.mark.parametrize("row", ["Refund Request,Question", "Title,Category", "text,Topic"])
@pytest.mark.parametrize("place", [0, 5])
def test_a_row_of_data_never_replaces_the_header(header, row, place, read):
    assert read(header, *ROWS[:place], row, *ROWS[place:]) == (header.split(","), 9)


@pytest.mark.parametrize(
    "lines",
    [
        ["Frage,Thema", "wo ist sie,karte"],
        ["Nummer,Frage,Thema", "3384392,hallo,a", "k12,danke,b"],
        ["a,b,c", "1,2,3"],
        ["q1,q2", "1,2"],
        ["#,Frage,Thema", "1,hallo,a"],
        ["Timestamp,What can we help with today?", "2024/03/01 9:15:00 AM EST,my card never came here"],
        ["What went wrong?,Who should fix it?", *ROWS],
    ],
)
def test_the_first_full_row_is_the_header(lines, read):
    assert read(*lines) == (lines[0].split(","), len(lines) - 1)


@pytest.mark.parametrize(
    "lines",
    [
        ["lost card,a", *ROWS],
        ["my card was stolen today,rare", *ROWS],
        ["T-1,hello,a", "T-2,thanks,b"],
        ["hello,0", "thanks,1"],
        ["first without a label,", *ROWS],
        [*ROWS, "Refund Request,Question"],
    ],
)
def test_a_row_that_is_plainly_data_is_no_header(lines, read):
    columns, count = read(*lines)
    assert (columns[0], count) == ("column 1", len(lines))


def test_a_title_as_wide_as_the_table_is_counted(read):
    with pytest.warns(TfmodelsWarning, match="skipped 1 row above the header"):
        assert read("Tickets, March", "text,label", *ROWS) == (["text", "label"], 8)
