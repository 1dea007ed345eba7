"""CSV, TSV and their kin."""

import csv
import itertools
import re
import statistics
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from tfmodels.data import names
from tfmodels.data.readers.header import TITLE_ROWS, find_header
from tfmodels.data.readers.streams import TextFile
from tfmodels.data.readers.table import MAX_COLUMNS, MAX_ROW_CHARACTERS, Cells, Table, check_limit
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

# In order of preference when two fit equally well: the rarer in prose, the less likely a coincidence.
_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}
_SPELLED = {"\\t": "\t", "space": " "} | {name: separator for separator, name in _SEPARATORS.items()}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]*', re.IGNORECASE)
_NUMBER = re.compile(r"(?<= )[^\w\s]?\d{1,3}(?:,\d{2,3})*,\d{3}\b|\b\d{1,3}(?:,\d{1,3}){1,5}(?= )")
_SHORT = " has too few cells in {}. The rest were read as blank. A text with a line break needs quotes around it."
_STRAY = ' has stray quotes in {}. Check those texts, or double each quote in them ("") and enclose them in quotes.'
_REPEATED = " repeats its header in {}, which gave no data."
_BLANK = " ends with {} of blank cells, which gave no data."

# Its first line's number, its cells, and whether a quote was stray (then maybe no cells).
Record = tuple[int, list[str], bool]


def find_separator(lines: Sequence[str], options: FileOptions, *, is_table: bool) -> str | None:
    """Returns the separator, "" for a single column, or None for plain lines. `is_table` is what the extension says."""
    given = options.separator and _SPELLED.get(options.separator.lower(), options.separator)
    if given and (len(given) != 1 or given in '"\r\n'):
        raise TfmodelsError(f"--separator must be one character, or tab; received {options.separator!r}.")
    if given and any(given in line for line in lines):
        return given
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        return declared[1]
    fits = {separator: _fit(lines, separator, options) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    is_named, _, even = fits[best]
    # One flag serves all of a corpus's files, so it yields to a clear header in a file where it never occurs.
    if is_named or given:
        return best if is_named else given
    filled = [line.strip() for line in lines if line.strip()]
    known = names.known([line.strip('"') for line in filled[:1]], options)
    text = re.sub(r'"[^"]*"', "x", "\n".join(filled))
    is_prose = best != "\t" and 2 * text.count(f"{best} ") > text.count(best)
    is_digits = 2 * _NUMBER.sub("", text).count(best) < text.count(best)
    if is_table and not known:
        return best if even > (0.8 if is_prose else 0.5) and not is_digits else ""
    is_even = even > 0.8 if best == "\t" else even > 0.9 and (len(filled) > 2 or bool(options.text_columns))
    return best if is_even and not is_prose and not is_digits else "" if is_table or known > 1 else None


def read(file: TextFile, separator: str, options: FileOptions) -> Table:
    """Returns the table in a file whose separator is known."""
    quoted = separator != "\t" or not _has_plain_quotes(file.sample)
    declared = bool(file.sample and _SEPARATOR_LINE.fullmatch(file.sample[0]))
    grid = [cells for _, cells, _ in split_records(file.sample, separator, quoted)][declared:]
    check_limit(file.name, max(map(len, grid), default=0), MAX_COLUMNS, "columns")
    columns, start, form = find_header(file.name, grid, options)
    header = grid[start - 1] if start else []
    records = itertools.islice(split_records(file.lines(), separator, quoted), declared + start, None)
    rows = _rows(file.name, records, len(columns), header, max(len(header), _usual_width(grid[start:])))
    kind = f"{_SEPARATORS.get(separator, repr(separator))}-separated" if separator else "one column"
    # Blank rows and repeated headers are held back, and a pipe must not be waited on in their place.
    ready = sum(any(map(str.strip, cells)) and cells != header for cells in grid[start:])
    return Table(file.name, f"{kind}, {file.encoding}, {form}", columns, rows, ready)


def split_records(lines: Iterable[str], separator: str, quoted: bool = True) -> Iterator[Record]:
    """Yields the records. A line on which the csv module fails is one by itself, so that no quote swallows rows."""
    # The csv module needs some separator, and no decoded text holds a lone surrogate.
    mark, number, rest, unread = separator or "\ud800", 1, iter(lines), deque[str]()
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))  # The process's, so never lowered.

    def feed(taken: list[str]) -> Iterator[str]:
        size = 0
        while size <= MAX_ROW_CHARACTERS and (line := next(rest, "")):
            taken.append(line)
            size += len(line)
            yield line

    while line := unread.popleft() if unread else next(rest, ""):
        taken, cells, is_stray = [line], line.rstrip("\r\n").split(mark, MAX_COLUMNS), False
        if quoted and '"' in line:
            spaced = f'{mark} "' in line and mark not in "\t "
            # Of the lines that a stray quote gave back, only the last may open a proper one.
            source = [line] if unread else itertools.chain([line], feed(taken))
            try:
                parsed = next(csv.reader(source, delimiter=mark, strict=True, skipinitialspace=spaced))
                # Where each line would be a whole row by itself, two stray quotes have met, or this is prose.
                is_whole = len(taken) > 1 < len(parsed) and all(s.count(mark) == len(parsed) - 1 for s in taken)
                if is_whole and mark == "\t":
                    raise csv.Error
                cells, is_stray = parsed, is_whole and not re.search(rf"{re.escape(mark)}\s", "".join(taken))
            except csv.Error:
                if is_stray := mark != "\t":
                    cells, *others = (_split_loosely(s.rstrip("\r\n"), mark) for s in [line, *taken[1:-1]])
                    cells = cells if all(len(other) == len(cells) or other == [""] for other in others) else []
                unread += taken[1:]
                taken = [line]
        yield number, cells, is_stray
        number += len(taken)


