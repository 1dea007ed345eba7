"""Where the data is and how to read it: the DATA and FILES flags."""

from dataclasses import dataclass, field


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
