"""Texts as word ids, packed without padding."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmodels.system.sequences import batches, joined, on_disk, taken

_BYTES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Documents:
    """Document `n` is `ids[offsets[n]:offsets[n + 1]]`.

    Attributes:
        ids: `[tokens]` int32 word ids.
        offsets: `[documents + 1]` int64 positions in `ids`.
    """

    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, ids: np.ndarray, lengths: np.ndarray) -> "Documents":
        """Builds documents from their ids, end to end, and their lengths."""
        return cls(np.asarray(ids, np.int32), np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))

    @classmethod
    def join(cls, blocks: Iterable["Documents"]) -> "Documents":
        """Returns the documents of one block after another."""
        each = [cls.from_lengths(np.zeros(0), np.zeros(0)), *blocks]
        return cls.from_lengths(np.concatenate([b.ids for b in each]), np.concatenate([b.lengths for b in each]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.ids[start:end] for start, end in zip(self.offsets[:-1], self.offsets[1:], strict=True))

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each document."""
        return np.diff(self.offsets)

    @property
    def positions(self) -> np.ndarray:
        """Each token's position in its document."""
        return np.arange(len(self.ids)) - np.repeat(self.offsets[:-1], self.lengths)

    def head(self, count: int) -> "Documents":
        """Returns the first `count` documents."""
        offsets = self.offsets[: count + 1]
        return Documents(self.ids[: offsets[-1]], offsets)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Documents":
        """Returns the documents at `rows`, in that order."""
        rows = np.asarray(rows, np.int64)
        starts, lengths = self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows]
        places = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        return Documents.from_lengths(self.ids[places], lengths)

    def first(self, count: int | None) -> "Documents":
        """Returns the documents with only their first `count` tokens, or all for None."""
        if count is None:
            return self
        return Documents.from_lengths(self.ids[self.positions < count], np.minimum(self.lengths, count))

    def keep_words(self, wanted: np.ndarray) -> "Documents":
        """Returns the same documents with only the words that are true in `wanted`, a flag for each id."""
        kept = wanted[self.ids]
        return Documents(self.ids[kept], np.concatenate([[0], np.cumsum(kept)])[self.offsets])


@dataclass(frozen=True)
class StoredDocuments:
    """Any number of documents, on disk. Read some with `take`, or many with `blocks`.

    Attributes:
        packed: The bytes of each one's ids.
        lengths: The number of tokens in each.
    """

    packed: Sequence[bytes]
    lengths: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[Documents]) -> Self:
        """Stores consecutive documents."""
        lengths = [np.zeros(0, np.int32)]

        def each() -> Iterator[bytes]:
            for block in blocks:
                lengths.append(block.lengths.astype(np.int32))
                packed, ends = block.ids.astype(np.int32).tobytes(), (4 * block.offsets).tolist()
                yield from map(packed.__getitem__, map(slice, ends, ends[1:]))

        return cls(on_disk(each()), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    def __add__(self, other: Self) -> Self:
        return type(self)(joined(self.packed, other.packed), np.append(self.lengths, other.lengths))

    def placed(self, rows: np.ndarray, count: int) -> Self:
        """Returns `count` documents: these at `rows`, and empty ones between them."""
        places = np.full(count, len(self))
        places[rows] = np.arange(len(self))
        return type(self)(taken(joined(self.packed, [b""]), places), np.append(self.lengths, 0)[places])

    def take(self, rows: Sequence[int] | np.ndarray) -> Documents:
        """Returns the documents at `rows`, in that order."""
        return _unpack(list(taken(self.packed, rows)))

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[Documents]:
        """Yields the documents at `rows`, or else all, in one or more blocks of about a million tokens."""
        packed = self.packed if rows is None else taken(self.packed, rows)
        return map(_unpack, batches(packed, _BYTES_AT_ONCE) if len(packed) else [[]])

    def within(self, rows: np.ndarray, tokens: int) -> np.ndarray:
        """Returns the first of `rows`, until their documents have so many tokens."""
        return rows[: np.searchsorted(np.cumsum(self.lengths[rows]), tokens) + 1]


def _unpack(packed: list[bytes]) -> Documents:
    lengths = np.fromiter(map(len, packed), np.int64, len(packed)) // 4
    return Documents.from_lengths(np.frombuffer(bytearray().join(packed), np.int32), lengths)
