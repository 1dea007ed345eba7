"""Decides which columns hold the text and the label: by flag, else by name and content, else by content alone."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfmodels.data import names
from tfmodels.data.copies import normalize
from tfmodels.data.labels import MARKS, WITHDRAWN
from tfmodels.data.readers import mail
from tfmodels.data.readers.table import Cells, cell_text
from tfmodels.data.wording import discover_advice, listed
from tfmodels.errors import TfmodelsError

# A word, or two characters of a script without spaces. Dates, addresses and codes have none.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\s\d@/_]+(?!\S)")
# A date, a time, a URL, a file's name, a long number, a year or a ticket's key.
_CODE = re.compile(r"\d([/.-])\w+\1\d|\d:\d\d|://|\w\.[a-z]{3,4}$|\d[\dX]{4}|\b20\d\d\b|^[A-Z]+-\d+$")
_FULL_NAME = re.compile(r"(?:[A-ZÀ-Þ][^\W\d_]*(?:[ '-]|[,.] ?)){1,3}[A-ZÀ-Þ][^\W\d_]*\.?")
# Where labelling tools keep what people answered: "annotations.result.topic.value.choices", "topic.responses".
_ANSWERS = re.compile(r"(annotations|completions)\..*\.(choices|taxonomy|label)|responses\..*\.value|.*\.responses")
_LETTER = re.compile(r"[^\W\d_]")
_MAX_PATHS, _UNNAMED = 200, 5


class Column:
    """A column of the file, or a path through the lists of objects in one, which is judged by a sample of its cells.

    Attributes:
        root: For a path, the name of the column that it starts in.
        values: The sample as text, without its blank cells. `counts` has the distinct ones, in lower case.
        repeats: Whether the values come from a small set, as labels do. It `is_varied` if there are several.
        label_rank: How well its name fits labels, 0 being best. "Team name" fits as "Team" does.
        holds_answers: Whether a cell lists the answer of each person who labelled the row.
    """

    def __init__(self, index: int, name: str, sample: list[Any], root: str | None = None) -> None:
        self.index, self.name, self.sample, self.root = index, name, sample, root
        self.values = list(filter(None, (cell_text(cell).strip() for cell in sample)))
        self.counts = Counter(value.casefold() for value in self.values)
        self.repeats = 0 < 2 * len(self.counts) <= len(self.values)
        self.is_varied = self.repeats and len(self.counts) > 1
        self.is_mostly_blank = 2 * len(self.values) < len(sample)
        rank = names.rank(re.sub(r"(?i)[ ._]?name$", "", name), names.LABEL)
        self.label_rank = _UNNAMED if rank is None or (root and name != f"{root}.name") else rank
        self.holds_answers = bool(_ANSWERS.fullmatch(name)) or (name == f"{root}.value" and _mentions_label(name))

    def cell(self, cells: Cells) -> Any:
        """Returns its cell in a row. That of a path is a list of all that the path leads to."""
        if self.root is None:
            return cells[self.index]
        return [value for path, value in _leaves(cells[self.index], self.root) if path == self.name]

    @functools.cached_property
    def words(self) -> float:
        """The mean number of words in a value."""
        return sum(len(_WORD.findall(value[:200])) for value in self.values) / max(len(self.values), 1)

    @functools.cached_property
    def is_identifier(self) -> bool:
        """Whether it holds ids, dates or the like, by its name or by its values."""
        is_coded = len(self.counts) == len(self.values) > 2 and self.share(re.compile(r"\d").search) == 1
        return names.rank(self.name, names.OTHER) in (0, 1, 2) or (is_coded and self.words < 2)

    def share(self, test: Callable[[str], Any]) -> float:
        """Returns the share of its values that pass a test."""
        return sum(bool(test(value[:200])) for value in self.values) / max(len(self.values), 1)

    def is_a(self, kind: tuple[str, str]) -> bool:
        """Returns whether its name fits the first of two patterns, or most of its distinct values fit the second."""
        fitting = sum(bool(re.fullmatch(kind[1], value[:200])) for value in self.counts)
        return fitting > 0.7 * len(self.counts) or bool(re.search(kind[0], " ".join(names.words(self.name))))


class Columns:
    """The columns of one file."""

    def __init__(self, file: str, header: Sequence[str], sample: Sequence[Cells]) -> None:
        self.file = file
        self._all = [Column(i, name, [row[i] if row[i:] else None for row in sample]) for i, name in enumerate(header)]
        self._paths = [path for column in self._all for path in _paths(column)]
        self._nested = {self._all[path.index] for path in self._paths}
        self._by_name = {normalize(_numbered(column)): [column] for column in self._all}
        for column in (*self._all, *self._paths):
            self._by_name.setdefault(normalize(column.name), []).append(column)

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all)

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
        if not (found := self.matching(given)):
            choices = f"{_listed([*self._all, *self._paths])}, or its number from 1"
            raise TfmodelsError(f"{self.file} has no column {given!r}. Give {flag} one of {choices}.")
        if len(found) > 1 and not several:
            numbers = " or ".join(str(column.index + 1) for column in found)
            raise TfmodelsError(f"{self.file} has several columns named {given!r}. Give {flag} a number: {numbers}.")
        if flag == "--label-column" and (inner := [path for path in self._paths if self._all[path.index] in found]):
            raise TfmodelsError(f"{given!r} holds objects in {self.file}. Give {flag} a path: {_listed(inner)}.")
        return found

    def recorded(self, chosen: Sequence[Column]) -> list[str]:
        """Returns the names by which `named` finds just these columns again."""
        used = set(chosen)
        return list(dict.fromkeys(c.name if used.issuperset(self.named(c.name)) else _numbered(c) for c in chosen))

    def detect_text(self, taken: Sequence[Column]) -> list[Column]:
        """Returns the column of texts, after its subject or title if there is one, among those not `taken`."""
        free = [column for column in self._all if column not in taken and column not in self._nested]
        if set(mail.COLUMNS) <= {column.name for column in free}:
            return [*self.named("subject"), *self.named("body")]
        free += [path for path in self._paths if path not in taken and not _best_named(free, names.TEXT)]
        if not free:
            raise TfmodelsError(f"{self.file} has no column left for the text: its columns are {_listed(self._all)}.")
        worded = [column for column in free if _has_letters(column) and not _mentions_label(column.name)]
        named = [column for column in worded if not column.root and not _is_stock(column)]
        summaries = [column for column in named if names.words(column.name)[-2:] == ["short", "description"]]
        bodies = _best_named([column for column in named if column not in summaries], names.TEXT)
        headings = (summaries or _best_named([column for column in named if not _is_terse(column)], names.HEADING))[:1]
        unique = [column for column in worded if column.values and not column.is_identifier]
        prose = [column for column in unique if column.words >= 3]
        rivals = [column for column in prose if column not in (*headings, *bodies) and not column.repeats]
        if len(bodies) == 1:
            rivals = [column for column in rivals if not column.is_mostly_blank]
            if not rivals or not (_is_terse(bodies[0]) or all(c.is_mostly_blank for c in (*headings, *bodies))):
                return [*(headings or [rival for rival in rivals if _heads(rival, bodies[0])][:1]), *bodies]
        found = bodies if bodies[1:] else [*headings, *bodies, *rivals] or _best_named(worded, names.TEXT) or prose
        if len(found := found or [column for column in unique if not column.repeats] or unique or free) > 1:
            raise TfmodelsError(self._question("text", found, "repeat the flag to join several"))
        return found

    def detect_label(self, taken: Sequence[Column], *, required: bool) -> list[Column]:
        """Returns the label columns among those not `taken`. If none are evident: an error if required, else none."""
        free = [c for c in (*self._all, *self._paths) if c not in taken and c not in self._nested]
        # Of the columns that share a name, the fullest stands for all.
        fullest = {column.name: column for column in sorted(free, key=lambda column: len(column.values))}
        own = [column for column in free if fullest[column.name] is column and not column.is_a(names.GUESS)]
        possible = [column for column in own if column.values and _could_be_label(column)]
        usual = [column for column in possible if not column.is_a(names.CIRCUMSTANCE) or len(self) == 2]
        proper = [column for column in usual if column.label_rank == _UNNAMED and _has_proper_nouns(column, taken)]
        people = [column for column in proper if column.share(_FULL_NAME.fullmatch) > 0.8]
        found = _certain_labels(own) or _named_labels(usual, required=required)
        if not found and required and (marked := _marked_labels(own, usual)):
            return marked
        if not found and not set(only := _only_labels(usual, own)) <= set(proper if len(self) > 2 else people):
            found = only if required or only[0].label_rank <= 2 or (len(self) == 2 and only[0].repeats) else []
        if len(found) == 1 or not required:
            return [column for column in free if len(found) == 1 and column.name == found[0].name]
        offered = [column for column in possible if column.is_varied or column.label_rank < _UNNAMED]
        choices = [column for column in own if column in (*found, *offered) and column not in people]
        if set(choices) & {*found, *usual}:
            trouble = self._question("label", choices, "repeat the flag if each holds some of a row's labels")
        else:
            trouble = f"{self.file} has no column that looks like labels. If it has one, name it with --label-column"
            trouble += (
                f", such as {_listed(choices)}." if choices else ", or check --separator." if len(self) < 2 else "."
            )
        raise TfmodelsError(f"{trouble}\n{discover_advice(self.file)}")

    def _question(self, role: str, candidates: Sequence[Column], advice: str) -> str:
        lines = [f"Cannot tell which column of {self.file} holds the {role}: {_listed(candidates)}. "]
        lines[0] += f"Name it with --{role}-column; {advice}."
        for column in candidates[:30]:
            blank = 1 - len(column.values) / max(len(column.sample), 1)
            values = listed(list(dict.fromkeys(column.values))[:3]) or "no values"
            lines.append(f"  {listed([column.name])}: {blank:.0%} blank; {values}")
        return "\n".join(lines)


def _certain_labels(columns: Sequence[Column]) -> list[Column]:
    """Returns what people answered in a labelling tool, or else the column "label", even if it is yet to be filled."""
    answers = [c for c in columns if c.holds_answers and c.values and (c.repeats or c.words < 4)]
    accepted = [c for c in columns if c.name == "accept" and any(isinstance(cell, list) for cell in c.sample)]
    return answers or accepted or [c for c in columns if c.name.casefold() == "label" and len(c.counts) < 200]


def _named_labels(usual: Sequence[Column], *, required: bool) -> list[Column]:
    """Returns the columns that have a label's name and content, if one has a usual name such as "category"."""
    fitting = [column for column in usual if column.label_rank < _UNNAMED and _fits_labels(column)]
    best = min((column.label_rank for column in fitting), default=_UNNAMED)
    return [column for column in fitting if best <= 2 and (required or column.label_rank == best)]


