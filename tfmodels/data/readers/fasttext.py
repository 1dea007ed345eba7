"""fastText's lines, also as doccano writes them: quoted as in a CSV, with comments and with spaces in labels."""

import re
from collections import Counter
from collections.abc import Sequence

from tfmodels.data.readers.delimited import split_records
from tfmodels.data.readers.streams import TextFile
from tfmodels.data.readers.table import Table
from tfmodels.errors import warn

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
_LABEL_AND_WORD = re.compile(r"__label__(\S+) ?(?=(\S*))")


def fits(lines: Sequence[str], *, is_table: bool) -> bool:
    """Returns whether lines carry `__label__` words. In a table, `__label__a,text` is two cells instead."""
    matches = [_LABEL.search(line.removeprefix('"')) for line in lines if line.strip()]
    if is_table:
        return bool(matches and matches[0] and not re.search('[,;|"]', matches[0][1]))
    return 2 * sum(map(bool, matches)) > len(matches) or any(line.startswith('"__label__') for line in lines)


def read(file: TextFile) -> Table:
    """Returns the table of texts and lists of labels."""
    is_quoted = any(line.startswith('"__label__') for line in file.sample)
    is_doccano = is_quoted or all(line.rstrip("\r\n").endswith(" ") or " __comment__" in line for line in file.sample)
    lines = _doccano_lines(file) if is_doccano else file.lines()
    rows = ([_LABEL.sub("", s).strip(), [name.replace("\0", " ") for name in _LABEL.findall(s)]] for s in lines)
    return Table(file.name, f"fastText, {file.encoding}", ["text", "label"], rows, len(file.sample))


def _doccano_lines(file: TextFile) -> list[str]:
    """Returns plain lines, with NULs for the spaces in labels. A label takes up to two words that always follow it."""
    read = lines = ["".join(cells).partition(" __comment__")[0] for _, cells, _ in split_records(file.lines(), "")]
    for _ in range(2):
        pairs = Counter(pair for line in lines for pair in _LABEL_AND_WORD.findall(line))
        cut = {label for label, _ in pairs} - {a for (a, b), n in pairs.items() if n < 2 or not _goes_on(a, b)}
        lines = [_LABEL.sub(lambda m: f"__label__{m[1]}\0" if m[1] in cut else m[0], s) for s in lines]  # noqa: B023
    if lines != read:
        warn(f"{file.name}: labels seem to have spaces, so where they end is a guess. JSON Lines would be exact.")
    return lines


def _goes_on(label: str, word: str) -> bool:
    return word.isalpha() and "_" not in label and (word.islower() or (label.istitle() and word != "I"))
