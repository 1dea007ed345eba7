"""CSV, TSV and their kin."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from tfmodels.data.formats.header import column_names, describe_header, familiar_names, find_header
from tfmodels.data.formats.quoting import Records
from tfmodels.data.formats.streams import TextFile
from tfmodels.data.formats.table import Cells, Table, check_width, unnamed
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

# In order of preference when two fit equally well: the rarer in prose, the less likely a coincidence.
_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
_SPELLED = {"\\t": "\t", "space": " "} | {name: separator for separator, name in _SEPARATORS.items()}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]*', re.IGNORECASE)
_HEADER_ROWS = 30


def find_separator(lines: Sequence[str], options: FileOptions, *, is_table: bool) -> str | None:
    """Returns the separator, "" for a single column, or None for plain lines.

    Args:
        lines: The first lines of the file.
        options: The user's flags.
        is_table: Whether the file's extension promises a table. If not, prose must not pass for one.
    """
    given = options.separator and _SPELLED.get(options.separator.lower(), options.separator)
    if given and (len(given) != 1 or given in '"\r\n'):
        raise TfmodelsError(f"--separator must be one character, or tab; received {options.separator!r}.")
    if given and any(given in line for line in lines):
        return given
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        return declared[1]
    fits = {separator: _fit(lines, separator, options) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    is_named, regularity = fits[best]
    filled = [line.strip() for line in lines if line.strip()]
    familiar = familiar_names([filled[0].strip('"')], options) if filled else 0
    # One flag serves all of a corpus's files, so it yields to a clear header in a file where it never occurs.
    if is_named or given:
        return best if is_named else given
    if is_table and not familiar:
        return best if regularity > 0.5 and (regularity > 0.8 or not _is_prose(filled, best)) else ""
    is_enough = len(filled) > 2 or best == "\t" or bool(options.text_columns)
    if regularity > (0.8 if best == "\t" else 0.9) and is_enough and not _is_prose(filled, best):
        return best
    return "" if is_table or familiar >= 2 else None


def read_delimited(file: TextFile, separator: str, options: FileOptions) -> Table:
    """Returns the table in a file whose separator is known."""
    quoted = separator != "\t" or not _has_plain_quotes(file.sample)
    grid = [cells for _, cells in Records(file.sample, separator, quoted=quoted)]
    check_width(file.name, max(map(len, grid), default=0))
    declared = bool(file.sample and _SEPARATOR_LINE.fullmatch(file.sample[0]))
    grid = grid[declared:]
    index = find_header(grid, options)
    start = 0 if index is None else index + 1
    sample = grid[start:]
    usual = _usual_width(sample) or 1
    header = [""] * usual if index is None else grid[index]
    columns = column_names(header, sample) or [unnamed(0)]
    records = Records(file.lines(), separator, name=file.name, width=len(header), quoted=quoted)
    body = itertools.islice(records, declared + start, None)
    repeated = header if index is not None and len(columns) > 1 else None
    kind = f"{_SEPARATORS.get(separator, repr(separator))}-separated" if separator else "one column"
    form = f"{kind}, {file.encoding}, {describe_header(grid, index)}"
    return Table(
        file.name, form, columns, sample, _rows(file.name, body, len(columns), max(usual, len(header)), repeated)
    )


def _rows(
    name: str, records: Iterable[tuple[int, Cells]], width: int, padded_width: int, header: Cells | None
) -> Iterator[Cells]:
    """Yields rows of `width` cells. Blank rows below the last row of a table are no data."""
    blanks, short, first_short, headers = 0, 0, 0, 0
    for number, cells in records:
        if width > 1 and not "".join(cells).strip():
            blanks += 1
            continue
        if cells == header:
            headers += 1
            continue
        if len(cells) > width:
            # An unquoted ", " shifts the cells even when the one pushed off the end is empty.
            is_shifted = len(cells) > padded_width and any(cell.startswith(" ") and cell.strip() for cell in cells[1:])
            if is_shifted or "".join(cells[width:]).strip():
                raise TfmodelsError(
                    f"{name}, line {number} has {len(cells)} cells where {width} are expected. Put quotes around "
                    "any text that holds the separator, or name the right separator with --separator."
                )
            del cells[width:]
        elif len(cells) < width:
            short, first_short = short + 1, first_short or number
            cells += [""] * (width - len(cells))
        if blanks:
            yield from ([""] * width for _ in range(blanks))
            blanks = 0
        yield cells
    if short:
        warn(
            f"{name} has {counted(short, 'row')} with fewer than {width} cells (first on line {first_short}). "
            "The missing cells were read as blank. A text with a line break needs quotes around it."
        )
    if headers:
        warn(f"{name} repeats its header on {counted(headers, 'line')}, which gave no rows.")


def _usual_width(rows: Iterable[Cells]) -> int:
    widths = Counter(len(cells) for cells in rows if "".join(cells).strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fit(lines: Sequence[str], separator: str, options: FileOptions) -> tuple[bool, float]:
    """Returns whether the separator reveals a header with familiar names, and the share of rows of equal width."""
    rows = [cells for _, cells in Records(lines, separator) if "".join(cells).strip()]
    usual = _usual_width(rows)
    is_named = any(
        len(cells) > 1 and (index == 0 or len(cells) == usual) and familiar_names(cells[:200], options) >= 2
        for index, cells in enumerate(rows[:_HEADER_ROWS])
    )
    return is_named, sum(len(cells) == usual for cells in rows) / len(rows) if usual > 1 else 0.0


def _is_prose(lines: Sequence[str], separator: str) -> bool:
    """Returns whether, outside quotes, a space mostly follows the separator, as it does punctuation."""
    text = re.sub(r'"[^"]*"', "x", "\n".join(lines))
    return separator != "\t" and 2 * text.count(f"{separator} ") > text.count(separator)


def _has_plain_quotes(lines: Sequence[str]) -> bool:
    """Returns whether a TSV has quotes that a writer who quotes cells would have doubled, and none that are."""
    cells = [cell for line in lines for cell in line.rstrip("\r\n").split("\t", 200) if '"' in cell]
    enclosed = sum(cell[0] == '"' == cell[-1] for cell in cells)
    is_bare = any('"' in cell[1:-1] and cell[0] != '"' for cell in cells)
    return is_bare and 2 * enclosed < len(lines) and not any('""' in cell for cell in cells)