def _marked_labels(columns: Sequence[Column], usual: Sequence[Column]) -> list[Column]:
    """Returns the columns of 1 and 0 or the like, if the file has one for each label and nothing else like labels."""
    marked = [c for c in columns if c.values and not c.root and not c.is_identifier and c.counts.keys() <= MARKS.keys()]
    switching = [column for column in marked if len(column.counts) > 1 or len(column.values) < len(column.sample)]
    return marked if switching[1:] and all(c in marked for c in usual if c.is_varied or c.label_rank < _UNNAMED) else []


def _only_labels(usual: Sequence[Column], columns: Sequence[Column]) -> list[Column]:
    """Returns what alone could be meant. That takes a label's name and content, or no other column that repeats."""
    varied = [column for column in columns if column.is_varied and not column.root and not column.is_identifier]
    if found := [column for column in usual if column.label_rank < _UNNAMED or column in varied]:
        return found if set(varied) <= set(found) or (found[0].label_rank < _UNNAMED and _fits_labels(found[0])) else []
    # Class numbers, a column that is yet to be filled, or a file that is too short for its values to repeat.
    hinted = [column for column in columns if _mentions_label(column.name) and not column.root]
    hinted = [column for column in hinted if not column.values or (column.is_identifier and _fits_labels(column))]
    return hinted or [column for column in usual if not varied and (column.repeats or column.words < 4)]


