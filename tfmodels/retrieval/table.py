"""What an index keeps of each row beside its words and its vector: the id, the date and the cells."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmodels.data.corpus import Rows
from tfmodels.data.dates import find_creation_column, format_date, parse_dates
from tfmodels.data.wording import listed, shortened
from tfmodels.errors import TfmodelsError, warn
from tfmodels.retrieval.keywords import fingerprints
from tfmodels.retrieval.requests import one_line, where_option
from tfmodels.text.tokenizer import Tokenizer

TEXT_COLUMN = "text"

_TEXT_WIDTH = 200
_AT_ONCE = 10_000
_NUMBERS, _DECIMAL_COMMAS, _DATES = "numbers", "decimal commas", "dates"
_ORNAMENTS = re.compile(r"[\s$€£¥%']")
_NUMBER = {
    _NUMBERS: re.compile(r"[-+]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?|[-+]?\.\d+", re.ASCII),
    _DECIMAL_COMMAS: re.compile(r"[-+]?(?:\d+|\d{1,3}(?:\.\d{3})+)(?:,\d+)?", re.ASCII),
}


class Columns(NamedTuple):
    """The stored columns, as an index's description records them.

    Attributes:
        columns: Their names.
        formats: For each one that can be compared, how its numbers or dates are written.
        date_column: The one that says when a row was created, if any does.
    """

    columns: Sequence[str] = ()
    formats: Mapping[str, str] = {}
    date_column: str | None = None

    @classmethod
    def of(cls, rows: Rows, date_column: str | None, *, show_texts: bool) -> "Columns":
        """Returns the kept columns of some rows, then that of their text, and then that of their dates."""
        formats = {name: _find_format([cells[name] for cells in rows.kept], name) for name in rows.kept[0]}
        date_column = None if np.isnan(rows.dates).all() else date_column or "date"
        formats |= {date_column: _DATES} if date_column else {}
        names = [*rows.kept[0], *([TEXT_COLUMN] if show_texts else []), *formats]
        return cls(list(dict.fromkeys(names)), formats, date_column)

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Columns":
        """The inverse of `_asdict`."""
        return cls(*(description[name] for name in cls._fields))

    def holds_dates(self, name: str) -> bool:
        """Whether a column is compared by date and not by number."""
        return self.formats.get(name, _NUMBERS) not in _NUMBER

    def cells(self, rows: Rows, name: str) -> list[str]:
        """Returns one column of some rows. If they lack it, it is the start of the text, the day, or blank."""
        if len(rows) and name in rows.kept[0]:
            return [cells[name] for cells in rows.kept]
        if name == self.date_column:
            return ["" if math.isnan(date) else format_date(date) for date in rows.dates]
        return [shortened(text, _TEXT_WIDTH) if name == TEXT_COLUMN else "" for text in rows.texts]

    def values(self, rows: Rows, name: str) -> Sequence[float] | np.ndarray:
        """Returns the numbers, or the seconds since 1970, in one column of some rows; NaN for any other cell."""
        if name == self.date_column:
            return rows.dates
        return _parse(self.cells(rows, name), name, self.formats[name]) if name in self.formats else [math.nan]


class Table(NamedTuple):
    """One entry a row.

    Attributes:
        ids: `[rows]` strings.
        id_keys: `[rows]` their fingerprints.
        text_keys: `[rows]` the fingerprint of each text, or 0 if that is blank or not known.
        dates: `[rows]` seconds since 1970, or NaN.
        embedded: `[rows]` whether the row's vector is more than zeros.
        cells: `[rows, columns]` strings.
        cell_keys: `[rows, columns]` the fingerprint of the option that asks for each cell.
        cell_values: `[rows, columns]` the number or the date in each cell, or NaN.
    """

    ids: Any
    id_keys: Any
    text_keys: Any
    dates: Any
    embedded: Any
    cells: Any
    cell_keys: Any
    cell_values: Any

    @classmethod
    def of(cls, rows: Rows, embedded: np.ndarray, columns: Columns, tokenizer: Tokenizer) -> "Table":
        """Returns the table of some rows. The text is shown as it is read, but its key is that of the text as given."""
        shape = len(rows), len(columns.columns)
        cells, keys, values = np.empty(shape, object), np.empty(shape, np.int64), np.empty(shape)
        for place, name in enumerate(columns.columns):
            column = columns.cells(rows, name)
            keys[:, place] = _keys([where_option(name, cell) for cell in column])
            if name == TEXT_COLUMN:
                blocks = (rows.texts[first : first + _AT_ONCE] for first in range(0, len(rows), _AT_ONCE))
                cleaned = [shortened(text, _TEXT_WIDTH) for block in blocks for text in tokenizer.clean(block)]
                column = columns.cells(Rows(cleaned, kept=rows.kept), name)
            cells[:, place], values[:, place] = _encoded(column), columns.values(rows, name)
        text_keys = _keys(rows.texts) * np.array([bool(text.strip()) for text in rows.texts], bool)
        dates = np.array(rows.dates, float)
        return cls(_encoded(rows.ids), id_keys(rows.ids), text_keys, dates, embedded, cells, keys, values)

    def keys(self, *, numbered: bool) -> np.ndarray:
        """Returns the keys by which a later version must know the rows: their ids', or for row numbers their texts'."""
        return self.text_keys if numbered else self.id_keys

    def all_keys(self) -> np.ndarray:
        """Returns `[rows, keys]` every key by which an earlier version may know the rows."""
        return np.column_stack([self.id_keys, self.text_keys, self.cell_keys])


def id_keys(ids: Sequence[str]) -> np.ndarray:
    """Returns the fingerprints of some ids."""
    return _keys([one_line(name) for name in ids])


def _keys(strings: Sequence[str]) -> np.ndarray:
    blocks = (_encoded(strings[first : first + _AT_ONCE]) for first in range(0, len(strings) + 1, _AT_ONCE))
    return np.concatenate([fingerprints(block).numpy() for block in blocks])


def _encoded(strings: Sequence[str]) -> np.ndarray:
    return np.array([string.encode(errors="replace") for string in strings], object)


def _find_format(cells: Sequence[str], name: str) -> str:
    """Returns "dates", the order of day and month if they have one, or else how the cells write numbers."""
    cells = list(dict.fromkeys(cells))
    if find_creation_column({name: cells})[1]:
        try:
            return parse_dates(cells, listed([name]))[1] or _DATES
        except TfmodelsError:
            warn(f"--where cannot compare {listed([name])}, whose dates are ambiguous. Save them as 2024-12-31.")
    return max(_NUMBER, key=lambda form: np.isfinite(_parse(cells, name, form)).sum())


def _parse(cells: Sequence[str], name: str, form: str) -> np.ndarray:
    if form not in _NUMBER:
        return parse_dates(cells, listed([name]), None if form == _DATES else form)[0]
    grouping = "," if form == _NUMBERS else "."
    plain = {cell: _NUMBER[form].fullmatch(_ORNAMENTS.sub("", cell)) for cell in set(cells)}
    numbers = {cell: float(found[0].replace(grouping, "").replace(",", ".")) for cell, found in plain.items() if found}
    return np.array([numbers.get(cell, math.nan) for cell in cells])
