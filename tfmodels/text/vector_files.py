"""Word vectors in files: word2vec binary or text, GloVe and fastText .vec."""

import codecs
import itertools
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from tfmodels.data.readers.streams import open_bytes
from tfmodels.errors import TfmodelsError

_Entries = Iterator[tuple[bytes, bytes]]


def read_vectors(path: Path, wanted: Container[str], limit: int) -> tuple[list[str], np.ndarray]:
    """Reads a file's first `limit` words, which are its most frequent, and any later ones in `wanted`.

    Words are case-folded like tokens. Of several spellings, the folded one wins, and else the first.

    Returns:
        The words and their `[words, width]` vectors.
    """
    vectors: dict[str, np.ndarray] = {}
    with open_bytes(str(path)) as stream:
        try:
            entries, binary = _entries(stream.file)
            for spelling, numbers in entries:
                typed = spelling.decode(errors="replace")
                word = unicodedata.normalize("NFKC", typed).casefold()
                if (word == typed) if word in vectors else (len(vectors) < limit or word in wanted):
                    vectors[word] = np.frombuffer(numbers, "<f4") if binary else np.array(numbers.split(), np.float32)
            table = np.stack(list(vectors.values()))
            if not np.isfinite(table).all():
                raise ValueError("some of its values are not finite")
        except ValueError as error:
            raise TfmodelsError(f"Cannot read {path} as word2vec, GloVe or fastText .vec vectors: {error}.") from None
    return list(vectors), table


def write_word2vec(file: IO[str], words: Sequence[str], vectors: np.ndarray) -> None:
    """Writes `[words, width]` vectors to an open file in word2vec's text format."""
    file.write(f"{len(words)} {vectors.shape[1]}\n")
    numbers = " ".join(["%.5g"] * vectors.shape[1])
    for word, vector in zip(words, vectors, strict=True):
        file.write(f"{word} {numbers % tuple(vector.tolist())}\n")


def _entries(stream: IO[bytes]) -> tuple[_Entries, bool]:
    """Returns each word with its unparsed numbers, and whether those are binary."""
    first = stream.readline(1 << 20).removeprefix(codecs.BOM_UTF8)
    header = first.split()
    if len(header) < 2:
        raise ValueError("its first line is neither a header nor a word with numbers")
    if len(header) != 2 or not all(part.isdigit() for part in header):
        return _text_entries(itertools.chain([first], stream), len(header) - 1, first_line=1), False
    count, width = map(int, header)
    start = stream.tell()
    numbers = stream.readline(1 << 20).split()[1:]
    stream.seek(start)
    if len(numbers) >= width and not b"".join(numbers).strip(b"0123456789+-.eEnaif"):
        return _text_entries(stream, width, first_line=2), False
    return _binary_entries(stream, count, width), True


def _text_entries(lines: Iterable[bytes], width: int, first_line: int) -> _Entries:
    for number, line in enumerate(lines, first_line):
        if not line.strip():
            continue
        word, _, numbers = line.rstrip().partition(b" ")
        found = numbers.count(b" ") + 1
        if found < width:
            raise ValueError(f"line {number} has {found} numbers where {width} are expected")
        if found == width:  # GloVe has a few entries with spaces in them, which no token can match
            yield word, numbers


def _binary_entries(stream: IO[bytes], count: int, width: int) -> _Entries:
    buffer, position = b"", 0
    for number in range(count):
        while (space := buffer.find(b" ", position)) < 0 or len(buffer) <= space + 4 * width:
            if not (more := stream.read(1 << 20)):
                raise ValueError(f"it ends after {number:,} of {count:,} words")
            buffer, position = buffer[position:] + more, 0
        word, position = buffer[position:space].lstrip(b"\n"), space + 1 + 4 * width
        yield word, buffer[space + 1 : position]
