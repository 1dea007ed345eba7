"""A text on each line, with or without fastText's labels."""

import itertools
import re
from collections.abc import Callable, Sequence

from tfmodels.data.formats.streams import TextFile
from tfmodels.data.formats.table import Cells, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def looks_like_fasttext(lines: Sequence[str], *, is_table: bool) -> bool:
    """Returns whether lines carry `__label__` words. In a table, `__label__a,text` is two cells instead."""
    matches = [_LABEL.search(line) for line in lines if line.strip()]
    if is_table:
        return bool(matches and matches[0] and not re.search("[,;|]", matches[0][1]))
    return 2 * sum(map(bool, matches)) > len(matches)


def read_fasttext(file: TextFile) -> Table:
    """Returns a table of each line's text and its list of labels."""
    return _table(
        file, "fastText", ["text", "label"], lambda line: [_LABEL.sub("", line).strip(), _LABEL.findall(line)]
    )


def read_lines(file: TextFile) -> Table:
    """Returns a table with a row for each line, blank or not."""
    return _table(file, "plain lines", ["text"], lambda line: [line.rstrip("\r\n")])


def _table(file: TextFile, kind: str, columns: list[str], cells: Callable[[str], Cells]) -> Table:
    rows = map(cells, file.lines())
    sample = list(itertools.islice(rows, len(file.sample)))
    return Table(file.name, f"{kind}, {file.encoding}", columns, sample, itertools.chain(sample, rows))
