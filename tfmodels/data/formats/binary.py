"""Parquet and xlsx, whose libraries are imported only when such a file is read."""

import datetime
import io
import itertools
import math
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from tfmodels.data.formats.header import column_names, describe_header, familiar_names, find_header
from tfmodels.data.formats.streams import ByteStream
from tfmodels.data.formats.table import SAMPLE_ROWS, Cells, Table, cell_text, is_blank
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError, warn

MAX_UNPACKED_BYTES = 1_000_000_000


def read_parquet(stream: ByteStream) -> Table:
    """Returns the table in a Parquet file, read a batch at a time."""
    import pyarrow
    import pyarrow.parquet

    def flat(table: Any) -> Any:
        while any(pyarrow.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        return table

    def read() -> Iterator[Cells]:
        try:
            file = pyarrow.parquet.ParquetFile(_seekable(stream))
            yield flat(file.schema_arrow.empty_table()).column_names
            for batch in file.iter_batches(SAMPLE_ROWS, use_threads=False):
                columns = flat(pyarrow.Table.from_batches([batch])).columns
                yield from map(list, zip(*(map(_plain, _values(column)) for column in columns), strict=True))
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise TfmodelsError(f"{stream.name} is a damaged or unfinished Parquet file ({error}).") from error

    rows = read()
    names = next(rows)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    return Table(stream.name, "Parquet", names, sample, itertools.chain(sample, rows))


def read_xlsx(stream: ByteStream, options: FileOptions) -> Table:
    """Returns the table on the first sheet that has familiar column names, else on the longest sheet."""
    file = _seekable(stream)
    sheets = _sheets(file, stream.name, computed=False)
    if not sheets:
        return Table(stream.name, "xlsx", ["text"], [], iter(()))
    headers = {title: find_header(grid, options) for title, grid in sheets.items()}
    named = [
        title for title, at in headers.items() if at is not None and familiar_names(sheets[title][at], options) >= 2
    ]
    title = named[0] if named else max(sheets, key=lambda title: len(sheets[title]))
    if others := [other for other in named or sheets if other != title]:
        warn(f"{stream.name}: only the sheet {title!r} was read, not {listed(others)}.")
    grid, index = sheets[title], headers[title]
    if any(isinstance(cell, str) and cell.startswith("=") for cells in grid for cell in cells):
        # A formula gives its stored result. Without one it is a text such as "=)" that its writer took for a formula.
        for cells, results in zip(grid, _sheets(file, stream.name, computed=True).get(title, []), strict=False):
            cells[: len(results)] = [cell if new is None else new for cell, new in zip(cells, results, strict=False)]
    width = max(map(len, grid))
    grid = [cells + [None] * (width - len(cells)) for cells in grid]
    rows = grid if index is None else grid[index + 1 :]
    columns = column_names([""] * width if index is None else grid[index], rows)
    form = f"xlsx, sheet {title!r}, {describe_header(grid, index)}"
    return Table(stream.name, form, columns, rows[:SAMPLE_ROWS], (cells[: len(columns)] for cells in rows))


def _sheets(file: IO[bytes], name: str, *, computed: bool) -> dict[str, list[Cells]]:
    """Returns the visible sheets that hold anything, with formulas or with their `computed` results."""
    import openpyxl

    try:
        with zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise TfmodelsError(f"{name} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx.")
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(name)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions, which we don't read.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=computed)
            sheets = {sheet.title: _grid(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
    except TfmodelsError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise TfmodelsError(f"{name} is damaged, or no xlsx workbook ({error}). Save it again as xlsx.") from error
    return {title: grid for title, grid in sheets.items() if grid}


def _grid(sheet: Any) -> list[Cells]:
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if isinstance(cell, str):
            return (
                unescape(cell).encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "_x" in cell else cell
            )
        return str(cell).upper() if isinstance(cell, bool) else _plain(getattr(cell, "text", cell))

    # Some writers record a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    grid = []
    for row in sheet.iter_rows(values_only=True):
        end = len(row)
        while end and not cell_text(row[end - 1]):
            end -= 1
        grid.append(list(map(value, row[:end])))
    while grid and is_blank(grid[-1]):
        grid.pop()
    return grid


def _values(column: Any) -> list[Any]:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # Python's times have no nanoseconds.
        return column.cast("string").to_pylist()


def _plain(value: Any) -> Any:
    """Returns a value as one that JSON can hold."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, datetime.datetime) and value.tzinfo is None and value.time() == datetime.time():
        return str(value.date())
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _seekable(stream: ByteStream) -> IO[bytes]:
    if not stream.is_pipe and not stream.is_gzipped:
        return stream.file
    copy = io.BytesIO()
    while block := stream.file.read(2**20):
        if copy.tell() + len(block) > MAX_UNPACKED_BYTES:
            raise _too_large(stream.name)
        copy.write(block)
    return copy


def _too_large(name: str) -> TfmodelsError:
    return TfmodelsError(f"{name} unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV.")
