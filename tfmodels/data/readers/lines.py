"""A text on each line, with or without fastText's labels."""

import re
from collections.abc import Sequence

from tfmodels.data.readers.streams import TextFile
from tfmodels.data.readers.table import Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def has_labels(lines: Sequence[str], *, is_table: bool) -> bool:
    """Returns whether lines carry `__label__` words. In a table, `__label__a,text` is two cells instead."""
    matches = [_LABEL.search(line) for line in lines if line.strip()]
    if is_table:
        return bool(matches and matches[0] and not re.search("[,;|]", matches[0][1]))
    return 2 * sum(map(bool, matches)) > len(matches)


def read_fasttext(file: TextFile) -> Table:
    """Returns a table of each line's text and its list of labels."""
    rows = ([_LABEL.sub("", line).strip(), _LABEL.findall(line)] for line in file.lines())
    return Table(file.name, f"fastText, {file.encoding}", ["text", "label"], rows, len(file.sample))


def read(file: TextFile) -> Table:
    """Returns a table with a row for each line, blank or not."""
    rows = ([line.rstrip("\r\n")] for line in file.lines())
    return Table(file.name, f"plain lines, {file.encoding}", ["text"], rows, len(file.sample))
