"""Where the data is and how to read it: the DATA and FILES flags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What the user said about their files. Whatever is left unset is detected."""

    text_columns: tuple[str, ...] = ()
    label_column: str | tuple[str, ...] | None = None
    id_column: str | None = None
    group_column: str | None = None
    weight_column: str | None = None
    label_separator: str | None = None
    encoding: str | None = None
    separator: str | None = None
    keep_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Flags and stored JSON give lists, and a pipeline's `data` may give one name.
        for name in ("text_columns", "keep_columns"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.label_column is not None and not isinstance(self.label_column, str):
            columns = tuple(self.label_column)
            object.__setattr__(self, "label_column", columns[0] if len(columns) == 1 else columns or None)

    def flagged(self) -> dict[str, tuple[str, ...]]:
        """Returns the columns that the flags give, by their role."""
        single = {"label": self.label_column, "id": self.id_column, "group": self.group_column}
        roles = {"text": self.text_columns, **single, "weight": self.weight_column, "kept": self.keep_columns}
        return {role: (given,) if isinstance(given, str) else given for role, given in roles.items() if given}

    def expected_names(self) -> list[str]:
        """Returns the names that the file's header is likely to have."""
        return [name for given in self.flagged().values() for name in given if not name.isdecimal()]


@dataclass(frozen=True, kw_only=True)
class Remembering(FileOptions):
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
