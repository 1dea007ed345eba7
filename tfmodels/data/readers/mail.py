"""Mail files: one message, as in .eml, or many, as in mbox."""

import contextlib
import datetime
import email.policy
import email.utils
import io
import re
from collections.abc import Iterable, Iterator
from email.message import Message
from functools import partial
from pathlib import Path

from tfmodels.data.readers.streams import ByteStream, detect_encoding, open_bytes
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, Cells, Table, check_limit
from tfmodels.errors import TfmodelsError

COLUMNS = ("subject", "body", "sender", "date")
MAX_MESSAGE_BYTES = 250_000_000

_BOM = b"\xef\xbb\xbf"
# The line above each message of an mbox. Its time tells it from a line of a body that was not escaped.
_ENVELOPE = re.compile(rb"From .{0,300} \w{3} +\d\d? +\d\d?:\d\d\b.{0,40}\d{4}.{0,40}$")
_HEADERS = re.compile(rb"(?:[!-9;-~]++:.*+\n(?:[ \t].*+\n)*+)++")
_SOFTWARE_HEADER = re.compile(rb"^(?:received|message-id|mime-version|return-path):", re.IGNORECASE | re.MULTILINE)
# Mail programs declare these, and write the characters of the larger set.
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949"}


def is_mail(stream: ByteStream) -> bool:
    """Returns whether a file begins as a mailbox does, or with headers that no person would have typed."""
    head = stream.head.removeprefix(_BOM).lstrip().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if headers := _HEADERS.match(head):
        is_named = stream.name.lower().removesuffix(".gz").endswith(".eml")
        return is_named or bool(_SOFTWARE_HEADER.search(headers[0]))
    first, _, rest = head.partition(b"\n")
    is_envelope = _ENVELOPE.match(first) or (first.startswith(b"From ") and ".mbox" in stream.name.lower())
    return bool(is_envelope and _HEADERS.match(rest))


def has_mail(paths: Iterable[Path]) -> bool:
    """Returns whether any of these files is mail."""
    for path in filter(Path.is_file, paths):
        with open_bytes(str(path)) as stream:
            if is_mail(stream):
                return True
    return False


def is_maildir(folder: Path) -> bool:
    """Returns whether a folder's subfolders are those in which a mail server keeps seen and unseen messages."""
    return (folder / "cur").is_dir() and (folder / "new").is_dir()


def read(stream: ByteStream) -> Table:
    """Returns a table with a row for each message."""
    return Table(stream.name, "mail", list(COLUMNS), rows(stream), 20)


def rows(stream: ByteStream) -> Iterator[Cells]:
    """Yields each message's cells in the order of `COLUMNS`."""
    for number, content in enumerate(_messages(stream), 1):
        try:
            message = email.message_from_bytes(content)
            body = _body(message)
        except RecursionError:
            raise TfmodelsError(f"{stream.name}, message {number} has parts nested too deeply.") from None
        sender = _header(message, "from")
        address = re.findall(r"[^\s<>\"(),;]+@[^\s<>\"(),;]+", sender[:1000])
        yield [_header(message, "subject"), body, address[-1].lower() if address else sender, _date(message)]


def _messages(stream: ByteStream) -> Iterator[bytes]:
    """Yields the messages one at a time, which the `mailbox` module cannot do for a pipe or a gzipped file."""
    lines = _lines(stream)
    first = next(filter(bytes.strip, lines), b"").removeprefix(_BOM)
    is_mbox = first.startswith(b"From ")
    # A writer that puts no time on the first envelope is trusted to have escaped the bodies.
    envelope = _ENVELOPE if _ENVELOPE.match(first) else re.compile(rb"From ")
    content = bytearray(b"" if is_mbox else first)
    for line in lines:
        if is_mbox and envelope.match(line):
            yield bytes(content)
            content.clear()
        else:
            content += line[1:] if is_mbox and line.startswith(b">") and line.lstrip(b">")[:5] == b"From " else line
            check_limit(stream.name, len(content), MAX_MESSAGE_BYTES, "bytes a message")
    yield bytes(content)


def _lines(stream: ByteStream) -> Iterator[bytes]:
    with io.TextIOWrapper(stream.file, "latin-1") as text:  # which keeps every byte, and knows every kind of line end
        for line in iter(partial(text.readline, MAX_ROW_CHARACTERS), ""):
            yield line.encode("latin-1") if line.strip(" \t\n") else b"\n"


def _header(message: Message, name: str) -> str:
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")[:10_000]
    unfolded = " ".join(_decoded(raw.encode("ascii", "surrogateescape"), "utf-8").split())
    # Read as free text, since the parser of addresses fails on many that occur.
    return str(email.policy.default.header_factory("subject", unfolded)).strip()


def _date(message: Message) -> str:
    with contextlib.suppress(ValueError, OverflowError):
        sent = email.utils.parsedate_to_datetime(_header(message, "date"))
        return sent.replace(tzinfo=sent.tzinfo or datetime.UTC).isoformat()
    return ""


def _body(part: Message) -> str:
    """Returns the text of the parts that a mail program shows, and of attached messages. HTML stays as it is."""
    if part.is_multipart():
        inner: list[Message] = [each for each in part.get_payload() if isinstance(each, Message)]
        if part.get_content_subtype() == "alternative":
            plain_first = sorted(inner, key=lambda each: each.get_content_type() != "text/plain")
            return next(filter(None, map(_body, plain_first)), "")
        subjects = [_header(each, "subject") for each in inner if part.get_content_type() == "message/rfc822"]
        return "\n\n".join(filter(None, [*subjects, *map(_body, inner)]))
    if "content-transfer-encoding" in part:  # The standard library misses one that has a space behind it.
        part.replace_header("content-transfer-encoding", _header(part, "content-transfer-encoding"))
    # A multipart whose boundary is missing was not taken apart, and is read whole.
    is_text = part.get_content_type() in ("text/plain", "text/html") or part.get_content_maintype() == "multipart"
    payload = part.get_payload(decode=True) if is_text and part.get_content_disposition() != "attachment" else b""
    text = _decoded(payload, part.get_content_charset("utf-8")) if isinstance(payload, bytes) else ""
    text = text.replace("\r\n", "\n").strip()
    return text.replace(" \n", "") if str(part.get_param("delsp")).lower() == "yes" else text


def _decoded(content: bytes, charset: str) -> str:
    try:
        return content.decode(_SUPERSETS.get(charset, charset)).encode("utf-8", "replace").decode()
    except (LookupError, ValueError):
        return content.decode(detect_encoding(content), "replace")
