"""Decides which columns hold the text and the label: by flag, else by name, else by content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfmodels.data import names
from tfmodels.data.formats.table import Cells, cell_text
from tfmodels.data.splits import normalize
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

# A word, or two characters of a script without spaces. Dates, addresses and codes have none.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\s\d@/_]+(?!\S)")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class _Column:
    """A column's name and the non-blank values of a sample of its rows."""

    index: int
    name: str
    values: list[str]

    def words(self) -> float:
        """Returns the mean number of words in a value."""
        return sum(len(_WORD.findall(value[:200])) for value in self.values) / max(len(self.values), 1)

    def repeats(self) -> bool:
        """Returns whether the values come from a small set, as labels do."""
        return 0 < 2 * len({value.casefold() for value in self.values}) <= len(self.values)

    def is_numeric(self) -> bool:
        return bool(self.values) and not any(c.isalpha() for value in self.values for c in value[:200])

    def is_identifier(self) -> bool:
        is_coded = all(map(_DIGIT.search, self.values)) and len(set(self.values)) == len(self.values) > 2
        is_named = names.rank(self.name, names.OTHER) in (0, 1, 2) and not _mentions_label(self.name)
        return is_named or (is_coded and self.words() < 2)


class Columns:
    """The columns of one file.

    Args:
        file: The file, as messages call it.
        header: The columns' names.
        sample: Rows to judge their content by.
    """

    def __init__(self, file: str, header: Sequence[str], sample: Sequence[Cells]) -> None:
        self._file = file
        self._all = []
        for index, name in enumerate(header):
            values = (cell_text(cells[index]).strip() for cells in sample if index < len(cells))
            self._all.append(_Column(index, name, list(filter(None, values))))

    def matching(self, given: str) -> list[int]:
        """Returns the columns with this name, exactly or in any case, else the one with this number from 1."""
        exact = [column.index for column in self._all if column.name == given]
        close = [column.index for column in self._all if normalize(column.name) == normalize(given)]
        return exact or close or [column.index for column in self._all if str(column.index + 1) == given.strip()]

    def find(self, given: str, flag: str) -> int:
        """Returns the one column that a flag names."""
        found = self.matching(given)
        if len(found) > 1:
            numbers = " or ".join(str(index + 1) for index in found)
            raise TfmodelsError(f"{self._file} has several columns named {given!r}. Give {flag} a number: {numbers}.")
        if not found:
            raise TfmodelsError(
                f"{self._file} has no column {given!r}. Give {flag} one of {_listed(self._all)}, or its number from 1."
            )
        return found[0]

    def detect_text(self, taken: Sequence[int]) -> list[int]:
        """Returns the column of texts, after its subject or title if there is one, among those not `taken`."""
        free = [column for column in self._all if column.index not in taken]
        if not free:
            raise TfmodelsError(f"{self._file} has no column left for the text: its columns are {_listed(self._all)}.")
        worded = [column for column in free if not column.is_numeric() or names.rank(column.name, names.TEXT) == 0]
        # "label_text" and "category_description" describe the label.
        worded = [column for column in worded if not _mentions_label(column.name)]
        headings = _best_named([c for c in worded if not (c.repeats() and c.words() < 2)], names.HEADING)[:1]
        bodies = _best_named(worded, names.TEXT)
        if len(bodies) == 1:
            return [column.index for column in (*headings, *bodies)]
        unique = [column for column in worded if column.values and not column.is_identifier()]
        prose = [column for column in unique if column.words() >= 3]
        candidates = (
            bodies
            or [*headings, *(column for column in prose if column not in headings and not column.repeats())]
            or prose
            or [column for column in unique if not column.repeats()]
            or unique
            or free
        )
        if len(candidates) > 1:
            raise TfmodelsError(
                f"Cannot tell which column of {self._file} holds the text: {_listed(candidates)}. "
                "Name it with --text-column; repeat the flag to join several."
            )
        return [candidates[0].index]

    def detect_label(self, taken: Sequence[int], *, required: bool) -> int | None:
        """Returns the column of labels among those not `taken`. If none is evident: an error if required, else None."""
        free = [column for column in self._all if column.index not in taken]
        filled = [column for column in free if column.values]
        named = _best_named(filled, names.LABEL)
        possible = [column for column in filled if not column.is_identifier()]
        repeating = [column for column in possible if column.repeats()]
        if not required:
            evident = [column for column in named if names.rank(column.name, names.LABEL) in (0, 1, 2)]
            is_pair = len(self._all) == 2 and all(names.rank(column.name, names.OTHER) is None for column in free)
            candidates = evident or (repeating if is_pair else [])
            return candidates[0].index if len(candidates) == 1 else None
        if empty := [column for column in free if not column.values and names.rank(column.name, names.LABEL) == 0]:
            return empty[0].index
        varied = [column for column in repeating if len(set(column.values)) > 1]
        candidates = named or varied or repeating or [column for column in possible if column.words() < 4]
        if len(candidates) > 1:
            raise TfmodelsError(
                f"Cannot tell which column of {self._file} holds the label: {_listed(candidates)}. "
                "Name it with --label-column."
            )
        if not candidates:
            raise TfmodelsError(
                f"{self._file} has no column that looks like labels; its columns are {_listed(self._all)}. Name one "
                "with --label-column, or check --separator. Texts without labels can train --model bhsg or btm."
            )
        return candidates[0].index


def _best_named(columns: Sequence[_Column], role: names.Tiers) -> list[_Column]:
    ranks = [names.rank(column.name, role) for column in columns]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    return [column for column, rank in zip(columns, ranks, strict=True) if rank == best]


def _mentions_label(name: str) -> bool:
    return any(word in names.LABEL[0] or word in names.LABEL[1] for word in names.words(name)[:2])


def _listed(columns: Sequence[_Column]) -> str:
    return listed((column.name for column in columns), 30)
