"""From label cells to label names: lists taken apart, and spellings of one name merged."""

import ast
import contextlib
import dataclasses
import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfmodels.data.corpus import Rows
from tfmodels.data.label_cells import MARKS, LabelCell, Names
from tfmodels.data.splits import normalize
from tfmodels.data.wording import counted, listed
from tfmodels.errors import warn

logger = logging.getLogger(__name__)

_NUMBER = r"-?\d{1,10}(?:\.\d{0,20})?"
_ITEM = rf"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|{_NUMBER}"""
# A list as Python, NumPy or JSON prints one into a cell: ['a', 'b'], ['a' 'b'], [1, 2], [] or {"choices": ["a"]}.
_PRINTED_LIST = re.compile(rf"""(?:\{{["']choices["']:\s*)?(\[\s*(?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=\])))*+\])\}}?""")


def parse_labels(cells: Counter[LabelCell], separator: str | None) -> tuple[dict[LabelCell, Names], str | None]:
    """Returns the names in each distinct cell, and the separator that was given or detected: "" for multi-hot lists.

    Args:
        cells: How often each cell occurs, over all the files of a corpus.
        separator: The --label-separator flag, where "none" keeps every cell whole.
    """
    texts = {cell: count for cell, count in cells.items() if isinstance(cell, str) and cell.strip()}
    if separator == "none":
        return _names(cells, {}), None
    parsed = {text: _items(match[1]) for text in texts if (match := _PRINTED_LIST.fullmatch(text.strip()))}
    lists = {cell: cell for cell in cells if isinstance(cell, tuple) and cell} | parsed
    if _is_multi_hot(lists.values()):
        logger.info("The labels are lists of 0 and 1, so each class is named by its position, from 0.")
        return _names(
            cells, {cell: [str(i) for i, on in enumerate(row) if MARKS[on]] for cell, row in lists.items()}
        ), ""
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


def merge_spellings(parts: Sequence[Rows]) -> list[Rows]:
    """Returns the parts with each label in its commonest spelling in the first part that has it."""
    chosen: dict[str, str] = {}
    for rows in parts:
        counts: Counter[str] = Counter()
        for names, count in Counter(rows.labels or ()).items():
            for name in names:
                counts[name.strip()] += count
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            chosen.setdefault(normalize(name), name)
    return _respell(parts, chosen)


def match_spellings(rows: Rows, known: Sequence[str]) -> Rows:
    """Returns the rows with labels spelled as in `known`, a model's labels, where only case or spacing differs."""
    return _respell([rows], {normalize(name): name for name in known}, exact=frozenset(known))[0]


def _respell(parts: Sequence[Rows], chosen: Mapping[str, str], exact: frozenset[str] = frozenset()) -> list[Rows]:
    distinct = {names for rows in parts for names in rows.labels or ()}
    used = {name for names in distinct for name in names}
    spelled = {name: name if name in exact else chosen.get(normalize(name), name) for name in used}
    # A space after each separator pads every label alike, which merges nothing.
    sources = Counter(spelled.values())
    merged = sorted(old for old, new in spelled.items() if old != new and (sources[new] > 1 or old.strip() != new))
    if merged:
        pairs = [f"{listed([old])} as {listed([spelled[old]])}" for old in merged[:5]]
        more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
        logger.info("Labels that differ only in case or spacing are one class: read %s%s.", ", ".join(pairs), more)
    renamed = {names: tuple(dict.fromkeys(spelled[name] for name in names)) for names in distinct}
    return [
        rows if rows.labels is None else dataclasses.replace(rows, labels=[renamed[names] for names in rows.labels])
        for rows in parts
    ]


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
            warn(
                f"Labels such as {listed(lists, 2)} were each read as one class. If they are lists, pass "
                f"--label-separator '{separator}'."
            )
            break
    return None


def _names(cells: Iterable[LabelCell], parsed: Mapping[Any, Iterable[str]]) -> dict[LabelCell, Names]:
    names = {cell: parsed.get(cell, (cell,) if isinstance(cell, str) else cell or ()) for cell in cells}
    return {cell: tuple(name for name in each if name.strip()) for cell, each in names.items()}


def _items(printed: str) -> Names:
    def unquote(item: str) -> str:
        # Escapes are Python's or JSON's, and JSON writes an emoji as a pair of them.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(item).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return item[1:-1]

    return tuple(unquote(item) if item[0] in "'\"" else item for item in re.findall(_ITEM, printed))


def _is_multi_hot(lists: Iterable[Names]) -> bool:
    filled = list(filter(None, lists))
    marks = {mark for row in filled for mark in row}
    is_binary = marks <= {"0", "1", "0.", "1.", "0.0", "1.0", "true", "false"}
    return is_binary and len(set(map(len, filled))) == 1 and len(filled[0]) > 1
