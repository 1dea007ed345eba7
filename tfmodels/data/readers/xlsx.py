"""Workbooks, at a cost that follows their filled cells."""

import bisect
import itertools
import warnings
import zipfile
from typing import Any

from tfmodels.data import names
from tfmodels.data.readers.header import TITLE_ROWS, find_header
from tfmodels.data.readers.streams import ByteStream
from tfmodels.data.readers.table import MAX_UNPACKED_BYTES, Cells, Table, as_cell, cell_text, check_limit
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

_GAP = 100  # More empty columns than this end the table, and more empty rows are closed up.


def read(stream: ByteStream, options: FileOptions) -> Table:
    """Returns the table on the first visible sheet that has known column names, else on the longest."""
    import openpyxl

    name, file = stream.name, stream.seekable()
    try:
        with zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise TfmodelsError(f"{name} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx.")
            size = sum(member.file_size for member in archive.infolist())
        check_limit(name, size, MAX_UNPACKED_BYTES, "bytes when unpacked. Save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions, which we don't read.
            workbook = openpyxl.load_workbook(file, read_only=True)
            visible = {sheet.title: _cells(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
    except TfmodelsError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise TfmodelsError(f"{name} is damaged, or no xlsx workbook ({error}). Save it again as xlsx.") from error
    if not (sheets := {title: rows for title, rows in visible.items() if rows}):
        return Table(name, "xlsx", ["text"], iter(()))
    tops = {title: itertools.islice(rows.values(), TITLE_ROWS) for title, rows in sheets.items()}
    named = [title for title, top in tops.items() if any(names.known(row.values(), options) > 1 for row in top)]
    title = named[0] if named else max(sheets, key=lambda title: len(sheets[title]))
    if others := [other for other in named or sheets if other != title]:
        rows = counted(sum(len(sheets[other]) for other in others), "row")
        warn(f"{name}: only the sheet {title!r} was read, not {listed(others)} ({rows}).")
    grid = _grid(sheets[title], name)
    columns, start, form = find_header(name, grid, options)
    return Table(name, f"xlsx, sheet {title!r}, {form}", columns, (cells[: len(columns)] for cells in grid[start:]))


def _cells(sheet: Any) -> dict[int, dict[int, Any]]:
    """Returns the filled cells by row and column number. A merged cell counts for all its rows."""
    # openpyxl's public rows are padded to the sheet's corners and know of no merged cells, so this is their parser.
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> tuple[int, Any]:
            cell = super().parse_cell(element)
            value = str(cell["value"]).upper() if cell["data_type"] == "b" else as_cell(cell["value"])
            # A formula with no stored result is a text such as "=)" that its writer took for a formula.
            if value is None and element.get("t") != "str" and (formula := element.findtext(FORMULA_TAG)):
                value = f"={formula}"
            if isinstance(value, str) and "_x" in value:
                value = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return cell["column"], value

    book = sheet.parent
    with sheet._get_source() as source:
        parser = Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        filled = ((number, {at: cell for at, cell in row if cell_text(cell)}) for number, row in parser.parse())
        rows = {number: row for number, row in filled if any(cell_text(cell).strip() for cell in row.values())}
    numbers = sorted(rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if (value := rows.get(merged.min_row, {}).get(merged.min_col)) is not None:
            for at in range(bisect.bisect(numbers, merged.min_row), bisect.bisect(numbers, merged.max_row)):
                rows[numbers[at]][merged.min_col] = value
    return rows


def _grid(rows: dict[int, dict[int, Any]], name: str) -> list[Cells]:
    used = sorted({column for row in rows.values() for column in row})
    width = next((left for left, right in itertools.pairwise(used) if right - left > _GAP), used[-1])
    if outside := sum(column > width for row in rows.values() for column in row):
        warn(f"{name}: skipped {counted(outside, 'cell')} far to the right of the table.")
    filled = sorted(number for number, row in rows.items() if min(row) <= width)
    numbers = [n for a, b in itertools.pairwise([0, *filled]) for n in range(a + 1 if b - a <= _GAP else b, b + 1)]
    blanks = len(numbers) * width - 100 * sum(map(len, rows.values()))
    check_limit(name, blanks, 10**6, "blank cells, beyond 100 for each filled one. Save the table by itself")
    return [list(map(rows.get(number, {}).get, range(1, width + 1))) for number in numbers]