def _split_loosely(line: str, separator: str) -> list[str]:
    """Returns the cells of a line whose writer did not double the quotes inside them."""
    if len(line) > 50_000:  # Each unclosed quote is searched to the line's end, which would take minutes.
        return line.split(separator, MAX_COLUMNS)
    mark = re.escape(separator)
    matches = re.finditer(rf'(?:^|{mark})(?: *"(.*?)(?<!\\)" *(?={mark}|$)|([^{mark}]*))', line)
    return [m[2] if m[1] is None else re.sub(r'["\\]"', '"', m[1]) for m in itertools.islice(matches, 200)]


def _rows(name: str, records: Iterable[Record], width: int, header: Cells, padded_width: int) -> Iterator[Cells]:
    """Yields rows of `width` cells. Blank rows below the last row of a table are no data."""
    blanks: list[int] = []
    lines: dict[str, list[int]] = defaultdict(list)
    for number, cells, is_stray in records:
        if is_stray and len(cells) not in (width, padded_width):
            raise TfmodelsError(
                f"{name}, line {number} opens a quote that is never closed properly, or its row is over the limit of "
                f'{MAX_ROW_CHARACTERS:,} characters. Close it, and double each quote in the text ("").'
            )
        if width > 1 and not "".join(cells).strip():
            blanks.append(number if len(cells) > 1 else 0)
            continue
        if width > 1 and cells == header:
            lines[_REPEATED].append(number)
            continue
        # An unquoted ", " shifts the cells even when the one pushed off the end is empty.
        is_shifted = len(cells) > padded_width and any(cell.startswith(" ") and cell.strip() for cell in cells[1:])
        if is_shifted or "".join(cells[width:]).strip():
            raise TfmodelsError(
                f"{name}, line {number} has {len(cells)} cells where {width} are expected. Put quotes around "
                "any text that holds the separator, or name the right separator with --separator."
            )
        if is_stray or len(cells) < width:
            lines[_STRAY if is_stray else _SHORT].append(number)
        if blanks:
            yield from ([""] * width for _ in blanks)
            blanks.clear()
        yield cells if len(cells) == width else (cells + [""] * width)[:width]
    lines[_BLANK] = list(filter(None, blanks))
    for fault, numbers in lines.items():
        if numbers:
            warn(name + fault.format(f"{counted(len(numbers), 'row')} (first on line {numbers[0]})"))


def _usual_width(rows: Iterable[Cells]) -> int:
    return max(statistics.multimode(len(cells) for cells in rows if "".join(cells).strip()), default=0)


def _fit(lines: Sequence[str], separator: str, options: FileOptions) -> tuple[bool, bool, float]:
    """Returns whether the separator reveals known names, whether on top, and the share of rows of one width."""
    rows = [cells for _, cells, _ in split_records(lines, separator) if "".join(cells).strip()]
    usual = _usual_width(rows)
    wide = (i for i, cells in enumerate(rows[:TITLE_ROWS]) if len(cells) > 1 and (i == 0 or len(cells) == usual))
    named = [index for index in wide if names.known(rows[index][:200], options) > 1]
    return bool(named), 0 in named, sum(len(cells) == usual for cells in rows) / len(rows) if usual > 1 else 0.0


def _has_plain_quotes(lines: Sequence[str]) -> bool:
    """Returns whether a TSV has quotes that a writer who quotes cells would have doubled, and none that are."""
    cells = [cell for line in lines for cell in line.rstrip("\r\n").split("\t", 200) if '"' in cell]
    enclosed = sum(cell[0] == '"' == cell[-1] for cell in cells)
    is_bare = any('"' in cell[1:-1] and cell[0] != '"' for cell in cells)
    return is_bare and 2 * enclosed < len(lines) and not any('""' in cell for cell in cells)
