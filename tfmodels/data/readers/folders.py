"""A folder with a file for each text, and a subfolder for each class."""

import os
from collections.abc import Iterator
from pathlib import Path

from tfmodels.data.readers.signatures import binary_kind
from tfmodels.data.readers.streams import TextFile, open_bytes
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, Cells, Table
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


def read(path: str, options: FileOptions) -> Table:
    """Returns a table of each file's path within the folder, its text and, with subfolders, its label."""
    root = Path(path)
    files = sorted(_files(root))
    tables = [str(file) for file in files if _TABLE_SUFFIXES & {suffix.lower() for suffix in file.suffixes}]
    if tables and 2 * len(tables) >= len(files):
        raise TfmodelsError(f"{path} is a folder of tables ({listed(tables, 3)}). Name one of them instead.")
    classed = [file for file in files if len(file.parts) > 1]
    if {"train", "test"} <= {file.parts[0] for file in classed if len(file.parts) > 2}:
        raise TfmodelsError(f"{path} holds splits, not classes. Pass --data {root / 'train'} --test {root / 'test'}.")
    has_classes = 2 * len(classed) > len(files)
    if has_classes and (loose := [str(file) for file in files if len(file.parts) == 1]):
        warn(f"{path}: skipped {counted(len(loose), 'file')} outside the class folders: {listed(loose, 3)}.")
    columns = ["file", "text", "label"][: 2 + has_classes]
    rows = (cells[: len(columns)] for cells in _rows(root, classed if has_classes else files, options))
    form = "a folder for each class" if has_classes else "a file for each text"
    return Table(path, form, columns, rows, 20)


def _files(root: Path) -> Iterator[Path]:
    def is_wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in _CLUTTER

    def refuse(error: OSError) -> None:
        raise TfmodelsError(f"{error.filename} cannot be read: {error.strerror}.")

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(folder))
        unseen = (name for name in subfolders if os.path.realpath(Path(folder, name)) not in visited)
        subfolders[:] = sorted(filter(is_wanted, unseen))
        yield from (Path(folder, name).relative_to(root) for name in filter(is_wanted, names))


def _rows(root: Path, files: list[Path], options: FileOptions) -> Iterator[Cells]:
    skipped = []
    for file in files:
        # File names that are not UTF-8 reach Python with surrogates, which cannot be stored.
        name = os.fsencode(file.as_posix()).decode("utf-8", "replace")
        text = _text(root / file, options) if (root / file).is_file() else None
        if text is None:
            skipped.append(name)
        else:
            yield [name, text, name.partition("/")[0]]
    if skipped:
        warn(f"{root}: skipped {counted(len(skipped), 'file')} with no plain text: {listed(skipped, 3)}.")


def _text(path: Path, options: FileOptions) -> str | None:
    with open_bytes(str(path)) as stream:
        is_text = not binary_kind(stream.head)
        return TextFile(stream, options.encoding).read(MAX_ROW_CHARACTERS, "characters a text") if is_text else None
