"""Workbooks, at a cost that follows their filled cells."""

import bisect
import io
import itertools
import re
import warnings
import zipfile
from typing import IO, Any
from xml.etree import ElementTree

from tfmodels.data import names
from tfmodels.data.readers.header import TITLE_ROWS, find_header
from tfmodels.data.readers.streams import ByteStream
from tfmodels.data.readers.table import MAX_UNPACKED_BYTES, Cells, Table, as_cell, cell_text, check_limit
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

_GAP = 100  # More empty columns than this end the table, and more empty rows are closed up.
_SHEET_ROWS = 2**20
_STRICT, _USUAL = b"http://purl.oclc.org/ooxml/", b"http://schemas.openxmlformats.org/"

Sheet = dict[int, dict[int, Any]]  # The filled cells, by row and column number.


def read(stream: ByteStream, options: FileOptions) -> Table:
    """Returns the table on the first visible sheet that has known column names, else on the longest."""
    from openpyxl.reader.excel import ExcelReader

    name, file = stream.name, stream.seekable()
    try:
        with zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise TfmodelsError(f"{name} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx.")
            size = sum(member.file_size for member in archive.infolist())
            check_limit(name, size, MAX_UNPACKED_BYTES, "bytes when unpacked. Save it as CSV")
            file = _transitional(archive) if _STRICT in archive.read("_rels/.rels") else file
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions, which we don't read.
            (reader := ExcelReader(file, read_only=True, data_only=True)).read()
            paths = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
            shown = (sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible")
            visible = {sheet.title: _cells(sheet, reader.archive.open(paths[sheet.title])) for sheet in shown}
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


def _transitional(archive: zipfile.ZipFile) -> IO[bytes]:
    """Returns a Strict Open XML workbook with the usual namespaces, which alone openpyxl knows."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for member in archive.namelist():
            copy.writestr(member, re.sub(_STRICT + rb"(\w+)", _USUAL + rb"\1/2006", archive.read(member)))
    return file


def _cells(sheet: Any, markup: IO[bytes]) -> Sheet:
    """Returns a sheet's cells. Its markup gives the merged cells and formulas that openpyxl's values leave out."""
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    sheet.reset_dimensions()  # Or every row would be padded to the farthest cell.
    rows: Sheet = {}
    for number, values in enumerate(itertools.islice(sheet.values, _SHEET_ROWS), 1):
        if values:
            rows[number] = {at: _as_shown(value) for at, value in enumerate(values, 1) if value not in (None, "")}
    merged = []
    for _, element in ElementTree.iterparse(markup):
        tag = element.tag.rpartition("}")[2]
        # A formula with no stored result is a text such as "=)" that its writer took for a formula.
        if tag == "c" and element.get("t") != "str" and element.get("r") and (formula := element.findtext("{*}f")):
            number, at = coordinate_to_tuple(element.get("r"))
            rows.setdefault(number, {}).setdefault(at, _as_shown(f"={formula}"))
        elif tag == "mergeCell":
            merged.append(range_boundaries(element.get("ref")))
        elif tag == "row":
            element.clear()
    numbers = sorted(number for number, row in rows.items() if cell_text(list(row.values())).strip())
    for left, top, _, bottom in merged:
        if (value := rows.get(top, {}).get(left)) is not None:
            for number in numbers[bisect.bisect(numbers, top) : bisect.bisect(numbers, bottom)]:
                rows[number][left] = value
    return {number: rows[number] for number in numbers}


def _as_shown(value: Any) -> Any:
    if isinstance(value, str) and "_x" in value:
        from openpyxl.utils.escape import unescape

        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(value).upper() if isinstance(value, bool) else as_cell(value)


def _grid(rows: Sheet, name: str) -> list[Cells]:
    used = sorted({column for row in rows.values() for column in row})
    width = next((left for left, right in itertools.pairwise(used) if right - left > _GAP), used[-1])
    if outside := sum(column > width for row in rows.values() for column in row):
        warn(f"{name}: skipped {counted(outside, 'cell')} far to the right of the table.")
    filled = sorted(number for number, row in rows.items() if min(row) <= width)
    numbers = [n for a, b in itertools.pairwise([0, *filled]) for n in range(a + 1 if b - a <= _GAP else b, b + 1)]
    blanks = len(numbers) * width - 100 * sum(map(len, rows.values()))
    check_limit(name, blanks, 10**6, "blank cells, beyond 100 for each filled one. Save the table by itself")
    return [list(map(rows.get(number, {}).get, range(1, width + 1))) for number in numbers]
