"""Progress bars on stderr, shown when the package's notes are."""

import logging
import sys

from tqdm import tqdm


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
