import gzip
from email.message import EmailMessage

import pytest

from tfmodels.data.loading import load_corpus, stream_texts
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

BODY = "Die Gebühr ist zu hoch.\nFrom now on I pay less.\n\nFrom here on"
ROW = ["Gebühr für März", BODY, "kunde@example.org", "2025-03-04T09:10:40+01:00"]


def message(body=BODY, **content):
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["Date"] = ROW[0], '"Kunde, Ä" <Kunde@example.org>', "4 Mar 2025 09:10:40 +0100"
    mail.set_content(body, **content)
    return mail


def mbox(*messages, envelope=b"From kunde@example.org Tue Mar  4 09:10:44 2025\n"):
    return b"".join(envelope + bytes(mail).replace(b"\nFrom now", b"\n>From now") + b"\n" for mail in messages)


@pytest.fixture
def cells(write):
    def cells(content, name="a.eml"):
        columns, rows = stream_texts(write(content, name), FileOptions())
        assert columns == ["subject", "body", "sender", "date"]
        return [row for _, row in rows]

    return cells


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable"])
def test_a_message_is_decoded(charset, cte, cells):
    mail = message(charset=charset, cte=cte)
    assert cells(bytes(mail).replace(b"\n", b"\r\n"), "saved") == [ROW]


@pytest.mark.parametrize(
    "envelope", [b"From - Tue Mar 04 09:10:44 2025\r\n", b"From 17@xxx Tue Mar 04 09:10:44 +0000 2025\n"]
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_mailbox_has_a_row_for_each_message(envelope, pack, cells):
    assert cells(pack(mbox(message(), message(cte="base64"), envelope=envelope)), "Inbox") == [ROW] * 2


def test_the_body_is_what_a_mail_program_shows(cells):
    both, only_html, forward = message(), message(" "), message("See below")
    for mail in (both, only_html):
        mail.add_alternative("<p>as a page</p>", subtype="html")
        mail.add_attachment("a log", filename="log.txt")
        mail.add_attachment(b"\x89PNG", "image", "png")
    forward.add_attachment(message("My card is gone"))
    bodies = [body for _, body, _, _ in cells(mbox(both, only_html, forward), "a.mbox")]
    assert bodies == [BODY, "<p>as a page</p>", f"See below\n\n{ROW[0]}\n\nMy card is gone"]


@pytest.mark.parametrize("declared", [b"", b"charset=us-ascii", b"charset=unknown-8bit", b"charset=utf-8"])
def test_faulty_headers_lose_no_words(declared, cells):
    words = "Die Gebühr für März ist zu hoch"
    headers = b"Subject: %s\nFrom: a@@b <\nDate: soon\nContent-Type: text/plain; %s\n\n" % (words.encode(), declared)
    ((subject, body, _, date),) = cells(headers + words.encode("cp1252"))
    assert (subject, body, date) == (words, words, "")


def test_folders_are_labels_and_a_sender_is_none(write, tmp_path):
    write(bytes(message()), "mail/fees/1.eml")
    write("a note", "mail/fees/2.txt")
    write(mbox(message("lost"), message("stolen")), "mail/cards.mbox/mbox")
    rows = load_corpus(Source(data=str(tmp_path / "mail"))).train
    assert rows.texts == [f"{ROW[0]} lost", f"{ROW[0]} stolen", f"{ROW[0]} {BODY}", "a note"]
    assert rows.labels == [("cards",), ("cards",), ("fees",), ("fees",)]


@pytest.mark.parametrize("files", [["1.eml", "2.eml", "3.eml", "4.eml"], ["cur/1", "cur/2", "new/3", "new/4"]])
def test_an_inbox_has_no_labels(files, write, tmp_path):
    for number, name in enumerate(files):
        write(bytes(message(f"text {number}")).replace(b"Kunde@", b"%d@" % (number % 2)), f"in box/{name}")
    with pytest.raises(TfmodelsError, match=r"no column that looks like labels.*\n.*discover --data '.*in box'$"):
        load_corpus(Source(data=str(tmp_path / "in box")))


def test_typed_headers_do_not_make_a_text_mail(load):
    lines = ["From: savings", "To: current", "Subject: rent"]
    assert load("\n".join(lines), "a.txt", "ignored").train.texts == lines
