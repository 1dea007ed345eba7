import datetime
import gzip
import io
import json
import re
import tracemalloc
import warnings
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tfmodels.data.loading import load_corpus, stream_texts, with_trained_columns
from tfmodels.data.readers import records, streams, xlsx
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

ROWS = [
    ("I lost my card at the café", "card"),
    ("where is my refund", "refund"),
    ("the card won’t work", "card"),
    ("send the money back", "refund"),
    ("my card is broken", "card"),
    ("still no refund here", "refund"),
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def lines(pattern):
    return "".join(pattern.format(*row) + "\n" for row in ROWS)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def strict(content):
    usual, renamed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    namespaces = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    with zipfile.ZipFile(renamed, "w") as archive:
        for name in usual.namelist():
            archive.writestr(name, re.sub(namespaces, rb"purl.oclc.org/ooxml/\1", usual.read(name)))
    return renamed.getvalue()


BODY = lines("{},{}")
CLEAN = "text,label\n" + BODY
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FORMS = {
    "clean.csv": CLEAN,
    "capitals.CSV": "Text ,LABEL\n" + BODY,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.csv": CLEAN.encode("utf-16"),
    "utf-16-be-unmarked.csv": CLEAN.encode("utf-16-be"),
    "utf-32.csv": CLEAN.encode("utf-32"),
    "windows.csv": CLEAN.encode("cp1252"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.csv": CLEAN.replace(",", "\t"),
    "pipes.txt": CLEAN.replace(",", "|"),
    "spaced.csv": "text, label\n" + lines('"{}", "{}"'),
    "declared.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "title.csv": "Tickets, March\n\n" + CLEAN,
    "padded-title.csv": "Feedback,\n,\n" + CLEAN,
    "details.csv": "Subject,Ticket export\nDate,2024-03-01\n\n" + CLEAN,
    "unfamiliar.csv": "Kundenanfrage,Thema\n" + BODY,
    "unfamiliar-below-title.csv": "March export\n\nKundenanfrage,Thema\n" + BODY,
    "unfamiliar-below-details.csv": "Report:,Tickets\nBy:,Amy\n,\nKundenanfrage,Thema\n" + BODY,
    "form.csv": "What do you need help with?,Category\n" + BODY,
    "numbered.csv": "0,1\n" + BODY,
    "trailing-separators.csv": CLEAN.replace("\n", ",,\n"),
    "headerless.csv": BODY,
    "headerless-label-first.txt": lines("{1}\t{0}"),
    "records.jsonl": JSON_LINES,
    "lines.json": JSON_LINES.replace("\n", "\n\n"),
    "no-extension": JSON_LINES,
    "nested.jsonl": "".join(json.dumps({"ticket": {"body": a}, "label": b}) + "\n" for a, b in ROWS),
    "key-case.jsonl": JSON_LINES.replace('"text"', '"Text"', 2),
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"description": "export", "count": 6, "tickets": RECORDS}),
    "pairs.json": json.dumps(ROWS),
    "pairs-with-header.json": json.dumps([("text", "label"), *ROWS]),
    "columns.json": json.dumps({"text": TEXTS, "label": LABELS}),
    "pandas.json": json.dumps({"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))}),
    "pandas-index.json": json.dumps(dict(enumerate(RECORDS))),
    "pandas-split.json": json.dumps({"columns": ["text", "label"], "index": list(range(6)), "data": ROWS}),
    "records.yaml": lines("- text: {}\n  label: {}"),
    "fasttext.txt": lines("__label__{1} {0}"),
    "fasttext-label-last.train": lines("{0} __label__{1}"),
    "table.parquet": parquet(text=TEXTS, label=pyarrow.array(LABELS).dictionary_encode()),
    "struct.parquet": parquet(ticket=RECORDS),
    "strict.xlsx": strict(workbook(Data=[("text", "label"), *ROWS])),
    "encoded-twice.csv": CLEAN.encode().decode("cp1252"),
    "encoded-twice.jsonl": "".join(
        json.dumps({"text": a.encode().decode("latin-1"), "label": b}) + "\n" for a, b in ROWS
    ),
    "book.xlsx": workbook(Notes=[["Read me first"]], Data=[["Tickets"], [], ["Text", "Label"], *ROWS, [None, " "]]),
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_the_clean_file(name, zipped, pairs, write, streamed):
    content = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    if zipped:
        content, name = gzip.compress(content), name + ".gz"
    assert pairs(content, name) == ROWS
    assert list(filter(None, streamed(write(content, name)))) == TEXTS


def test_one_line_says_what_was_decided(load, caplog):
    load(("Export\n" + CLEAN.replace(",", ";")).encode("cp1252"))
    (note,) = caplog.messages
    assert note.endswith(
        "data.csv (semicolon-separated, Windows-1252, header below 1 title row): 6 rows; "
        "text from 'text', label from 'label'."
    )


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1251", ["Я потерял свою карту вчера вечером", "Где мои деньги за возврат товара"]),
        ("gbk", ["我的银行卡丢了，请帮我挂失", "退款什么时候可以到账，我已经等了很久"]),
        ("cp932", ["カードをなくしてしまいました", "返金はいつになりますか、教えてください"]),
        ("cp949", ["카드를 잃어버렸습니다 도와주세요", "환불은 언제 받을 수 있나요"]),
        ("cp1250", ["Zgubiłem kartę, proszę ją zablokować", "Gdzie są moje pieniądze"]),
        ("cp1250", ["Ztratil jsem kartu, můžete ji zrušit", "Kdy přijdou peníze zpět"]),
        ("cp1254", ["Kartımı kaybettim, lütfen kapatın", "İade ne zaman hesabıma geçer, teşekkürler"]),
        ("mac_roman", ["J’ai perdu ma carte à l’aéroport", "Où est passé mon remboursement"]),
    ],
)
def test_other_encodings_are_guessed_with_a_warning(encoding, texts, load):
    with pytest.warns(TfmodelsWarning, match="--encoding"):
        assert load("\n".join(texts).encode(encoding), "a.txt", "ignored").train.texts == texts


@pytest.mark.parametrize("text", ["Größe „Fuß“ geändert", "¿Dónde está? £5 – não", "Blåbær på øya"])
def test_western_text_needs_no_flag(text, load):
    assert load(text.encode("cp1252"), "a.txt", "ignored").train.texts == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("word", ["café", "£5", "€20", "won’t", "naïve", "Müller", "señor", "25°", "–", "½"])
def test_a_single_character_beyond_ascii_is_read_right(word, encoding, pairs):
    rows = [("where is my refund", "a"), (f"it says {word} here", "b")]
    warnings.filterwarnings("ignore", ".*Windows-1250 is a guess")  # It has ü and é where Windows-1252 does.
    assert pairs("text,label\n{},{}\n{},{}\n".format(*rows[0], *rows[1]).encode(encoding)) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_encoding_is_judged_where_ascii_ends(encoding, pack, pairs):
    content = "text,label\n" + ("plain words " * 1000 + ",a\n") * 1000 + "déjà vu,b\n"
    assert pairs(pack(content.encode(encoding)))[-1] == ("déjà vu", "b")


def test_a_pipe_that_begins_in_ascii_is_read_as_utf_8(write, monkeypatch):
    content = "text,label\n" + "plain words,a\n" * 10_000 + "déjà vu,b\n"
    with open(write(content)) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert load_corpus(Source(data="-")).train.texts[-1] == "déjà vu"


@pytest.mark.parametrize("text", ["a\x00b", "\x1b[1m bold", '<meta charset="koi8-r">', "é <meta charset=windows-1252>"])
def test_a_text_does_not_change_the_encoding(text, pairs):
    assert pairs(f"text\tlabel\nwhere is my refund\ta\n{text}\tb\n", "a.tsv")[-1] == (text, "b")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("control", ["\0", "\0\0\0", "\x1b[1m"])
def test_a_control_character_does_not_hide_the_encoding(control, encoding, pairs):
    assert pairs(f"text,label\nit won’t{control} work,a\n".encode(encoding)) == [(f"it won’t{control} work", "a")]


@pytest.mark.parametrize("row", [b"caf\xe9 ab,card\n", b"caf\xe9 a\x00b,card\n", b"caf\xe2\x80 ab,card\n"])
def test_a_few_bad_bytes_leave_the_other_rows_alone(row, pairs):
    with pytest.warns(TfmodelsWarning, match="first on line 8"):
        *sound, (damaged, _) = pairs(CLEAN.encode() + row)
    assert sound == ROWS
    assert damaged.startswith("caf\ufffd")


def test_flags_settle_the_encoding_and_the_separator(pairs):
    assert pairs("text~label\nкарта~a\n".encode("koi8-r"), encoding="koi8-r", separator="~") == [("карта", "a")]
    assert pairs(CLEAN.replace(",", "\t").encode("utf-16"), encoding="utf-16", separator="\\t") == ROWS


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "a.csv", {}, "no rows"),
        ("text,label\n", "a.csv", {}, "no rows"),
        ("[]", "a.json", {}, "no rows"),
        (CLEAN + "hello, world,card\n", "a.csv", {}, "line 8 has 3 cells where 2"),
        ("text,label,note\nhi there,a,\nhello, world,a,\nbye now,b,\n", "a.csv", {}, "line 3 has 4 cells"),
        (CLEAN + '"cut off in\nthe middle', "a.csv", {}, "line 8 opens a quote"),
        ('label,text\na,"Hi\nmy card\nis "lost" now"\nb,bye\n', "a.csv", {}, "line 2 opens a quote"),
        (CLEAN.encode("cp1252"), "a.csv", {"encoding": "utf-8"}, "line 2 is not valid utf-8"),
        (CLEAN, "a.csv", {"encoding": "base64"}, "--encoding base64 is not known"),
        (CLEAN, "a.csv", {"separator": "::"}, "one character"),
        (JSON_LINES + '{"text": "cut', "a.jsonl", {}, "line 7, column 10 is not valid JSON"),
        ("[" * 100_000, "a.json", {}, "nested too deeply"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "a.json", {}, "'train', 'test'"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", {}, "unfinished gzip"),
        (FORMS["table.parquet"][:-20], "a.parquet", {}, "unfinished Parquet"),
        (FORMS["book.xlsx"][:-200], "a.xlsx", {}, "damaged"),
        ("nlu:\n- intent: a\n examples: b\n", "a.yml", {}, "line 3 cannot be read as YAML"),
        ("a: &a [x, x]\nb: [*a, *a]\n", "a.yml", {}, "line 2 cannot be read as YAML: aliases"),
        ("- " * 2000, "a.yml", {}, "cannot be read as YAML"),
        (CLEAN.encode("utf-16")[:-1], "a.csv", {}, "not valid UTF-16"),
        ("Report,Tickets\n,\n" + CLEAN, "a.csv", {}, "header could be row 1 or 3"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "a.xls", {}, "Office file"),
        (bytes(range(256)) * 8, "a.csv", {}, "binary file"),
        ("<!DOCTYPE html>\n<title>Sign in</title>\n", "a.csv", {}, "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, name, options, message, load):
    with pytest.raises(TfmodelsError, match=message):
        load(content, name, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TfmodelsError, match=r"absent\.csv does not exist"):
        load_corpus(Source(data=str(tmp_path / "absent.csv")))


def test_a_quoted_cell_holds_a_comma_a_quote_and_a_line_break(pairs):
    assert pairs(CLEAN + '"Hi,\r\nmy ""gold"" card",card\n')[6:] == [('Hi,\r\nmy "gold" card', "card")]


@pytest.mark.parametrize(
    "texts",
    [['"open only', "plain", "more"], ['"open', "between", 'a pipe of 5"'], ['say "hi" now', '"Whole"', '"a" b']],
)
def test_quotes_in_a_tsv_merge_no_rows(texts, pairs):
    assert pairs("text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts), "a.tsv") == [(t, "a") for t in texts]


def test_stray_quotes_in_a_csv_are_kept_as_text(pairs):
    content = 'text,label\n"open only,a\nplain,b\n"x, y",a\n"Hi" she said,b\n"a \\"b\\", c","a" \n'
    with pytest.warns(TfmodelsWarning, match="stray quotes in 3 rows .first on line 2"):
        read = pairs(content)
    assert read == [('"open only', "a"), ("plain", "b"), ("x, y", "a"), ('"Hi" she said', "b"), ('a "b", c', "a")]


def test_lines_that_each_reopen_a_quote_stay_rows(pairs):
    with pytest.warns(TfmodelsWarning, match="stray quotes in 5,000 rows"):
        assert pairs("text,label\n" + 'a","b\n' * 5000) == [('a"', '"b')] * 5000


def test_two_stray_quotes_that_meet_are_reported(load):
    with pytest.warns(TfmodelsWarning, match="stray quotes in 1 row .first on line 2"):
        load('text,label\n"open,a\nbetween,b\na pipe of 5",a\n')


def test_joined_files_lose_their_second_header(pairs):
    with pytest.warns(TfmodelsWarning, match="repeats its header"):
        assert pairs(CLEAN.encode("utf-8-sig") * 2) == ROWS * 2


def test_short_rows_are_reported(load):
    with pytest.warns(TfmodelsWarning, match="too few cells in 1 row .first on line 8"):
        assert load(CLEAN + "alone\n", labels="optional").train.texts[-1] == "alone"


def test_a_label_that_is_also_a_column_name_makes_no_header(pairs):
    rows = [("why so slow", "question"), ("it is broken", "complaint"), ("how do I pay", "question")] * 2
    assert pairs("".join(f"{text},{label}\n" for text, label in rows)) == rows


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_prose_is_not_taken_for_a_table(name, load):
    texts = ["Hello, my card is lost", "no comma", "[urgent] one, two, three", "a\x0cb\x85c\u2028d", "Thanks; bye"]
    assert load("\n".join(texts), name, "optional").train.texts == texts
    assert load("text\n" + "\n".join(texts), name, "optional").train.texts == texts


def test_the_separator_flag_where_it_never_occurs(load, pairs):
    assert pairs(CLEAN, separator=";") == ROWS
    assert load("a, b\nc, d\n", labels="ignored", separator="tab").train.texts == ["a, b", "c, d"]


@pytest.mark.parametrize("header", ["Customer message", "customer_words", '"Text"'])
def test_the_header_of_a_single_column(header, load):
    assert load(f"{header}\nhello, you\nbye now\n", labels="ignored").train.texts == ["hello, you", "bye now"]


def test_lines_that_all_hold_a_comma_stay_whole(load):
    texts = ["Hi, my card is lost", "Hello, where is it", "Sorry, wrong chat", "Well, that failed"]
    assert load("\n".join(texts), "a.txt", "optional").train.texts == texts


def test_json_of_classes_and_their_texts(pairs):
    assert pairs('{"card": ["a b", "c d"], "fee": ["e f"]}', "a.json") == [
        ("a b", "card"),
        ("c d", "card"),
        ("e f", "fee"),
    ]


def test_json_keeps_late_keys_and_mends_half_an_emoji(load):
    corpus = load('{"text": "x"}\n' * 1500 + '{"text": "\\ud83d\\udcb3 \\ud83d", "label": "a"}', "a.jsonl", "optional")
    assert (corpus.train.texts[-1], corpus.train.labels[-1]) == ("💳 \ufffd", ("a",))


def test_xlsx_cells_read_as_they_look(pairs, write):
    rows = [["text", "label", "day"], ["=) thanks", 7, datetime.date(2024, 3, 1)], ["a_x000D_\nb", True], [42, "007"]]
    assert pairs(workbook(Data=rows), "a.xlsx") == [("=) thanks", "7"), ("a\r\nb", "TRUE"), ("42", "007")]
    _, read = stream_texts(write(workbook(Data=rows), "a.xlsx"), FileOptions())
    assert next(read)[1] == ["=) thanks", 7, "2024-03-01"]


def test_a_second_sheet_of_data_is_not_dropped_silently(pairs):
    with pytest.warns(TfmodelsWarning, match="only the sheet 'May' was read, not 'June'"):
        assert pairs(workbook(May=[("text", "label"), *ROWS], June=[("text", "label"), ROWS[0]]), "a.xlsx") == ROWS


def test_parquet_lists_and_nulls(load):
    with pytest.warns(TfmodelsWarning, match="1 of 3 rows have no text"):
        corpus = load(parquet(text=["a", None, "c"], labels=[[1, 2], [1], None]), "a.parquet")
    assert (corpus.rows.texts, corpus.rows.labels) == (["a", "", "c"], [("1", "2"), ("1",), ()])
    assert (corpus.train.texts, corpus.unlabeled.texts) == (["a"], ["c"])
    assert corpus.multi_label


def test_a_folder_for_each_class(write, tmp_path):
    write("déjà\nvu".encode("cp1252"), "mail.v2/card/1.txt")
    write(gzip.compress(b"lost it"), "mail.v2/card/old/2.txt.gz")
    write("money back".encode("utf-16"), "mail.v2/refund/3")
    write(b"\x00\x01", "mail.v2/refund/.DS_Store")
    write(b"%PDF-1.4", "mail.v2/refund/scan.pdf")
    with pytest.warns(TfmodelsWarning, match="scan.pdf"):
        corpus = load_corpus(Source(data=f"{tmp_path}/mail.v2/", files=FileOptions(id_column="file")))
    assert corpus.name == "mail.v2"
    assert corpus.train.texts == ["déjà\nvu", "lost it", "money back"]
    assert corpus.train.labels == [("card",), ("card",), ("refund",)]
    assert corpus.train.ids == ["card/1.txt", "card/old/2.txt.gz", "refund/3"]


@pytest.mark.parametrize(
    ("files", "message"),
    [(["train/a/1.txt", "test/a/1.txt"], "splits, not classes"), (["train.csv", "test.csv"], "folder of tables")],
)
def test_other_folders_are_not_taken_for_classes(files, message, write, tmp_path):
    for name in files:
        write(CLEAN, name)
    with pytest.raises(TfmodelsError, match=message):
        load_corpus(Source(data=str(tmp_path)))


def test_a_long_text_is_read_whole(pairs):
    text = "many, many words\n" * 60_000 + "end"
    assert pairs(f'text,label\n"{text}",a\nshort,b\n') == [(text, "a"), ("short", "b")]


@pytest.mark.parametrize(
    ("start", "name"), [("", "a.txt"), (CLEAN, "a.csv"), (CLEAN * 200, "a.csv"), (JSON_LINES, "a")]
)
def test_an_endless_line_is_refused_before_its_end(start, name, load):
    # The damaged ending would raise another error, were it ever reached.
    content = gzip.compress(start.encode()) + gzip.compress(b"a" * 2**20) * 1000 + b"damaged"
    with pytest.raises(TfmodelsError, match=f"over the limit of {MAX_ROW_CHARACTERS:,} characters"):
        load(content, name + ".gz")


def test_an_endless_quote_is_refused(load):
    content = gzip.compress(b'text,label\n"') + gzip.compress((b"a" * 1023 + b"\n") * 1024) * 1000 + b"damaged"
    with pytest.raises(TfmodelsError, match="line 2 opens a quote"):
        load(content, "a.csv.gz")


def test_formats_that_are_read_whole_have_limits(load, monkeypatch):
    monkeypatch.setattr(records, "MAX_JSON_CHARACTERS", 100)
    for module in (streams, xlsx):
        monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 100)
    for content in (FORMS["array.json"], FORMS["book.xlsx"], gzip.compress(FORMS["table.parquet"])):
        with pytest.raises(TfmodelsError, match="over the limit of 100 "):
            load(content, "data")


def test_a_zip_archive_is_told_from_a_workbook(load):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", CLEAN)
    with pytest.raises(TfmodelsError, match="Unpack it"):
        load(file.getvalue(), "a.zip")


def test_blank_rows_below_a_table_are_counted(load):
    with pytest.warns(TfmodelsWarning, match="ends with 2 rows .first on line 8"):
        assert load(CLEAN + ",\n\n , \n", labels="ignored").train.texts == TEXTS


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "texts",
    [
        ["I lost 1,000 dollars", "the fee was 2,500 pesos", "send 3,000 to savings"],
        ["I paid $1,000", "it cost 12,500", "2,000 went missing"],
        ["es fehlen 2,50 Euro", "noch 1,5 Tage", "etwa 0,3 Prozent"],
    ],
)
def test_commas_in_numbers_make_no_columns(texts, name, load):
    assert load("\n".join(texts), name, "optional").train.texts == texts


def sheet_with(change, rows=(("text", "label"), *ROWS)):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Data=rows)))
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_merged_cell_counts_for_its_rows_and_a_merged_title_stays_one(pairs):
    def merge(sheet):
        for cells in ("A1:B1", "B3:B5", "B6:B8"):
            sheet.merge_cells(cells)

    rows = sorted(ROWS, key=lambda row: row[1])
    assert pairs(sheet_with(merge, [["Anfragen"], ["Frage", "Thema"], *rows]), "a.xlsx") == rows


