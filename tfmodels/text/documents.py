"""Texts as word ids, packed without padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np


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
