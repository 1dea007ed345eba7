"""Where the data is and how to read it: the DATA and FILES flags."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tfmodels.errors import TfmodelsError


def input_name(column: str) -> str:
    """Returns what a signature calls a column: "Sub-product" is "sub_product"."""
    return re.sub(r"[\W_]+", "_", column.lower())


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What the user said about their files. Whatever is left unset is detected.

    Attributes:
        label_map: The path of a table of labels and their new names.
        sheets: The paths of filled-in review sheets, whose labels replace those of the main file.
    """

    text_columns: tuple[str, ...] = ()
    label_column: str | tuple[str, ...] | None = None
    id_column: str | None = None
    group_column: str | None = None
    weight_column: str | None = None
    label_separator: str | None = None
    encoding: str | None = None
    separator: str | None = None
    keep_columns: tuple[str, ...] = ()
    date_column: str | None = None
    feature_columns: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    label_map: str | None = None
    sheets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Flags and stored JSON give lists, and a pipeline's `data` may give one name.
        for name in ("text_columns", "keep_columns", "feature_columns", "targets", "sheets"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        object.__setattr__(self, "label_map", self.label_map and os.fspath(self.label_map))
        object.__setattr__(self, "sheets", tuple(map(os.fspath, self.sheets)))
        if self.label_column is not None and not isinstance(self.label_column, str):
            columns = tuple(self.label_column)
            object.__setattr__(self, "label_column", columns[0] if len(columns) == 1 else columns or None)
        if self.targets and self.label_column:
            raise TfmodelsError("Give --label-column or --target, not both. Repeat --target for each column to learn.")

    def flagged(self) -> dict[str, tuple[str, ...]]:
        """Returns the columns that the flags give, by their role. The first target is the label."""
        roles: dict[str, Any] = {"text": self.text_columns, "label": self.label_column or self.targets[:1]}
        roles |= {"target": self.targets[1:], "id": self.id_column, "group": self.group_column}
        roles |= {"weight": self.weight_column, "kept": self.keep_columns}
        roles |= {"feature": self.feature_columns, "date": self.date_column}
        return {role: (given,) if isinstance(given, str) else given for role, given in roles.items() if given}

    def expected_names(self) -> list[str]:
        """Returns the names that the file's header is likely to have."""
        return [name for given in self.flagged().values() for name in given if not name.isdecimal()]


class Headerless(FileOptions):
    """Options for a table whose every row is data."""


@dataclass(frozen=True, kw_only=True)
class TrainedColumns(FileOptions):
    """Options for a file that goes with a training file or a model.

    Attributes:
        columns: The training file's `Corpus.columns`. Those that this file has too come before the flags.
        has_numbered_classes: Whether the model's classes are numbers, which a file's own names must not replace.
    """

    columns: Mapping[str, Any]
    has_numbered_classes: bool = False

    def expected_names(self) -> list[str]:
        """Returns the names in the flags, and those of the training text. A label's name could well be a text."""
        return super().expected_names() + [name for name in self.columns.get("text", ()) if not name.isdecimal()]


@dataclass(frozen=True, kw_only=True)
class Source:
    """A named data set or the user's files. With neither, it is the bundled sample."""

    dataset: str | None = None
    data: str | None = None
    validation: str | None = None
    test: str | None = None
    unlabeled: str | None = None
    data_dir: str | None = None
    files: FileOptions = field(default_factory=FileOptions)