def _fits_labels(column: Column) -> bool:
    kinds, rows = len(column.counts), len(column.values)
    is_varied = (kinds > 1 or rows < 4) and (kinds < 0.9 * rows or rows < 20)
    return is_varied and not column.is_mostly_blank and (column.repeats or column.words < 4)


def _could_be_label(column: Column) -> bool:
    """Returns whether it is no workflow status and, unless it has a label's name, no person, id, date or file."""
    is_scattered = len(column.counts) > max(50, len(column.values) / 4)
    is_other = column.root or is_scattered or column.is_identifier or column.is_a(names.PERSON)
    is_plain = column.label_rank < _UNNAMED or not (is_other or column.share(_CODE.search) > 0.7)
    return is_plain and not column.is_a(names.STATUS)


def _has_proper_nouns(column: Column, texts: Sequence[Column]) -> bool:
    """Returns whether its words have capitals and, unlike those of "Lost Card", are not in the texts without them."""
    used = set(" ".join(column.counts).split())
    spoken = (word for text in texts for value in text.values for word in value[:200].split())
    return column.share(lambda value: value[0].isupper()) > 0.8 and 5 * len(used.intersection(spoken)) < len(used)


def _has_letters(column: Column) -> bool:
    return not column.values or column.share(_LETTER.search) > 0 or names.rank(column.name, names.TEXT) == 0


