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
from dataclasses import dataclass
from functools import partial
from typing import Any

from tfmodels.data.formats.encoding import UTF_8, WESTERN, guess_encoding, marked_encoding
from tfmodels.data.formats.table import MAX_ROW_CHARACTERS, SAMPLE_ROWS, too_long
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

_BLOCK_BYTES = 2**16
_SAMPLE_CHARACTERS = 2**20
_ENCODING_SCAN_BYTES = 2**26

# Python's own surrogateescape gives up on bytes below 128, which UTF-16 needs.
_MARK_BAD_BYTES = "tfmodels.mark"
_BAD_BYTE = re.compile("[\udc00-\udcff]")
_AS_WESTERN = {0xDC00 + byte: bytes([byte]).decode(WESTERN, "replace") for byte in range(256)}


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_MARK_BAD_BYTES, _mark)


@dataclass(frozen=True)
class ByteStream:
    """An open file or pipe, already unzipped. `head` is its first bytes; of a pipe, those that have arrived."""

    name: str
    file: io.BufferedReader
    head: bytes
    is_pipe: bool
    is_gzipped: bool


class _Available(io.RawIOBase):
    """Reads whatever a stream has ready, so that a buffer on top never waits to fill. It leaves the stream open."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.readinto1(buffer)


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[ByteStream]:
    """Opens a file, or standard input for "-". A failure to read it, now or later, becomes a `TfmodelsError`."""
    name = "standard input" if path == "-" else path
    try:
        with contextlib.ExitStack() as stack:
            file: Any
            if path == "-":
                file = io.BufferedReader(_Available(sys.stdin.buffer), _BLOCK_BYTES)
            else:
                file = stack.enter_context(open(path, "rb", buffering=_BLOCK_BYTES))
            is_pipe = not file.seekable()
            if is_gzipped := file.peek().startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), _BLOCK_BYTES))
            yield ByteStream(name, file, file.peek(), is_pipe, is_gzipped)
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
        marked = marked_encoding(stream.head)
        self.encoding = _checked(encoding, marked) if encoding else marked or guess_encoding(_high_lines(stream))
        self._repairs = not encoding and self.encoding in (UTF_8, WESTERN)
        if not (encoding or marked or self._repairs):
            warn(f"{self.name} is not UTF-8, and {self.encoding} is a guess. If it is wrong, pass --encoding.")
        self._rest = self._repair(self._decode(stream))
        wanted = (
            min(stream.head.count(b"\n") or stream.head.count(b"\r"), SAMPLE_ROWS) if stream.is_pipe else SAMPLE_ROWS
        )
        self.sample: list[str] = []
        size, has_content = 0, False
        for line in self._rest:
            self.sample.append(line)
            size += len(line)
            has_content = has_content or not line.isspace()
            if size > _SAMPLE_CHARACTERS or len(self.sample) >= (wanted if has_content else SAMPLE_ROWS):
                break

    def pieces(self) -> Iterator[str]:
        """Returns the whole content, once over, in lines; a line over the limit comes in several pieces."""
        return itertools.chain(self.sample, self._rest)

    def lines(self) -> Iterator[str]:
        """Yields every line with its line end, once over."""
        for number, line in enumerate(self.pieces(), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise too_long(f"{self.name}, line {number}")
            yield line

    def _decode(self, stream: ByteStream) -> Iterator[str]:
        with io.TextIOWrapper(stream.file, self.encoding, _MARK_BAD_BYTES, newline="") as text:
            yield from iter(partial(text.readline, MAX_ROW_CHARACTERS + 2), "")

    def _repair(self, lines: Iterator[str]) -> Iterator[str]:
        repaired, first = 0, 0
        for number, line in enumerate(lines, 1):
            if not line.isascii():
                if _BAD_BYTE.search(line):
                    if not self._repairs:
                        raise TfmodelsError(
                            f"{self.name}, line {number} is not valid {self.encoding}. "
                            "Name the right encoding with --encoding, or save the file as UTF-8."
                        )
                    line, repaired, first = line.translate(_AS_WESTERN), repaired + 1, first or number
                # Files that were joined with `cat` have a byte order mark at each seam.
                line = line.removeprefix("\ufeff")
            yield line
        if repaired:
            warn(
                f"{self.name} has bytes that are not {self.encoding} on {counted(repaired, 'line')} (first on line "
                f"{first}). They were read as {WESTERN} where possible; if that is wrong, pass --encoding."
            )


def _checked(encoding: str, marked: str | None) -> str:
    try:
        "".encode(encoding)
        b" ".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise TfmodelsError(f"--encoding {encoding} is not known. Try utf-8, utf-16 or windows-1252.") from None
    # Plain "utf-16" and "utf-32" leave the byte order open, and Python's decoders for them insist on a mark.
    if (name := codecs.lookup(encoding).name.upper()) in ("UTF-16", "UTF-32"):
        return marked if marked and marked.startswith(name) else f"{name}-LE"
    return encoding


def _high_lines(stream: ByteStream) -> list[bytes]:
    """Returns the first lines that are not ASCII, since only they say anything about the encoding."""
    if stream.is_pipe:
        return [line for line in stream.head.splitlines() if not line.isascii()]
    lines: list[bytes] = []
    for _ in range(_ENCODING_SCAN_BYTES // _BLOCK_BYTES):
        block = stream.file.read(_BLOCK_BYTES) + stream.file.readline(_BLOCK_BYTES)
        if not block.isascii():
            lines += (line for line in block.splitlines() if not line.isascii())
        if not block or sum(map(len, lines)) > _BLOCK_BYTES:
            break
    stream.file.seek(0)
    return lines
