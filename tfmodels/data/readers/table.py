"""What every format is read into, and the limits that they share."""

import datetime
import itertools
import logging
import math
import re
from collections.abc import Iterator
from typing import Any

import ftfy

from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError

_log = logging.getLogger(__name__)

MAX_ROW_CHARACTERS = 10_000_000
MAX_COLUMNS = 20_000
MAX_UNPACKED_BYTES = 1_000_000_000
SAMPLE_ROWS = 1000

Cells = list[Any]
# How UTF-8 looks in Western, Central European, Mac and Cyrillic encodings. ftfy is too slow to ask of every cell.
_MAYBE_GARBLED = re.compile(r"[Â-ôĂĐĹ√‚][^\0-\x7f]|Ã|[РСГ][^\0-\x7fА-яё]|вЂ")


class Table:
    """An open file.

    Attributes:
        name: The file, as messages call it.
        form: What was decided about it, such as "comma-separated, UTF-8".
        columns: The names. Reading records may add to them, which leaves the earlier rows shorter.
        rows: Every data row, once over. Cells are values that JSON can hold.
        sample: The first rows, to tell the columns apart by: as many as are `ready`, since a pipe may have no more.
    """

    def __init__(self, name: str, form: str, columns: list[str], rows: Iterator[Cells], ready: int = SAMPLE_ROWS):
        columns[:], rows = map(_mend, columns), _mended(rows, name)
        self.name, self.form, self.columns = name, form, columns
        self.sample = list(itertools.islice(rows, ready))
        self.rows = itertools.chain(self.sample, rows)


def _mended(rows: Iterator[Cells], file: str) -> Iterator[Cells]:
    """Yields the rows with UTF-8 that was once read as another encoding, such as "fÃ¼r", put right."""
    count = 0
    for cells in rows:
        mended = list(map(_mend, cells))
        count += mended != cells
        yield mended
    if count:
        _log.info("%s: mended %s that had been encoded twice, as in 'fÃ¼r' for 'für'.", file, counted(count, "row"))


def _mend(cell: Any) -> Any:
    is_suspect = isinstance(cell, str) and not cell.isascii() and _MAYBE_GARBLED.search(cell)
    return min(cell, ftfy.fix_encoding(cell), key=len) if is_suspect else cell


def unnamed(index: int) -> str:
    """Returns the name of a column that the file does not name."""
    return f"column {index + 1}"


def cell_text(cell: Any, depth: int = 20) -> str:
    """Returns a cell as its author would have typed it."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list):
        return " ".join(cell_text(item, depth - 1) for item in cell if depth)
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def as_cell(value: Any) -> Any:
    """Returns a library's value as one that JSON can hold."""
    if value is None or isinstance(value, str | int | float):
        return None if isinstance(value, float) and not math.isfinite(value) else value
    if isinstance(value, list | tuple):
        return list(map(as_cell, value))
    if isinstance(value, dict):
        return {key: as_cell(item) for key, item in value.items()}
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def check_limit(where: str, size: int, limit: int = MAX_ROW_CHARACTERS, unit: str = "characters a row") -> None:
    """Refuses what is over a limit, by default that of a row."""
    if size > limit:
        raise TfmodelsError(f"{where} is over the limit of {limit:,} {unit}.")
