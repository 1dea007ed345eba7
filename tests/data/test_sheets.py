import pytest

from tfmodels import review
from tfmodels.commandline.flags import source
from tfmodels.data.loading import load_corpus
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

INBOX = 'id,body\n007,"my card\r\nis lost"\n008,=why this fee\n009,where is my refund\n010,where is my refund\n'
HEADER = "id,body,label,row,suggested,confidence\n"


@pytest.fixture
def read(write):
    def read(*files):
        paths = [write(content, f"{number}.csv") for number, content in enumerate(files)]
        flags = review.parser.parse_args(["--find=next", *(f"--data={path}" for path in paths)])
        return load_corpus(source(flags)).rows

    return read


def test_sheets_add_up_as_a_spreadsheet_saved_them(read):
    first = HEADER + '7,"my card\nis lost",card,0,,\n8,\'=why this fee,card,1,,\n'
    second = (
        HEADER + "10,where is my refund,refund,3,card,0.5\n8,'=why this fee,fees,1,card,0.6\n7,my card is lost,,0,,\n"
    )
    rows = read(INBOX, first, second.replace(",", ";").encode("utf-16"))
    assert rows.labels == [("card",), ("fees",), (), ("refund",)]
    assert rows.texts == ["my card\r\nis lost", "=why this fee", "where is my refund", "where is my refund"]


def test_a_sheet_by_itself_gives_the_typed_labels_and_not_the_suggested(read):
    assert read(HEADER + "1,a b c,x,0,y,0.5\n2,d e f,,1,y,0.5\n").labels == [("x",), ()]


def test_a_correction_finds_its_text_in_a_file_that_was_sorted(read):
    file = "ask,area\n" + "".join(f"this is text {word},{'xy'[i % 2]}\n" for i, word in enumerate("abcd"))
    assert read(file, "ask,area,row,suggested\nthis is text c,y,0,y\n").labels == [("x",), ("y",), ("y",), ("y",)]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("8,why this fee,,1,fees,0.9\n", "changes no label"),
        ("8,why this fee,fees,1,,\n9,edited,fees,2,,\n", "skipped 1 row whose text is not in the file: 'edited'"),
    ],
)
def test_work_that_does_not_arrive_is_reported(sheet, message, read):
    with pytest.warns(TfmodelsWarning, match=message):
        read(INBOX, HEADER + "7,my card is lost,card,0,,\n", HEADER + sheet)


@pytest.mark.parametrize("other", ["body,label\nsomething else,a\n", "text,label\nwhere is my refund,a\n"])
def test_another_file_is_no_sheet(other, read):
    with pytest.raises(TfmodelsError, match="first --data"):
        read(INBOX, other)
