"""The table of rows that every reader returns and every trainer takes."""

import dataclasses
import enum
import functools
import hashlib
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tfmodels.data.copies import Copies, bucket, find_copies
from tfmodels.data.source import input_name
from tfmodels.system.sequences import View, batches, joined, mapped, taken

_HASHED_AT_ONCE = 500


class Part(enum.IntEnum):
    """What a row is for."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    UNLABELED = 3
    UNUSED = 4


@dataclass(frozen=True)
class Rows:
    """A column for each role, with one entry a row. A column that is not given is blank.

    The columns of a file's rows are views of temporary files, so code that reads all of one should not keep it.

    Attributes:
        texts: The texts.
        labels: Each row's label names: one for a plain classifier, any number for multi-label data.
        ids: The id column, or else the rows' numbers.
        groups: Rows of one group stay on one side of a split. "" is no group.
        weights: Sample weights, or else ones.
        kept: The cells of the --keep-column columns, by column name.
        dates: When each row was created, in seconds since 1970 in UTC. NaN is no date.
        features: The cells of the --feature-column columns, by their names in a signature. "" is unknown.
        other_labels: The label names for each --target after the first, by its name in a signature.
    """

    texts: Sequence[str] = ()
    labels: Sequence[tuple[str, ...]] = ()
    ids: Sequence[str] = ()
    groups: Sequence[str] = ()
    weights: Sequence[float] = ()
    kept: Sequence[Mapping[str, str]] = ()
    dates: Sequence[float] = ()
    features: Sequence[Mapping[str, str]] = ()
    other_labels: Sequence[Mapping[str, tuple[str, ...]]] = ()

    def __post_init__(self) -> None:
        blanks: dict[str, Any] = {"labels": (), "groups": "", "weights": 1.0, "dates": math.nan}
        blanks |= {"kept": {}, "features": {}, "other_labels": {}}
        for name, blank in blanks.items():
            object.__setattr__(self, name, getattr(self, name) or _repeated(blank, len(self)))
        object.__setattr__(self, "ids", self.ids or View(str, range(len(self))))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def columns(self) -> dict[str, Sequence[Any]]:
        """Every column, by its name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def classes(self) -> list[str]:
        """The distinct label names, in order."""
        return sorted({name for names in set(self.labels) for name in names})

    @functools.cached_property
    def copies(self) -> Copies:
        """Which rows have the same text, or nearly so."""
        return find_copies(self.texts)

    @property
    def families(self) -> np.ndarray:
        """For each row, a number in [0, 1) that it shares with its duplicates and near-duplicates."""
        return self.copies.families

    @functools.cached_property
    def group_hashes(self) -> np.ndarray:
        """For each row, a number in [0, 1) that it shares with its group, or NaN if it has none."""
        return np.fromiter((bucket(group) if group else math.nan for group in self.groups), float)

    @functools.cached_property
    def checksums(self) -> np.ndarray:
        """For each row, a hash of its text and its labels."""
        contents = map("{}{}".format, self.texts, self.labels)
        return np.fromiter((zlib.crc32(each.encode(errors="replace")) for each in contents), np.uint32)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of every cell."""
        digest = hashlib.sha256()
        for column in self.columns.values():
            for cells in batches(column, _HASHED_AT_ONCE, lambda _: 0):
                digest.update(json.dumps(cells).encode())
        return digest.hexdigest()

    @functools.cached_property
    def textless(self) -> np.ndarray:
        """A flag for each row: whether its text is blank."""
        return np.fromiter((not text.strip() for text in self.texts), bool)

    def feature(self, name: str) -> Sequence[str]:
        """Returns the cells of one feature, which are blank where a row lacks it."""
        return mapped(lambda cells: cells.get(name, ""), self.features)

    def take(self, numbers: Sequence[int] | np.ndarray) -> "Rows":
        """Returns the rows with these numbers, in that order."""
        numbers = np.array(numbers, np.int64)
        return Rows(**{name: taken(column, numbers) for name, column in self.columns.items()})


def _repeated(cell: Any, count: int) -> Sequence[Any]:
    return View(lambda _: cell, range(count))


@dataclass(frozen=True)
class Queries:
    """Search queries.

    Attributes:
        texts: The queries.
        relevant: For each, the ids of its relevant documents and their gains (higher is better).
        ids: For queries that are documents themselves, their own ids, which are left out of their results.
    """

    texts: Sequence[str]
    relevant: Sequence[Mapping[str, float]]
    ids: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Corpus:
    """A data set. Splitting changes only `parts`, so a row keeps its number from the file to the report.

    Attributes:
        name: The DATA in the default folder name DATA-MODEL.
        rows: All the rows, in the order of their files.
        parts: Each row's `Part`.
        out_of_scope: Test texts that belong to no class.
        queries: Relevance judgements over the training rows.
        multi_label: Whether a row may have several labels, or none.
        columns: How the user's file was read, for an export to record: lists of column names under "text", "label",
            "target", "id", "group", "weight", "kept", "feature" and "date" (those that were used), the file's "width"
            in columns, what the text cells were "joined_with", and any "label_separator", "label_map" and
            "date_order". It has "discovered" if the labels came from `discover`. Other data has at most a "label_map".
        other_targets: For each target after the first, by its name in a signature, whether it is multi-label.
        learned_later: The parts that hold the latest rows, if they were split off by date. Once those have been scored,
            the model to export learns from them too.
        spare_columns: The cells of the training file's other columns that could be features, by column name.
    """

    name: str
    rows: Rows
    parts: np.ndarray
    out_of_scope: Sequence[str] = ()
    queries: Queries | None = None
    multi_label: bool = False
    columns: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    other_targets: Mapping[str, bool] = dataclasses.field(default_factory=dict)
    learned_later: tuple[Part, ...] = ()
    spare_columns: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        train: Rows,
        validation: Rows | None = None,
        test: Rows | None = None,
        unlabeled: Rows | None = None,
        **description: Any,
    ) -> Self:
        """Returns the corpus that has these rows in each part."""
        tables = [rows or Rows() for rows in (train, validation, test, unlabeled)]
        columns = {name: joined(*(getattr(rows, name) for rows in tables)) for name in train.columns}
        return cls(name, Rows(**columns), np.repeat(np.arange(len(tables)), list(map(len, tables))), **description)

    def numbers(self, *parts: Part) -> np.ndarray:
        """Returns the numbers of the rows in these parts, in rising order."""
        return np.flatnonzero(np.isin(self.parts, parts))

    def select(self, *parts: Part) -> Rows:
        """Returns the rows in these parts."""
        return self.rows.take(self.numbers(*parts))

    def moved(self, rows: np.ndarray, part: Part) -> Self:
        """Returns the corpus with some rows, given by their numbers or by flags, in another part."""
        parts = self.parts.copy()
        parts[rows] = part
        return dataclasses.replace(self, parts=parts)

    def set_aside_blanks(self, labelled: Any) -> Self:
        """Returns the corpus with rows that lack a text, or a flag in `labelled`, moved out of the labelled parts."""
        blank = ~np.asarray(labelled, bool)
        parts = np.where(blank, np.where(self.parts == Part.TRAIN, Part.UNLABELED, Part.UNUSED), self.parts)
        return dataclasses.replace(self, parts=np.where(self.rows.textless, Part.UNUSED, parts))

    @property
    def labelled_parts(self) -> tuple[Part, ...]:
        """The parts whose labels training may read."""
        return tuple(sorted({Part.TRAIN, Part.VALIDATION, *self.learned_later}))

    @property
    def feature_names(self) -> list[str]:
        """The features' names in a signature."""
        return list(map(input_name, self.columns.get("feature", ())))

    @functools.cached_property
    def by_target(self) -> dict[str, "Corpus"]:
        """For each target, by its name in a signature, the corpus with just its labels. Rows keep their numbers."""
        first = input_name("_".join(self.columns.get("label", ())))
        if not self.other_targets:
            return {first: self}
        views, headings = {}, [*self.columns["label"][:1], *self.columns["target"]]
        for heading, (name, multi) in zip(
            headings, {first: self.multi_label, **self.other_targets}.items(), strict=True
        ):
            labels = self.rows.labels if name == first else [each.get(name, ()) for each in self.rows.other_labels]
            rows = dataclasses.replace(self.rows, labels=labels, other_labels=())
            vars(rows)["copies"] = self.rows.copies
            columns = {**self.columns, "label": [heading], "target": []}
            view = dataclasses.replace(self, rows=rows, multi_label=multi, columns=columns, other_targets={})
            views[name] = view.set_aside_blanks([bool(names) for names in labels] | (self.parts == Part.UNLABELED))
        return views

    @functools.cached_property
    def train(self) -> Rows:
        """The rows to learn from."""
        return self.select(Part.TRAIN)

    @functools.cached_property
    def validation(self) -> Rows:
        """The rows for early stopping, calibration and thresholds."""
        return self.select(Part.VALIDATION)

    @functools.cached_property
    def test(self) -> Rows:
        """The rows that are only ever scored."""
        return self.select(Part.TEST)

    @functools.cached_property
    def unlabeled(self) -> Rows:
        """The rows that nobody has labelled."""
        return self.select(Part.UNLABELED)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the rows and their parts, by which a run knows whether its stored work is still valid."""
        description = json.dumps([self.multi_label, *self.learned_later, self.rows.fingerprint]).encode()
        return hashlib.sha256(description + self.parts.astype(np.uint8).tobytes()).hexdigest()