def _is_stock(column: Column) -> bool:
    """Returns whether a few values come again and again, as a form's choices do and people's own words do not."""
    return 0 < len(column.counts) <= min(12, len(column.values) / 4) and column.name.casefold() != "text"


def _is_terse(column: Column) -> bool:
    """Returns whether the values are single words that repeat, or ids: no texts, whatever the name says."""
    return column.words < 2 and (column.repeats or column.is_identifier)


def _heads(column: Column, body: Column) -> bool:
    """Returns whether it is a body's subject, in any language: it stands before it, and is a line of a sentence."""
    is_line = column.share(lambda value: len(value) < 150 and "\n" not in value and not value.istitle()) > 0.9
    return column.index < body.index and is_line and column.words < body.words and body.name.casefold() != "text"


def _best_named(columns: Sequence[Column], role: names.Tiers) -> list[Column]:
    """Returns those whose names fit a role best. Of nested fields that fit alike, the outer one is the row's own."""
    ranks = {c: (rank, c.name.count(".")) for c in columns if (rank := names.rank(c.name, role)) is not None}
    return [column for column, rank in ranks.items() if rank == min(ranks.values())]


def _mentions_label(name: str) -> bool:
    """Returns whether a name is like "label_text" or "category_id"."""
    return not (names.LABEL[0] | names.LABEL[1]).isdisjoint(names.words(name)[:2])


def _leaves(value: Any, path: str, depth: int = 12) -> Iterator[tuple[str, Any]]:
    """Yields the path and value of each field in nested lists of objects."""
    if isinstance(value, dict) and depth:
        # Label Studio names the question that each result answers. It and Argilla keep answers that were withdrawn.
        prefix = f"{path}.{value['from_name']}" if "from_name" in value else path
        for key, inner in () if value.get("was_cancelled") or value.get("status") in WITHDRAWN else value.items():
            yield from _leaves(inner, f"{prefix}.{key}", depth - 1)
    elif isinstance(value, list) and value and isinstance(value[0], dict) and depth:
        for item in value:
            yield from _leaves(item, path, depth - 1)
    else:
        yield path, value


def _paths(column: Column) -> list[Column]:
    found: dict[str, list[Any]] = defaultdict(lambda: [[] for _ in column.sample])
    for row, cell in enumerate(column.sample):
        for path, value in _leaves(cell, column.name) if isinstance(cell, list) else ():
            if path != column.name and (path in found or len(found) < _MAX_PATHS):
                found[path][row].append(value)
    return [Column(column.index, path, sample, column.name) for path, sample in found.items()]


def _numbered(column: Column) -> str:
    return f"{column.name} (column {column.index + 1})"


def _listed(columns: Sequence[Column]) -> str:
    return listed((column.name for column in columns), 30)
