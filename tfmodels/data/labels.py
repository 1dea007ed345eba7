"""From a file's columns to label names: each row's cells gathered into one, and lists taken apart."""

import ast
import contextlib
import itertools
import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfmodels.data.copies import normalize
from tfmodels.data.readers.table import cell_text
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

logger = logging.getLogger(__name__)

Names = tuple[str, ...]
LabelCell = str | Names | None

NO_LABEL = "\0"
"""The cell of a row whose file says that no label applies, as zeros do. Any other blank row is just not labelled."""

MARKS = {
    **dict.fromkeys(("1", "1.", "1.0", "true", "yes", "y", "x", "✓"), True),
    **dict.fromkeys(("0", "0.", "0.0", "false", "no", "n", ""), False),
}
WITHDRAWN = ("draft", "discarded")
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!", "#NV"}
_NUMBER = r"-?\d{1,10}(?:\.\d{0,20})?"
_ITEM = rf"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|{_NUMBER}"""
# A list as Python, NumPy or JSON prints one into a cell: ['a', 'b'], ['a' 'b'], [1, 2], [] or {"choices": ["a"]}.
_PRINTED_LIST = re.compile(rf"""(?:\{{["']choices["']:\s*)?\[\s*((?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=\])))*+)\]\}}?""")


def column_labels(cells: Iterable[Any], file: str) -> list[LabelCell]:
    """Returns each cell as text, or as a tuple of texts if it is a list."""
    distinct: dict[LabelCell, LabelCell] = {}
    labels = [distinct.setdefault(label, label) for label in map(_label_cell, cells)]  # in memory once each
    if errors := [label for label in labels if label in _ERRORS]:
        warn(f"{file}: an error such as {errors[0]} is no label, and stands in {counted(len(errors), 'row')}.")
    return [None if label in _ERRORS else label for label in labels]


def agreed_labels(cells: Sequence[Any], states: Sequence[Any], file: str) -> list[LabelCell]:
    """Returns the labels of cells that list each person's answer, where all agree whose state is not `WITHDRAWN`."""
    answers = []
    for cell, state in zip(cells, states, strict=True):
        pairs = itertools.zip_longest(_as_tuple(_label_cell(cell, 2)), _as_tuple(_label_cell(state)))
        answers.append({tuple(sorted(_as_tuple(each))) for each, how in pairs if each and how not in WITHDRAWN})
    if disputed := sum(len(row) > 1 for row in answers):
        warn(f"{file}: the annotations disagree in {counted(disputed, 'row')}, which were left without a label.")
    return [row.pop() if len(row) == 1 else None for row in answers]


def _as_tuple(cell: Any) -> tuple[Any, ...]:
    return cell if isinstance(cell, tuple) else _items(m) if (m := _PRINTED_LIST.fullmatch(cell)) else (cell,)


def _label_cell(cell: Any, depth: int = 1) -> Any:
    """Returns a text, or tuples of them to some depth. A list that lies deeper is a path through a taxonomy."""
    if isinstance(cell, str) and re.match(r"""\[?\{["']taxonomy""", cell):
        cell = [list(_items(path)) for path in _PRINTED_LIST.finditer(cell)]
    if not isinstance(cell, list):
        return cell_text(cell)
    return tuple(_label_cell(item, depth - 1) for item in cell) if depth else " / ".join(map(cell_text, cell))


def combine_labels(header: Sequence[str], columns: Sequence[list[LabelCell]], file: str) -> list[LabelCell]:
    """Returns the labels of several columns, which hold either names or, with a column for each label, marks."""
    rows = list(zip(*columns, strict=True))
    filled = [cell.strip().casefold() for row in rows for cell in row if isinstance(cell, str) and cell.strip()]
    if len(set(header)) < len(header) or sum(cell in MARKS for cell in filled) <= 0.9 * len(filled):
        lists = ([(cell,) if isinstance(cell, str) else cell for cell in row if cell is not None] for row in rows)
        return [tuple(name for names in row for name in names) if row else None for row in lists]
    # The columns "cats.fees" and "cats.cards" are the classes "fees" and "cards".
    is_nested = len({name.rpartition(".")[0] for name in header}) == 1
    classes = [name.rpartition(".")[2] for name in header] if is_nested else header
    logger.info("%s has a column for each label: %s.", file, listed(classes))
    labels: list[LabelCell] = []
    for number, row in enumerate(rows, 1):
        marks = [cell_text(cell).strip().casefold() for cell in row]
        if odd := [mark for mark in marks if mark not in MARKS]:
            raise TfmodelsError(f"{file}, data row {number}: expected 1 or 0; received {listed(odd)} as a label.")
        marked = tuple(name for name, mark in zip(classes, marks, strict=True) if MARKS[mark])
        labels.append(None if None in row or not any(marks) else marked or NO_LABEL)
    return labels