def test_a_sheet_costs_what_its_filled_cells_do(load):
    content = sheet_with(lambda sheet: [sheet.cell(2**20, 2**14, "x"), sheet.cell(10**6, 1, "far below")])
    tracemalloc.start()
    try:
        with pytest.warns(TfmodelsWarning, match="skipped 1 cell far to the right"):
            assert load(content, "a.xlsx", "ignored").train.texts == [*TEXTS, "far below"]
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_cells_strewn_over_a_sheet_are_refused(load):
    with pytest.raises(TfmodelsError, match="blank cells"):
        load(sheet_with(lambda sheet: [sheet.cell(90 * i, 90 * i, "x") for i in range(1, 150)]), "a.xlsx")


@pytest.mark.parametrize("labels", [[1, 0, -1], [[1], [0], []]])
def test_parquet_classes_take_the_names_in_the_schema(labels, write):
    kind = {"names": ["card", "fee"], "_type": "ClassLabel"}
    feature = {"feature": kind, "_type": "Sequence"} if labels[0] == [1] else kind
    metadata = {"huggingface": json.dumps({"info": {"features": {"text": {"_type": "Value"}, "label": feature}}})}
    table = pyarrow.table({"text": TEXTS[:3], "label": labels}, metadata=metadata)
    pyarrow.parquet.write_table(table, path := write("", "a.parquet"))
    assert load_corpus(Source(data=path), labels="optional").train.labels == [("fee",), ("card",), ()]
    # A model that was trained on the numbers is still scored on them.
    numbered = Source(data=path, files=with_trained_columns(FileOptions(), {"labels": ["0", "1"]}))
    assert load_corpus(numbered, labels="optional").train.labels[:2] == [("1",), ("0",)]
