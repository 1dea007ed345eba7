"""Finds the header of a grid of cells, be it delimited text or a worksheet. docs/data.md states the rules."""

import re
import statistics
from collections.abc import Sequence

from tfmodels.data import names
from tfmodels.data.readers.table import SAMPLE_ROWS, Cells, cell_text, unnamed
from tfmodels.data.source import FileOptions, Headerless
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

TITLE_ROWS = 30
# Four words that are no date and time, a question or an exclamation, or a long run of a script without spaces.
_SENTENCE = re.compile(r"(?!\d+[/.-]\w+[/.-])\S+ +\S+ +\S+ +\S|.*[?!。？！]$|.*[\u0e00-\u0eff\u3040-\u9fff]{8}")
_CODE = re.compile(r"(?=\S*\d)\S+(?: \S+){0,3}")
_REMARK = re.compile(r"^# |:\0|\0 |\d{4}")  # In a row joined by NULs: "# note", "By:,Amy", "Tickets, March" or a date.


def find_header(file: str, rows: Sequence[Cells], options: FileOptions) -> tuple[list[str], int, str]:
    """Returns the columns' names, the number of rows before the data, and how the note about the file puts that."""
    if isinstance(options, Headerless):
        return list(map(unnamed, range(max(map(len, rows), default=1)))), 0, "no header"
    grid = [[cell_text(cell).strip() for cell in cells] for cells in rows[:SAMPLE_ROWS]]
    # A blank first cell counts, as pandas does not name its index.
    widths = {index: sum(map(bool, cells)) + (not cells[0]) for index, cells in enumerate(grid) if any(cells)}
    usual = statistics.median_high(widths.values() or [0])
    known = {i: names.known(grid[i], options) for i in widths if i < TITLE_ROWS and widths[i] > 1}
    index = next((i for i in widths if known.get(i, 0) > 1 or (widths[i] >= usual and not _is_detail(grid[i]))), 0)
    # A title can be as wide as a narrow table. Better known names then decide, if something else shows it for a title.
    full = [i for i in known if index < i <= index + 10 and sum(map(bool, grid[i])) >= max(usual - 1, 2)]
    later = max(full, key=known.__getitem__, default=0)
    if later and known.get(index, 0) < min(2, known[later]) and not _is_repeated(grid[later], grid[later + 1 :]):
        is_apart = later - 1 not in widths and later + 1 in widths
        has_title = index > min(widths) or _REMARK.search("\0".join(map(cell_text, rows[index])))
        if is_apart and (has_title or len(rows[later - 1]) < 2):
            index = later
        elif is_apart and known[later] > 1:
            raise TfmodelsError(f"{file}: the header could be row {index + 1} or {later + 1}. Remove any title.")
        elif known[later] > 1 and (has_title or sum(map(bool, grid[index])) == 1):
            warn(f"{file}: skipped {counted(later - index, 'row')} above the header, as part of a title.")
            index = later
    if not widths or (known.get(index, 0) < 2 and _is_data(grid[index], grid[index + 1 :], options)):
        width = statistics.mode([len(grid[index]) for index in reversed(widths)] or [1])
        return _columns([""] * width, rows), 0, "no header"
    start, titles = index + 1 + _more_headers(grid[index], grid[index + 1 :]), sum(row < index for row in widths)
    form = f"header below {counted(titles, 'title row')}" if titles else "with a header"
    return _columns(grid[index], rows[start:]), start, form + f" of {start - index} rows" * (start > index + 1)


def _more_headers(header: list[str], below: list[list[str]]) -> int:
    """Returns how many rows go on with a survey's header. They have no digit where the others have an id or a date."""
    filled = [(count, cells) for count, cells in enumerate(below, 1) if any(cells)]
    count = next((count for count, cells in filled[:2] if "".join(cells).startswith('{"ImportId"')), 0)
    if count or len(filled) < 4 or not any(below[0]) or _is_repeated(below[0], below[1:]):
        return count
    columns = zip(header, *filter(any, below), strict=False)
    coded = [(name, cell) for name, cell, *rest in columns if all(map(_CODE.fullmatch, rest))]
    echoes = sum(names.words(name) == names.words(cell) for name, cell in coded) + ("Open-Ended Response" in below[0])
    hints = sum(1 + bool(cell) for _, cell in coded) + 2 * echoes
    return int(hints > 2 and not any(re.search(r"\d", cell) for _, cell in coded))


def _columns(header: list[str], rows: Sequence[Cells]) -> list[str]:
    """Returns the names, without the columns at the right that have neither a name nor a value."""
    width = len(header)
    while width > 1 and not any(cell_text(row[width - 1 : width]).strip() for row in (header, *rows)):
        width -= 1
    return [name or unnamed(index) for index, name in enumerate(header[:width])]


def _is_detail(cells: list[str]) -> bool:
    """Returns whether a row is like "Exported by:", "Amy"."""
    return cells[0].endswith(":") and sum(map(bool, cells)) == 2 and not cells[1].endswith(":")


def _values(cells: list[str], below: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Returns each filled cell of a row, with the filled cells of its column in the rows that do not repeat it."""
    rows = [row for row in below if row != cells]
    return [(cell, [row[i] for row in rows if i < len(row) and row[i]]) for i, cell in enumerate(cells) if cell]


def _is_repeated(cells: list[str], below: list[list[str]]) -> bool:
    """Returns whether a cell comes again in its column, but for its case and its digits."""
    folded = (
        [re.sub(r"\d+", "0", v[:200].casefold()) for v in (cell, *values)] for cell, values in _values(cells, below)
    )
    return any(cell in values for cell, *values in folded)


def _is_data(cells: list[str], below: list[list[str]], options: FileOptions) -> bool:
    """Returns whether a row is plainly data: it has a number, a sentence or a value that comes again."""
    columns = _values(cells, below)
    if len(columns) > 1 and [cell for cell, _ in columns] == list(map(str, range(len(columns)))):
        return False  # As pandas numbers its columns.
    if len(cells) == 1 or not any(any(row[1:]) for row in (cells, *below)):
        return names.known(cells, options) < 2 and (not names.names_text(cells[0]) or _is_repeated(cells, below))
    if any(re.fullmatch(r"[\W\d]*\d\W*", cell[:200]) for cell in cells) or _is_repeated(cells, below):
        return True
    # A form's questions are sentences too, so a row with one is the header if a column shows it to be.
    sentences = sum(bool(_SENTENCE.match(cell[:200])) for cell, _ in columns)
    for cell, values in columns:
        if values and not any(_SENTENCE.match(value[:200]) for value in values):
            is_above_numbers = all(re.search(r"\d", value) for value in values) and not re.search(r"\d", cell)
            is_name = _SENTENCE.match(cell[:200]) or names.known([cell], options)
            if is_above_numbers or (is_name and (sentences > 1 or 2 * len(set(values)) <= len(values))):
                return False
    return sentences > 0
