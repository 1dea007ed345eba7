"""From label cells to label names: lists taken apart, and spellings of one name merged."""

import ast
import dataclasses
import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfmodels.data.corpus import Rows
from tfmodels.data.formats.table import cell_text
from tfmodels.data.splits import normalize
from tfmodels.data.wording import listed
from tfmodels.errors import warn

logger = logging.getLogger(__name__)

Names = tuple[str, ...]
LabelCell = str | Names

# A list as pandas writes one into a CSV cell: ['a', 'b'], ["a"], [1, 2] or [].
_PRINTED_LIST = re.compile(r"""\[\s*(?:(?:'[^'\\\n]*'|"[^"\\\n]*"|0|[1-9]\d{0,9})\s*(?:,\s*|(?=\])))*+\]""")


def label_cell(cell: Any) -> LabelCell:
    """Returns a cell as text, or as a tuple of texts if it is a list."""
    return tuple(map(cell_text, cell)) if isinstance(cell, list) else cell_text(cell)


def parse_labels(cells: Counter[LabelCell], separator: str | None) -> tuple[dict[LabelCell, Names], str | None]:
    """Returns the names in each distinct cell, and the separator that was given or detected.

    Args:
        cells: How often each cell occurs, over all the files of a corpus.
        separator: The --label-separator flag, where "none" keeps every cell whole.
    """
    texts = {cell: count for cell, count in cells.items() if isinstance(cell, str) and cell.strip()}
    parsed: Mapping[str, Iterable[str]] = {}
    if separator == "none":
        separator = None
    elif texts and all(_PRINTED_LIST.fullmatch(text.strip()) for text in texts):
        parsed, separator = {text: map(str, ast.literal_eval(text.strip())) for text in texts}, None
    elif separator:
        parsed = {text: map(str.strip, text.split(separator)) for text in texts}
    elif separator := _detect_separator(texts):
        uses = Counter(part for text in texts for part in _parts(text, separator))
        # A label that merely holds a comma, such as "Fees, other", shares its parts with no other cell.
        lists = [text for text in texts if separator != "," or any(uses[part] > 1 for part in _parts(text, separator))]
        parsed = {text: map(str.strip, text.split(separator)) for text in lists}
    names = {cell: cell if isinstance(cell, tuple) else parsed.get(cell, (cell,)) for cell in cells}
    return {cell: tuple(name for name in each if name.strip()) for cell, each in names.items()}, separator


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
    for separator in "|;,":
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
