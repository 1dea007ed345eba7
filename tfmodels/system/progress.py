"""Progress bars on stderr, shown when the package's notes are; and the time that each stage of a run takes."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

NOTICEABLE_SECONDS = 3
"""The `delay` of a bar for work that is usually over at once."""


class _Clock(threading.local):
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.inner = 0.0


_clock = _Clock()


@contextlib.contextmanager
def timed(stage: str) -> Iterator[None]:
    """Adds the block's time to a stage's, less that of any stages inside it."""
    outer, _clock.inner, started = _clock.inner, 0.0, time.perf_counter()
    try:
        yield
    finally:
        elapsed = time.perf_counter() - started
        _clock.seconds[stage] = _clock.seconds.get(stage, 0) + elapsed - _clock.inner
        _clock.inner = outer + elapsed


def stage_times() -> dict[str, float]:
    """Returns the seconds that this thread has spent in each stage since the last call."""
    seconds, _clock.seconds = _clock.seconds, {}
    return {stage: round(value, 1) for stage, value in seconds.items()}


def with_progress(items: Iterable[T], description: str, unit: str = "row", total: int | None = None) -> Iterator[T]:
    """Returns the items, with a bar if going through them turns out to be slow."""
    return iter(progress_bar(description, total, unit=unit, iterable=items, delay=NOTICEABLE_SECONDS))


def progress_bar(description: str, total: int | None, *, unit: str, **options: Any) -> tqdm:
    """Returns a bar to `update`. Outside a terminal it is redrawn seldom, to keep logs short."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not logging.getLogger("tfmodels").isEnabledFor(logging.INFO),
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        dynamic_ncols=True,
        **options,
    )
