"""Texts in memory, as every reader returns them and every trainer takes them."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


def row_numbers(count: int) -> list[str]:
    """Returns the ids of rows that have no id column."""
    return list(map(str, range(count)))


@dataclass(frozen=True)
class Rows:
    """Parallel columns with one entry a row.

    Attributes:
        texts: The texts.
        labels: Each row's label names: one for a plain classifier, any number for multi-label data.
        ids: The id column, else the row's number in its file.
        groups: Rows of one group stay on one side of a split.
        weights: Sample weights.
        kept: The cells of the --keep-column columns, by column name.
    """

    texts: Sequence[str] = ()
    labels: Sequence[tuple[str, ...]] | None = None
    ids: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    weights: Sequence[float] | None = None
    kept: Sequence[Mapping[str, str]] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indices: Iterable[int]) -> "Rows":
        """Returns the rows at `indices`, in that order."""
        chosen = list(indices)
        return Rows(**{name: [column[i] for i in chosen] for name, column in vars(self).items() if column is not None})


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


@dataclass(frozen=True)
class Corpus:
    """A data set. A part that it lacks has no rows.

    Attributes:
        name: The DATA in the default folder name DATA-MODEL.
        train: The rows to learn from.
        validation: The rows for early stopping, calibration and thresholds.
        test: The rows that are only ever scored.
        unlabeled: Extra texts to learn topics from.
        out_of_scope: Test texts that belong to no class.
        queries: Relevance judgements over `train`.
        multi_label: Whether a row may have several labels, or none.
        columns: How the user's file was read, for an export to record: lists of column names under "text", "label",
            "id", "group", "weight" and "kept" (those that were used), the file's "width" in columns, what the text
            cells were "joined_with", and any "label_separator". It is empty for other data.
    """

    name: str
    train: Rows
    validation: Rows = dataclasses.field(default_factory=Rows)
    test: Rows = dataclasses.field(default_factory=Rows)
    unlabeled: Sequence[str] = ()
    out_of_scope: Sequence[str] = ()
    queries: Queries | None = None
    multi_label: bool = False
    columns: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def fingerprint(self) -> str:
        """Returns a hash of the rows, by which a run knows whether its stored work is still valid."""
        digest = hashlib.sha256(str(self.multi_label).encode())
        parts = (self.train, self.validation, self.test)
        columns = [
            column for rows in parts for column in (rows.texts, rows.labels, rows.ids, rows.groups, rows.weights)
        ]
        # Absent kept cells add nothing, since stored runs are found by this hash.
        for column in (*columns, self.unlabeled, *(rows.kept for rows in parts if rows.kept)):
            digest.update(json.dumps(None if column is None else list(column)).encode())
        return digest.hexdigest()
