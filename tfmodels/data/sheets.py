"""Sheets that `review` printed and someone has filled in, laid over the file that they came from."""

import json
import logging
from collections.abc import Sequence

from tfmodels.data import names
from tfmodels.data.copies import WORD, normalize
from tfmodels.data.readers.opening import open_table
from tfmodels.data.readers.table import Cells, cell_text
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted, listed, unguarded
from tfmodels.errors import TfmodelsError, warn
from tfmodels.system.sequences import View

_log = logging.getLogger(__name__)

_ORDER = "Give the whole file as the first --data, and the sheets that review printed for it as further ones."


def fill_in(header: list[str], rows: Sequence[Cells], path: str, text: Sequence[int], label: Sequence[str]) -> View:
    """Returns the rows of a file with a sheet's labels. The file gains the sheet's label column if it has none.

    Args:
        header: The file's columns.
        rows: Its cells.
        path: The sheet.
        text: The places of the file's text columns, by which a row is known again.
        label: The names of the label columns, as far as they are known.
    """
    text_names = [names.distinct(header)[place] for place in text]
    with open_table(path, FileOptions(text_columns=tuple(text_names))) as table:
        sheet = [dict(zip(map(normalize, table.columns), cells, strict=False)) for cells in table.rows]
    if missing := [name for name in text_names if normalize(name) not in map(normalize, table.columns)]:
        raise TfmodelsError(f"{table.name} has no column {listed(missing)}, so it is no review sheet. {_ORDER}")
    together = set(map(normalize, label))
    copied = [c for c in table.columns if normalize(c) in together or names.rank(c, names.LABEL) is not None]
    for name in copied:
        header += [] if normalize(name) in map(normalize, names.distinct(header)) else [name]
    places = {normalize(name): place for place, name in enumerate(names.distinct(header))}
    changed: dict[int, Cells] = {}

    def filled(number: int) -> Cells:
        cells = changed.get(number) or rows[number]
        return cells + [None] * (len(header) - len(cells))

    keys = [hash(_key([cells[place] for place in text])) for cells in rows]
    first = {key: number for number, key in reversed(list(enumerate(keys)))}
    lost = []
    for line in sheet:
        key, given = _key([line.get(normalize(name)) for name in text_names]), _printed(line.get("row"))
        # The number tells copies of a text apart. The text finds its row in a file that was sorted or has grown.
        is_in_place = given.isdecimal() and keys[int(given) : int(given) + 1] == [hash(key)]
        number = int(given) if is_in_place else first.get(hash(key))
        if number is None:
            lost += [cell_text(line.get(normalize(text_names[-1])))] if key else []
            continue
        is_answered = any(_printed(line.get(name)) for name in together)
        for name in map(normalize, copied):
            old, new = filled(number)[places[name]], line.get(name)
            if (_printed(new) or (is_answered and name in together)) and _printed(old) != _printed(new):
                changed.setdefault(number, filled(number))[places[name]] = (
                    new if isinstance(new, list) else _printed(new)
                )
    if 2 * len(lost) > len(sheet):
        raise TfmodelsError(f"Most texts of {table.name} are not in the first file. {_ORDER}")
    if lost:
        warn(f"{table.name}: skipped {counted(len(lost), 'row')} whose text is not in the file: {listed(lost, 3)}.")
    if changed:
        _log.info("%s gives or changes the label of %s.", table.name, counted(len(changed), "row"))
    else:
        warn(f"{table.name} changes no label. Type them in its label column; the column 'suggested' is never read.")
    return View(filled, range(len(rows)))


def _printed(cell: object) -> str:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else unguarded(cell_text(cell))


def _key(cells: Cells) -> str:
    """Returns what a spreadsheet leaves as it is of a text: its words, up to the length that a cell may have."""
    return " ".join(word for cell in cells for word in WORD.findall(normalize(_printed(cell)[:20_000]))[:1000])
