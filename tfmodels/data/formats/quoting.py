"""Splits delimited lines into records, never letting a stray quote swallow the rows after it."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from tfmodels.data.formats.table import MAX_COLUMNS, MAX_ROW_CHARACTERS
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

_LOOSE_CHARACTERS = 50_000


class Records:
    """Iterates (first line's number, cells).

    Args:
        lines: Lines with their line ends.
        separator: One character, or "" for a single column.
        name: The file, for messages.
        width: The cells a row should have. With None the reading is a trial, which neither warns nor fails.
        quoted: Whether quotes may enclose cells.
    """

    def __init__(
        self, lines: Iterable[str], separator: str, *, name: str = "", width: int | None = None, quoted: bool = True
    ) -> None:
        self._lines = iter(lines)
        # The csv module needs some separator, and no decoded text holds a lone surrogate.
        self._separator = separator or "\ud800"
        self._name, self._width, self._quoted = name, width, quoted
        self._stray: list[int] = []
        self._suspect: list[int] = []
        mark = re.escape(self._separator)
        self._loose_cell = re.compile(rf'(?:^|{mark})(?: *"(.*?)(?<!\\)" *(?={mark}|$)|([^{mark}]*))')
        # The limit is the process's, so it is only ever raised; ours is enforced in _feed.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        number, again = 1, ""
        while (line := again or next(self._lines, None)) is not None:
            again = ""
            if '"' not in line or not self._quoted:
                yield number, line.rstrip("\r\n").split(self._separator, MAX_COLUMNS)
                number += 1
                continue
            taken = [line]
            cells = self._parse(taken, number)
            if cells is not None:
                yield number, cells
            else:
                # The last line taken may be where a proper quote opens, so it is read afresh.
                again = taken.pop() if len(taken) > 1 else ""
                yield from self._recover(taken, number)
            number += len(taken)
        self._report()

    def _parse(self, taken: list[str], number: int) -> list[str] | None:
        """Returns the cells of the record that starts in `taken`, adding its other lines; None if a quote is stray."""
        spaced = f'{self._separator} "' in taken[0] and self._separator not in "\t "
        try:
            cells = next(csv.reader(self._feed(taken), delimiter=self._separator, strict=True, skipinitialspace=spaced))
        except csv.Error:
            return None
        if len(taken) > 1 and len(cells) > 1 and all(line.count(self._separator) == len(cells) - 1 for line in taken):
            # Each line would be a whole row by itself: two stray quotes have met, or else this is prose with commas.
            if self._separator == "\t":
                return None
            if not any(re.search(re.escape(self._separator) + r"\s", line) for line in taken):
                self._suspect.append(number)
        return cells

    def _feed(self, taken: list[str]) -> Iterator[str]:
        size = len(taken[0])
        yield taken[0]
        for line in self._lines:
            taken.append(line)
            size += len(line)
            if size > MAX_ROW_CHARACTERS:
                return
            yield line

    def _recover(self, lines: list[str], number: int) -> Iterator[tuple[int, list[str]]]:
        """Yields each line as a row of its own, provided that this gives whole rows."""
        rows = [self._split_loosely(line.rstrip("\r\n")) for line in lines]
        is_whole = all(len(cells) == self._width or cells == [""] for cells in rows)
        if self._width is not None and self._separator != "\t":
            if not is_whole:
                raise TfmodelsError(
                    f"{self._name}, line {number} opens a quote that is never closed properly, or its row is over the "
                    f'limit of {MAX_ROW_CHARACTERS:,} characters. Close it, and double each quote in the text ("").'
                )
            self._stray += (at for at, line in enumerate(lines, number) if '"' in line)
        return enumerate(rows, number)

    def _split_loosely(self, line: str) -> list[str]:
        # Each unclosed quote is searched to the line's end, which on a huge line would take minutes.
        if self._separator == "\t" or len(line) > _LOOSE_CHARACTERS:
            return line.split(self._separator, MAX_COLUMNS)
        matches = itertools.islice(self._loose_cell.finditer(line), (self._width or 100) + 1)
        return [match[2] if match[1] is None else re.sub(r'["\\]"', '"', match[1]) for match in matches]

    def _report(self) -> None:
        if self._width is not None and self._stray:
            warn(
                f"{self._name} has stray quotes on {counted(len(self._stray), 'line')} (first on line "
                f"{self._stray[0]}). They were kept as text, and no rows were merged."
            )
        if self._width is not None and self._suspect:
            warn(
                f"{self._name}, line {self._suspect[0]}: a quoted cell spans lines that look like rows. "
                'If they are, double the stray quotes ("") and enclose those texts in quotes.'
            )
