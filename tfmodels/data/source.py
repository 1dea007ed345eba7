"""Where the data is and how to read it: the DATA and FILES flags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What the user said about their files. Whatever is left unset is detected."""

    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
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


@dataclass(frozen=True, kw_only=True)
class Remembering(FileOptions):
    """Options for a file that goes with earlier training, whose `Corpus.columns` it is read by where it has them."""

    columns: Mapping[str, Any]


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
