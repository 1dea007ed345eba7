"""Opens files and pipes, gzipped or not, and decodes their lines within the limits."""

import codecs
import contextlib
import gzip
import io
import itertools
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from tfmodels.data.readers.encoding import BAD_BYTE, UTF_8, WESTERN, guess_encoding, marked_encoding
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, MAX_UNPACKED_BYTES, SAMPLE_ROWS, check_limit
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

_BLOCK_BYTES = 2**16
_ENCODING_SCAN_BYTES = 2**23
_AS_WESTERN = {0xDC00 + byte: bytes([byte]).decode(WESTERN, "replace") for byte in range(128, 256)}


class ByteStream(NamedTuple):
    """An open file or pipe, already unzipped. `head` is its first bytes; of a pipe, those that have arrived."""

    name: str
    file: io.BufferedReader
    head: bytes
    is_pipe: bool
    is_gzipped: bool

    def seekable(self) -> IO[bytes]:
        """Returns the content as a file that is quick to seek in."""
        if not self.is_pipe and not self.is_gzipped:
            return self.file
        content = b"".join(itertools.islice(iter(partial(self.file.read, 2**20), b""), MAX_UNPACKED_BYTES // 2**20 + 1))
        check_limit(self.name, len(content), MAX_UNPACKED_BYTES, "bytes when unpacked. Save it as CSV")
        return io.BytesIO(content)


class _StandardInput(io.RawIOBase):
    """Reads whatever is ready, so that a buffer on top never waits to fill. It leaves standard input open."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return sys.stdin.buffer.readinto1(buffer)  # type: ignore[union-attr]


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[ByteStream]:
    """Opens a file, or standard input for "-". A failure to read it, now or later, becomes a `TfmodelsError`."""
    name = "standard input" if path == "-" else path
    try:
        with io.BufferedReader(_StandardInput() if path == "-" else io.FileIO(path), _BLOCK_BYTES) as raw:
            is_gzipped = raw.peek().startswith(b"\x1f\x8b")
            file: Any = io.BufferedReader(gzip.GzipFile(fileobj=raw), _BLOCK_BYTES) if is_gzipped else raw
            yield ByteStream(name, file, file.peek(), not raw.seekable(), is_gzipped)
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
        self.name, marked = stream.name, marked_encoding(stream.head)
        self.encoding = _checked(encoding, marked) if encoding else marked or guess_encoding(_start(stream))
        repairs = not encoding and self.encoding in (UTF_8, WESTERN)
        if not (encoding or marked or repairs):
            warn(f"{self.name} is not UTF-8, and {self.encoding} is a guess. If it is wrong, pass --encoding.")
        self._rest = self._decode(stream, repairs)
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

    def _decode(self, stream: ByteStream, repairs: bool) -> Iterator[str]:
        """Yields the lines. One that is over the limit comes in pieces."""
        repaired, number = [], 0
        try:
            with io.TextIOWrapper(stream.file, self.encoding, "surrogateescape", newline="") as text:
                for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 2), ""), 1):
                    if not line.isascii() and BAD_BYTE.search(line):
                        if not repairs:
                            raise self._invalid(f"line {number}")
                        line = line.translate(_AS_WESTERN)
                        repaired.append(number)
                    # Files that were joined with `cat` have a byte order mark at each seam.
                    yield line.removeprefix("\ufeff")
        except UnicodeError:  # surrogateescape gives up on the bytes below 128 that UTF-16 has.
            raise self._invalid(f"line {number + 1} or a later one") from None
        if repaired:
            warn(
                f"{self.name} has bytes that are not {self.encoding} on {counted(len(repaired), 'line')} (first on "
                f"line {repaired[0]}). They were read as {WESTERN} where possible; if that is wrong, pass --encoding."
            )

    def _invalid(self, where: str) -> TfmodelsError:
        return TfmodelsError(f"{self.name}, {where} is not valid {self.encoding}. Name the right one with --encoding.")


def _checked(encoding: str, marked: str | None) -> str:
    try:
        b" ".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise TfmodelsError(f"--encoding {encoding} is not known. Try utf-8, utf-16 or windows-1252.") from None
    # Plain "utf-16" and "utf-32" leave the byte order open, and Python's decoders for them insist on a mark.
    if (name := codecs.lookup(encoding).name.upper()) in ("UTF-16", "UTF-32"):
        return marked if marked and marked.startswith(name) else f"{name}-LE"
    return encoding


def _start(stream: ByteStream) -> bytes:
    if stream.is_pipe:
        return stream.head
    start = stream.file.read(_ENCODING_SCAN_BYTES)
    stream.file.seek(0)
    return start
