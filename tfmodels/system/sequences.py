"""Lists that hold no items in memory, so that a table may be larger than memory and a part of it costs no copy."""

import array
import bisect
import errno
import itertools
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from tfmodels.errors import TfmodelsError

T = TypeVar("T")


class View(Sequence[T]):
    """A list whose items are `get` of some numbers, fetched whenever they are asked for. A slice is a plain list."""

    def __init__(self, get: Callable[[int], T], numbers: Sequence[int]):
        self._get, self._numbers = get, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, place: Any) -> Any:
        found = self._numbers[place]
        return list(map(self._get, found)) if isinstance(place, slice) else self._get(found)

    def __iter__(self) -> Iterator[T]:
        return map(self._get, self._numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View | list) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"View({self[:10]}, {len(self):,} in all)"


def on_disk(items: Iterable[Any]) -> View[Any]:
    """Returns the items, which lie in a nameless temporary file for as long as some view of them is in use."""
    file, ends = tempfile.TemporaryFile(), array.array("q", [0])  # noqa: SIM115

    def get(number: int) -> Any:  # A mapped file's pages would count as this process's memory.
        return pickle.loads(os.pread(file.fileno(), ends[number + 1] - ends[number], ends[number]))

    weakref.finalize(get, file.raw.close)
    try:
        ends.extend(itertools.accumulate(map(file.write, map(pickle.dumps, items))))
        file.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise TfmodelsError(f"{tempfile.gettempdir()} is full. Set TMPDIR to a folder with more room.") from None
    return View(get, range(len(ends) - 1))


def mapped(function: Callable[[Any], T], items: Sequence[Any]) -> View[T]:
    """Returns `function` of each item."""
    return View(lambda number: function(items[number]), range(len(items)))


def taken(items: Sequence[T], numbers: Sequence[int] | np.ndarray) -> View[T]:
    """Returns the items with these numbers, in that order."""
    return View(items.__getitem__, np.ascontiguousarray(numbers, np.int64).data)


def joined(*lists: Sequence[T]) -> Sequence[T]:
    """Returns the items of one list after another."""
    filled = list(filter(len, lists))
    starts = [0, *itertools.accumulate(map(len, filled))]

    def get(number: int) -> T:
        place = bisect.bisect(starts, number) - 1
        return filled[place][number - starts[place]]

    return filled[0] if len(filled) == 1 else View(get, range(starts[-1]))


def batches(items: Iterable[T], size: int, weigh: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """Yields runs of items. Each ends as soon as it weighs `size`, where an item weighs one more than `weigh` says."""
    batch, weight = list[T](), 0
    for item in items:
        batch.append(item)
        if (weight := weight + weigh(item) + 1) >= size:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
