"""Opens files and pipes, gzipped or not, and decodes their lines within the limits."""

import codecs
import contextlib
import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, NamedTuple

import chardet

from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, MAX_UNPACKED_BYTES, SAMPLE_ROWS, check_limit
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

PARQUET, ZIP = "a Parquet file", "a zip archive"
_BINARY_KINDS = {
    rb"PAR1[\x00-\x1f]": PARQUET,
    rb"PK(\x03\x04|\x05\x06)": ZIP,
    rb"\xd0\xcf\x11\xe0": "an Outlook message, or an old or password-protected Office file",
    rb"%PDF-": "a PDF",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, but not with gzip",
    rb"(?s).{257}ustar[\x00 ]|SQLite format 3\x00|ARROW1\x00": "a tar archive, an SQLite database or an Arrow file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
}
_BLOCK_BYTES = 2**16
_SCANNED_BLOCKS, _SAMPLE_BYTES = 2**12, 2**23
# Unicode, and what spreadsheets save in each part of the world. Rarer encodings only make the guess worse.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "mac-roman"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)
_BAD_BYTE = re.compile("[\udc80-\udcff]")  # As surrogateescape leaves one.


class ByteStream(NamedTuple):
    """An open file or pipe, already unzipped. `head` is its first bytes; of a pipe, those that have arrived."""

    name: str
    file: io.BufferedReader
    head: bytes
    is_pipe: bool
    is_gzipped: bool

    def binary_kind(self) -> str | None:
        """Returns what the file is, in words that follow "it is", or None if it is text."""
        for signature, kind in _BINARY_KINDS.items():
            if re.match(signature, self.head):
                return kind
        # Exports do hold the odd NUL or escape character, so those are not counted.
        is_binary = len(re.findall(rb"[\x01-\x08\x0e-\x1a]", self.head)) > max(8, len(self.head) / 25)
        return (
            "a binary file" if is_binary and not detect_encoding(self.head).startswith(("UTF-16", "UTF-32")) else None
        )

    def seekable(self) -> IO[bytes]:
        """Returns the content as a file that is quick to seek in."""
        if not self.is_pipe and not self.is_gzipped:
            return self.file
        content = b"".join(itertools.islice(iter(partial(self.file.read, 2**20), b""), MAX_UNPACKED_BYTES // 2**20 + 1))
        check_limit(self.name, len(content), MAX_UNPACKED_BYTES, "bytes when unpacked. Save it as CSV")
        return io.BytesIO(content)


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[ByteStream]:
    """Opens a file, or standard input for "-". A failure to read it, now or later, becomes a `TfmodelsError`."""
    name, source = ("standard input", sys.stdin.fileno()) if path == "-" else (path, path)
    try:
        with io.BufferedReader(io.FileIO(source, closefd=path != "-"), _BLOCK_BYTES) as raw:
            is_gzipped = raw.peek().startswith(b"\x1f\x8b")
            file: Any = io.BufferedReader(gzip.GzipFile(fileobj=raw), _BLOCK_BYTES) if is_gzipped else raw
            yield ByteStream(name, file, file.peek(), path == "-" or not raw.seekable(), is_gzipped)
    except FileNotFoundError:
        raise TfmodelsError(f"{name} does not exist.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TfmodelsError(f"{name} is a damaged or unfinished gzip file ({error}).") from error
    except OSError as error:
        raise TfmodelsError(f"{name} cannot be read: {error.strerror or error}.") from error


class TextFile:
    """A decoded stream.

    Attributes:
        name: The file, as messages call it.
        encoding: The one given, or else detected.
        sample: The first lines with their line ends. A pipe is never waited on for more than one that is not blank.
    """

    def __init__(self, stream: ByteStream, encoding: str | None) -> None:
        self.name = stream.name
        self.encoding = _checked(encoding, stream.head) if encoding else detect_encoding(_telling_bytes(stream))
        if not encoding and not self.encoding.startswith(("UTF", "Windows-1252")):
            warn(f"{self.name} is not UTF-8, and {self.encoding} is a guess. If it is wrong, pass --encoding.")
        self._rest = self._decode(stream, is_strict=bool(encoding))
        arrived = (stream.head.count(b"\n") or stream.head.count(b"\r")) if stream.is_pipe else SAMPLE_ROWS
        self.sample: list[str] = []
        size = 0
        for line in itertools.islice(self._rest, SAMPLE_ROWS):
            self.sample.append(line)
            size += 0 if line.isspace() else len(line)
            if size > 2**20 or (size and len(self.sample) >= arrived):
                break

    def lines(self) -> Iterator[str]:
        """Yields every line with its line end, once over."""
        for number, line in enumerate(itertools.chain(self.sample, self._rest), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                check_limit(f"{self.name}, line {number}", len(line))
            yield line

    def read(self, limit: int, unit: str) -> str:
        """Returns the whole content, or refuses more characters than the limit."""
        content = io.StringIO(newline="")
        for piece in itertools.chain(self.sample, self._rest):
            check_limit(self.name, content.tell() + content.write(piece), limit, unit)
        return content.getvalue()

    def _decode(self, stream: ByteStream, *, is_strict: bool) -> Iterator[str]:
        """Yields the lines. One that is over the limit comes in pieces."""
        damaged, number = [], 0
        try:
            with io.TextIOWrapper(stream.file, self.encoding, "surrogateescape", newline="") as text:
                for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 2), ""), 1):
                    if not line.isascii() and _BAD_BYTE.search(line):
                        if is_strict:
                            raise self._invalid(f"line {number}")
                        line = _BAD_BYTE.sub("\ufffd", line)
                        damaged.append(number)
                    # Files that were joined with `cat` have a byte order mark at each seam.
                    yield line.removeprefix("\ufeff")
        except UnicodeError:  # surrogateescape gives up on the bytes below 128 that UTF-16 has.
            raise self._invalid(f"line {number + 1} or a later one") from None
        if damaged:
            warn(
                f"{self.name} has bytes that are not {self.encoding} on {counted(len(damaged), 'line')} (first on "
                f"line {damaged[0]}). They were read as \ufffd. If the file has another encoding, pass --encoding."
            )

    def _invalid(self, where: str) -> TfmodelsError:
        return TfmodelsError(f"{self.name}, {where} is not valid {self.encoding}. Name the right one with --encoding.")


def detect_encoding(sample: bytes) -> str:
    """Returns the likeliest encoding. Escapes and NULs mislead chardet, unless they are halves of wide characters."""
    sample = sample if re.search(rb"^\xff\xfe|^\xfe\xff|\0[^\0]\0", sample) else sample.translate(None, b"\0\x1b")
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS, prefer_superset=False)
    name = found["encoding"] or "utf-8"
    if name.lower().startswith("utf"):
        return name.upper().removesuffix("-SIG")
    # One damaged byte makes chardet rule out UTF-8, and any other encoding would garble all the sound text.
    text = sample.decode("utf-8", "replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "UTF-8" if 2 * text.count("\ufffd") <= beyond_ascii else name


def _telling_bytes(stream: ByteStream) -> bytes:
    """Returns a sample from where a file stops being plain ASCII. Of a pipe, it is what has arrived."""
    if stream.is_pipe:
        return stream.head
    blocks = itertools.islice(iter(partial(stream.file.read, _BLOCK_BYTES), b""), _SCANNED_BLOCKS)
    first = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    sample = first and first + stream.file.read(_SAMPLE_BYTES)
    stream.file.seek(0)
    return sample


def _checked(encoding: str, head: bytes) -> str:
    try:
        b" ".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise TfmodelsError(f"--encoding {encoding} is not known. Try utf-8, utf-16 or windows-1252.") from None
    # Plain "utf-16" and "utf-32" leave the byte order open, and Python's decoders for them insist on a mark.
    if (name := codecs.lookup(encoding).name.upper()) in ("UTF-16", "UTF-32"):
        return found if (found := detect_encoding(head)).startswith(name) else f"{name}-LE"
    return encoding
