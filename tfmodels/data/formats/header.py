"""Finds the header of a grid of cells, be it delimited text or a worksheet, below any titles."""

import re
from collections.abc import Sequence

from tfmodels.data.formats.table import Cells, cell_text, is_blank, unnamed
from tfmodels.data.names import TEXT, is_familiar, rank
from tfmodels.data.source import FileOptions
from tfmodels.data.splits import normalize
from tfmodels.data.wording import counted

_SEARCHED_ROWS = 30
_EVIDENCE_ROWS = 1000
_DIGIT = re.compile(r"\d")


def familiar_names(cells: Cells, options: FileOptions) -> int:
    """Counts the cells that are well-known column names. "text", and a name given in a flag, count twice."""
    flags = (options.label_column, options.id_column, options.group_column, options.weight_column)
    certain = {normalize(name) for name in ("text", *options.text_columns, *flags) if name and not name.isdecimal()}
    names = [cell for cell in cells if isinstance(cell, str) and len(cell) < 500]
    return sum(2 if normalize(name) in certain else is_familiar(name) for name in names)


def find_header(rows: Sequence[Cells], options: FileOptions) -> int | None:
    """Returns the index of the row that names the columns, if any does."""
    grid = [[cell_text(cell).strip() for cell in cells] for cells in rows[:_EVIDENCE_ROWS]]
    filled = [sum(map(bool, cells)) for cells in grid]
    if not any(filled):
        return None
    usual = sorted(filter(None, filled))[sum(map(bool, filled)) // 2]
    best, best_score = None, (False, 0, False)
    for index, cells in enumerate(grid[:_SEARCHED_ROWS]):
        if not filled[index]:
            continue
        familiar = familiar_names(cells, options)
        is_wide = filled[index] >= min(usual, 2)
        widest_above = max(filled[:index], default=0)
        below_titles = widest_above < min(filled[index], usual) or widest_above == 1 < filled[index]
        below_details = index > 0 and not filled[index - 1] and max(filled[:index]) <= 2
        if familiar >= 2:
            is_header = below_titles or filled[index] > 1
        elif below_titles or (below_details and familiar and usual > 1):
            is_header = is_wide and _differs_from_data(cells, grid[index + 1 :], familiar > 0)
        else:
            is_header = False
        score = (is_wide, familiar, filled[index] >= usual)
        if is_header and (best is None or score > best_score):
            best, best_score = index, score
    return best


def column_names(header: Cells, rows: Sequence[Cells]) -> list[str]:
    """Returns the header's names, without the columns at the right that have neither a name nor a value."""
    names = [cell_text(cell).strip() for cell in header]
    while (
        len(names) > 1 and not names[-1] and is_blank([row[len(names) - 1] for row in rows if len(row) >= len(names)])
    ):
        names.pop()
    return [name or unnamed(index) for index, name in enumerate(names)]


def describe_header(rows: Sequence[Cells], index: int | None) -> str:
    """Returns what the note about a file says of its header."""
    if index is None:
        return "no header"
    titles = sum(not is_blank(cells) for cells in rows[:index])
    return f"header below {counted(titles, 'title row')}" if titles else "with a header"


def _differs_from_data(cells: list[str], below: list[list[str]], has_familiar_name: bool) -> bool:
    """Returns whether a row is unlike the rows below it in the ways that a header is."""
    names = [cell for cell in cells if cell]
    if len(names) > 1 and names == list(map(str, range(len(names)))):
        return True  # As pandas numbers its columns.
    data = [row for row in below if row != cells]
    columns = [
        (name, [row[index].casefold() for row in data if index < len(row) and row[index]])
        for index, name in enumerate(cells)
        if name
    ]
    if any(name.casefold() in values or not any(map(str.isalpha, name)) for name, values in columns):
        return False
    if len(names) == 1:
        ends_like_a_name = len(names[0].split()) == 2 and names[0][-1].isalpha() and rank(names[0], TEXT) == 2
        return has_familiar_name or ends_like_a_name or (names[0].isidentifier() and "_" in names[0])
    if any(len(values) > 1 and not _DIGIT.search(name) and all(map(_DIGIT.search, values)) for name, values in columns):
        return True
    if any(len(name.split()) > 3 or name[-1] in "?!。" for name in names):
        return False
    return has_familiar_name or any(_is_unlike(name, values) for name, values in columns if values)


def _is_unlike(name: str, values: list[str]) -> bool:
    is_new_among_repeats = 3 * len(set(values)) <= len(values)
    is_word_above_sentences = len(name.split()) == 1 and all(len(value) > 2 * len(name) for value in values)
    return is_new_among_repeats or is_word_above_sentences
