"""Decides which columns hold the text and the label: by flag, else by name and content, else by content alone."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tfmodels.data import names
from tfmodels.data.label_cells import MARKS
from tfmodels.data.readers.table import Cells, cell_text
from tfmodels.data.splits import normalize
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

# A word, or two characters of a script without spaces. Dates, addresses and codes have none.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\s\d@/_]+(?!\S)")
_DIGIT = re.compile(r"\d")
_MAX_PATHS = 200
_ADVICE = {"text": "repeat the flag to join several", "label": "repeat the flag if each holds some of a row's labels"}


@dataclass(eq=False)
class Column:
    """A column of the file, or a path through the lists of objects in one.

    Attributes:
        index: Its place in a row.
        name: Its name, or the whole path.
        sample: Its cells in some rows, to judge it by.
        root: For a path, the name of the column that it starts in.
    """

    index: int
    name: str
    sample: list[Any]
    root: str | None = None

    @property
    def is_path(self) -> bool:
        """Whether it is a path."""
        return self.root is not None

    def cell(self, cells: Cells) -> Any:
        """Returns its cell in a row. That of a path is a list of all that the path leads to."""
        if self.root is None:
            return cells[self.index]
        return [value for path, value in _leaves(cells[self.index], self.root) if path == self.name]

    @functools.cached_property
    def values(self) -> list[str]:
        """The sample as text, without its blank cells."""
        return list(filter(None, (cell_text(cell).strip() for cell in self.sample)))

    @functools.cached_property
    def words(self) -> float:
        """The mean number of words in a value."""
        return sum(len(_WORD.findall(value[:200])) for value in self.values) / max(len(self.values), 1)

    @functools.cached_property
    def variety(self) -> int:
        """The number of distinct values."""
        return len({value.casefold() for value in self.values})

    def repeats(self) -> bool:
        """Returns whether the values come from a small set, as labels do."""
        return 0 < 2 * self.variety <= len(self.values)

    def is_mostly_blank(self) -> bool:
        """Returns whether over half of the cells are blank."""
        return 2 * len(self.values) < len(self.sample)

    def is_identifier(self) -> bool:
        """Returns whether it holds ids, dates or the like, by its name or by its values."""
        is_coded = all(map(_DIGIT.search, self.values)) and self.variety == len(self.values) > 2
        is_named = names.rank(self.name, names.OTHER) in (0, 1, 2) and not _mentions_label(self.name)
        return is_named or (is_coded and self.words < 2)


class Columns:
    """The columns of one file.

    Args:
        file: The file, as messages call it.
        header: The columns' names.
        sample: Rows to judge their content by.
    """

    def __init__(self, file: str, header: Sequence[str], sample: Sequence[Cells]) -> None:
        self._file = file
        self._all = [
            Column(i, name, [row[i] if i < len(row) else None for row in sample]) for i, name in enumerate(header)
        ]
        self._paths = [path for column in self._all for path in _paths(column)]
        self._nested = {path.index for path in self._paths}
        self._by_name = {normalize(_numbered(column)): [column] for column in self._all}
        for column in (*self._all, *self._paths):
            self._by_name.setdefault(normalize(column.name), []).append(column)

    def __len__(self) -> int:
        return len(self._all)

    def named(self, name: str) -> list[Column]:
        """Returns the columns with this name, exactly or in any case."""
        close = self._by_name.get(normalize(name), [])
        return [column for column in close if column.name == name] or close

    def matching(self, given: str) -> list[Column]:
        """Returns the columns with this name, else the one with this number from 1, else the paths that it shortens."""
        shortened = re.compile(r"\.(?:.*\.)?".join(map(re.escape, given.split("."))))
        numbered = [column for column in self._all if str(column.index + 1) == given.strip()]
        return self.named(given) or numbered or [path for path in self._paths if shortened.fullmatch(path.name)]

    def find(self, given: str, flag: str, *, several: bool) -> list[Column]:
        """Returns the columns that a flag names, if it can take `several`, or else the one."""
        found = self.matching(given)
        if len(found) > 1 and not several:
            numbers = " or ".join(str(column.index + 1) for column in found)
            raise TfmodelsError(f"{self._file} has several columns named {given!r}. Give {flag} a number: {numbers}.")
        if flag == "--label-column" and (inner := [path for path in self._paths if self._all[path.index] in found]):
            raise TfmodelsError(f"{given!r} holds objects in {self._file}. Give {flag} a path: {_listed(inner)}.")
        if not found:
            choices = _listed([*self._all, *self._paths])
            raise TfmodelsError(
                f"{self._file} has no column {given!r}. Give {flag} one of {choices}, or its number from 1."
            )
        return found

    def recorded(self, chosen: Sequence[Column]) -> list[str]:
        """Returns the names by which `named` finds just these columns again."""
        used = set(chosen)
        return list(dict.fromkeys(c.name if used.issuperset(self.named(c.name)) else _numbered(c) for c in chosen))

    def detect_text(self, taken: Sequence[Column]) -> list[Column]:
        """Returns the column of texts, after its subject or title if there is one, among those not `taken`."""
        free = [column for column in self._all if column not in taken and column.index not in self._nested]
        free += [path for path in self._paths if path not in taken and not _best_named(free, names.TEXT)]
        if not free:
            raise TfmodelsError(f"{self._file} has no column left for the text: its columns are {_listed(self._all)}.")
        # "label_text" and "category_description" describe the label.
        worded = [column for column in free if _has_letters(column) and not _mentions_label(column.name)]
        bodies = _best_named([column for column in worded if not column.is_path], names.TEXT)
        headings = _best_named([c for c in worded if not _is_code(c) and not c.is_path], names.HEADING)
        summaries = [c for c in worded if names.words(c.name)[-2:] == ["short", "description"] and c not in bodies]
        headings = (summaries or headings)[:1]
        unique = [column for column in worded if column.values and not column.is_identifier()]
        prose = [column for column in unique if column.words >= 3]
        rivals = [column for column in prose if column not in (*headings, *bodies) and not column.repeats()]
        if len(bodies) == 1:
            (body,) = bodies
            is_sparse = body.is_mostly_blank() and all(heading.is_mostly_blank() for heading in headings)
            rivals = [column for column in rivals if not column.is_mostly_blank()]
            if rivals and (is_sparse or _is_code(body)):
                raise self._unclear("text", [*headings, body, *rivals])
            return [*headings, body]
        varied = [column for column in unique if not column.repeats()]
        candidates = bodies or [*headings, *rivals] or prose or varied or unique or free
        if len(candidates) > 1:
            raise self._unclear("text", candidates)
        return candidates

    def detect_label(self, taken: Sequence[Column], *, required: bool) -> list[Column]:
        """Returns the label columns among those not `taken`. If none are evident: an error if required, else none."""
        free = [c for c in (*self._all, *self._paths) if c not in taken and (c.is_path or c.index not in self._nested)]
        # Of the columns that share a name, the fullest stands for all.
        fullest = {column.name: column for column in sorted(free, key=lambda column: len(column.values))}
        filled = [column for column in free if column.values and fullest[column.name] is column]
        ranks = {column: rank for column in filled if (rank := _label_rank(column)) is not None}
        top = min(ranks.values(), default=None)
        best = [column for column, rank in ranks.items() if rank == top]
        possible = [column for column in filled if not column.is_identifier() and not column.is_path]
        repeating = [column for column in possible if column.repeats()]
        varied = [column for column in repeating if column.variety > 1]
        marked = [column for column in possible if {value.casefold() for value in column.values} <= MARKS.keys()]
        switching = sum(column.variety > 1 or len(column.values) < len(column.sample) for column in marked)
        blank = [column for column in free if not column.values and names.rank(column.name, names.LABEL) == 0]
        if required and blank and blank[0].name.casefold() == "label":
            return blank[:1]
        if not required:
            is_pair = len(self._all) == 2 and all(names.rank(column.name, names.OTHER) is None for column in free)
            candidates = [column for column in best if ranks[column] <= 2] or (repeating if is_pair else [])
        elif switching > 1 + len(best) and set(best or varied) <= set(marked) and (top is None or top > 2):
            return marked
        else:
            candidates = best or varied or repeating or [column for column in possible if column.words < 4] or blank
        if len(candidates) == 1 and (doubt := candidates[0]) in best and not _fits_labels(doubt):
            # A column called "label" that is filled in for only some rows is ordinary.
            rivals = [] if doubt.is_path or (doubt.name.casefold() == "label" and doubt.variety < 200) else varied
            named = [column for column in ranks if _fits_labels(column) and (rivals or ranks[column] <= 2)]
            candidates = list(filter({doubt, *rivals, *named}.__contains__, filled))
        if len(candidates) == 1:
            return [column for column in free if column.name == candidates[0].name]
        if required and candidates:
            raise self._unclear("label", candidates)
        if required:
            raise TfmodelsError(
                f"{self._file} has no column that looks like labels; its columns are {_listed(self._all)}. Name one "
                "with --label-column, or check --separator. Texts without labels can train --model bhsg or btm."
            )
        return []

    def _unclear(self, role: str, candidates: Sequence[Column]) -> TfmodelsError:
        lines = [
            f"Cannot tell which column of {self._file} holds the {role}: {_listed(candidates)}. "
            f"Name it with --{role}-column; {_ADVICE[role]}."
        ]
        for column in candidates[:30]:
            blank = 1 - len(column.values) / max(len(column.sample), 1)
            values = listed(list(dict.fromkeys(column.values))[:3]) or "no values"
            lines.append(f"  {listed([column.name])}: {blank:.0%} blank; {values}")
        return TfmodelsError("\n".join(lines))


def _leaves(value: Any, path: str, depth: int = 12) -> Iterator[tuple[str, Any]]:
    """Yields the path and value of each field in nested lists of objects."""
    if isinstance(value, dict) and depth:
        # Label Studio keeps annotations that were skipped, and names the question that each result answers.
        prefix = f"{path}.{value['from_name']}" if "from_name" in value else path
        for key, inner in () if value.get("was_cancelled") else value.items():
            yield from _leaves(inner, f"{prefix}.{key}", depth - 1)
    elif isinstance(value, list) and value and isinstance(value[0], dict) and depth:
        for item in value:
            yield from _leaves(item, path, depth - 1)
    else:
        yield path, value


def _paths(column: Column) -> list[Column]:
    found: dict[str, list[Any]] = {}
    for row, cell in enumerate(column.sample):
        for path, value in _leaves(cell, column.name) if isinstance(cell, list) else ():
            if path != column.name and (path in found or len(found) < _MAX_PATHS):
                if path not in found:
                    found[path] = [[] for _ in column.sample]
                found[path][row].append(value)
    return [Column(column.index, path, sample, column.name) for path, sample in found.items()]


def _label_rank(column: Column) -> int | None:
    """Returns how well a name fits labels. Of the paths, only those to a person's choices or to labels' names do."""
    if column.root is not None:
        if column.root in ("annotations", "completions") and column.name.endswith((".choices", ".label")):
            return 2
        return names.rank(column.root, names.LABEL) if column.name == f"{column.root}.name" else None
    if column.name == "accept" and any(isinstance(cell, list) for cell in column.sample):
        return 0  # Prodigy's choices.
    return names.rank(column.name.removesuffix(".name"), names.LABEL)


def _fits_labels(column: Column) -> bool:
    is_few = len(column.values) < 20
    is_varied = 1 < column.variety < 0.9 * len(column.values) or is_few
    return not column.is_mostly_blank() and is_varied and (column.repeats() or column.words < 4)


def _has_letters(column: Column) -> bool:
    has_any = any(c.isalpha() for value in column.values for c in value[:200])
    return has_any or not column.values or names.rank(column.name, names.TEXT) == 0


def _is_code(column: Column) -> bool:
    """Returns whether the values are single words that repeat, or ids: no texts, whatever the name says."""
    return column.words < 2 and (column.repeats() or column.is_identifier())


def _best_named(columns: Sequence[Column], role: names.Tiers) -> list[Column]:
    ranks = [names.rank(column.name, role) for column in columns]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    return [column for column, rank in zip(columns, ranks, strict=True) if rank == best]


def _mentions_label(name: str) -> bool:
    return any(word in names.LABEL[0] or word in names.LABEL[1] for word in names.words(name)[:2])


def _numbered(column: Column) -> str:
    return f"{column.name} (column {column.index + 1})"


def _listed(columns: Sequence[Column]) -> str:
    return listed((column.name for column in columns), 30)
