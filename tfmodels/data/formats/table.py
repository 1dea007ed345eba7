"""What every format is read into, and the limits that they share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tfmodels.errors import TfmodelsError

MAX_ROW_CHARACTERS = 10_000_000
MAX_COLUMNS = 20_000
SAMPLE_ROWS = 1000

Cells = list[Any]


@dataclass(frozen=True)
class Table:
    """An open file.

    Attributes:
        name: The file, as messages call it.
        form: What was decided about it, such as "comma-separated, UTF-8".
        columns: The names. Reading JSON Lines may add to them, which leaves the earlier rows shorter.
        sample: The first data rows, to tell the columns apart by.
        rows: Every data row, once over. Cells are values that JSON can hold.
    """

    name: str
    form: str
    columns: list[str]
    sample: Sequence[Cells]
    rows: Iterator[Cells]


def unnamed(index: int) -> str:
    """Returns the name of a column that the file does not name."""
    return f"column {index + 1}"


def cell_text(cell: Any) -> str:
    """Returns a cell as its author would have typed it."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list):
        return " ".join(map(cell_text, cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def is_blank(cells: Cells) -> bool:
    """Returns whether a row holds nothing but spaces."""
    return not any(cell_text(cell).strip() for cell in cells)


def too_long(where: str) -> TfmodelsError:
    """Returns the error for a row over the limit."""
    return TfmodelsError(f"{where} is over the limit of {MAX_ROW_CHARACTERS:,} characters a row. Shorten or remove it.")


def check_width(name: str, width: int) -> None:
    """Refuses a table so wide that it can only be something else."""
    if width > MAX_COLUMNS:
        raise TfmodelsError(f"{name} is over the limit of {MAX_COLUMNS:,} columns. It should have a row for each text.")