def accepted_labels(labels: list[LabelCell], answers: Sequence[Any], file: str) -> list[LabelCell]:
    """Returns only the labels that were accepted, if `answers` are Prodigy's verdicts on them."""
    verdicts = list(map(cell_text, answers))
    if not any(verdicts) or not set(verdicts) <= {"accept", "reject", "ignore", ""}:
        return labels
    if "reject" in verdicts and len(asked := set(filter(None, labels))) == 1 and isinstance(name := asked.pop(), str):
        logger.info("%s asks only about %r, so the rows that were rejected are the class 'not %s'.", file, name, name)
        return [{"accept": name, "reject": f"not {name}"}.get(verdict) for verdict in verdicts]
    if refused := len(verdicts) - verdicts.count("accept"):
        logger.info("%s: the answer is not accept in %s, which have no label.", file, counted(refused, "row"))
    pairs = list(zip(labels, verdicts, strict=True))
    if any(isinstance(label, tuple) and label[1:] for label in labels):  # Then accepting none of them is an answer.
        pairs = [(NO_LABEL if (label, verdict) == ((), "accept") else label, verdict) for label, verdict in pairs]
    return [label if verdict == "accept" else None for label, verdict in pairs]


def parse_labels(cells: Counter[LabelCell], separator: str | None) -> tuple[dict[LabelCell, Names], str | None]:
    """Returns the names in each labelled one of a file's cells, and the separator: as given ("none" too) or found."""
    texts = {cell: count for cell, count in cells.items() if isinstance(cell, str) and cell.strip(NO_LABEL).strip()}
    if separator == "none":
        return _names(cells, {}), None
    parsed = {text: _items(match) for text in texts if (match := _PRINTED_LIST.fullmatch(text.strip()))}
    lists = {cell: cell for cell in cells if isinstance(cell, tuple) and cell} | parsed
    if _is_multi_hot(lists.values()):
        logger.info("The labels are lists of 0 and 1, so each class is named by its position, from 0.")
        marked = {cell: tuple(str(i) for i, on in enumerate(row) if MARKS[on]) for cell, row in lists.items() if row}
        return _names(cells, parsed) | marked, None
    if parsed:
        return _names(cells, parsed), None
    if texts.keys() >= {"-1", "0", "1", "2"} and all(text.isdecimal() for text in texts.keys() - {"-1"}):
        rows = counted(texts["-1"], "row")
        logger.info("Beside 0, 1, 2 and so on, -1 means no label (%s). --label-separator none keeps it a class.", rows)
        return _names(cells, {"-1": []}), None
    if separator:
        splits = list(texts)
    elif separator := _detect_separator(texts):
        uses = Counter(part for text in texts for part in _parts(text, separator))
        # A label that merely holds a comma or a #, such as "Fees, other", shares its parts with no other cell.
        splits = [t for t in texts if separator in "|;" or any(uses[part] > 1 for part in _parts(t, separator))]
    else:
        splits = []
    return _names(cells, {text: map(str.strip, text.split(separator)) for text in splits}), separator


def _parts(text: str, separator: str) -> list[str]:
    return list(filter(None, map(normalize, text.split(separator))))


def _detect_separator(texts: Mapping[str, int]) -> str | None:
    """Returns the separator of cells whose parts are labels in their own right.

    Such a part also stands alone, or in another place in another list; the levels of "Billing|Refund" do neither.
    """
    for separator in "|;,#":
        split = {text: _parts(text, separator) for text in texts}
        lists = {text: parts for text, parts in split.items() if len(parts) > 1}
        alone = {parts[0] for parts in split.values() if len(parts) == 1}
        first, later = {parts[0] for parts in lists.values()}, {part for parts in lists.values() for part in parts[1:]}
        free = alone | (first & later)
        rows = sum(texts[text] for text in lists)
        evident = sum(texts[text] for text, parts in lists.items() if free.issuperset(parts))
        if evident >= max(2, rows / 2, sum(texts.values()) / 100):
            return separator
        if evident or len(lists) > max(5, len(texts) / 2):
            advice = f"If they are lists, pass --label-separator '{separator}'."
            warn(f"Labels such as {listed(lists, 2)} were each read as one class. {advice}")
            break
    return None


def _names(cells: Iterable[LabelCell], parsed: Mapping[Any, Iterable[str]]) -> dict[LabelCell, Names]:
    names = {cell: parsed.get(cell, (cell,) if isinstance(cell, str) else cell or ()) for cell in cells}
    filled = {cell: tuple(name for name in each if name.strip()) for cell, each in names.items()}
    return {cell: () if cell == NO_LABEL else each for cell, each in filled.items() if each}


def _items(printed: re.Match[str]) -> Names:
    def unquote(item: str) -> str:
        # Escapes are Python's or JSON's, and JSON writes an emoji as a pair of them.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(item).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return item[1:-1]

    return tuple(unquote(item) if item[0] in "'\"" else item for item in re.findall(_ITEM, printed[1]))


def _is_multi_hot(lists: Iterable[Names]) -> bool:
    filled = list(filter(None, lists))
    marks = {mark for row in filled for mark in row}
    is_binary = marks <= {"0", "1", "0.", "1.", "0.0", "1.0", "true", "false"}
    return is_binary and len(set(map(len, filled))) == 1 and len(filled[0]) > 1
