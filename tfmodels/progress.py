"""Progress bars on stderr, shown when the package's notes are; and the time that each stage of a run takes."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Iterator

from tqdm import tqdm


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


def progress_bar(description: str, total: int, *, unit: str, initial: int = 0) -> tqdm:
    """Returns a bar to `update`. Outside a terminal it is redrawn seldom, to keep logs short."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        initial=initial,
        disable=not logging.getLogger("tfmodels").isEnabledFor(logging.INFO),
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        dynamic_ncols=True,
    )
