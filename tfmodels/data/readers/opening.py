"""Opens a file with the reader that its content calls for, or a folder with a file for each text."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from tfmodels.data.readers import delimited, fasttext, mail, parquet, records, xlsx
from tfmodels.data.readers.streams import PARQUET, ZIP, TextFile, open_bytes
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, Cells, Table, check_limit
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


def unzipped_path(path: str) -> PurePath:
    """Returns the path without a final .gz."""
    return PurePath(path[:-3] if path.lower().endswith(".gz") else path)


@contextlib.contextmanager
def open_table(path: str, options: FileOptions) -> Iterator[Table]:
    """Opens a file, a folder, or standard input for "-"."""
    path = os.path.expanduser(path)
    if path != "-" and os.path.isdir(path):
        yield _read_folder(path, options)
        return
    with open_bytes(path) as stream:
        kind = stream.binary_kind()
        if kind in (PARQUET, ZIP):
            yield (parquet if kind == PARQUET else xlsx).read(stream, options)
        elif kind:
            raise TfmodelsError(f"{stream.name} is {kind}. Unpack it, or save it as CSV, JSON Lines or xlsx.")
        elif mail.is_mail(stream):
            yield mail.read(stream)
        else:
            yield _read_text(TextFile(stream, options.encoding), unzipped_path(path).suffix.lower(), options)


def _read_text(file: TextFile, suffix: str, options: FileOptions) -> Table:
    start, is_table = "".join(file.sample[:20])[:10_000].lstrip(), suffix in (".csv", ".tsv", ".tab", ".psv")
    if suffix in (".json", ".jsonl", ".ndjson") or (not options.separator and records.JSON_OPENING.match(start)):
        return records.read_json(file, options)
    if suffix in (".yml", ".yaml") or (not is_table and records.RASA_OPENING.match(start)):
        return records.read_yaml(file, options)
    check_limit(f"{file.name}, line {len(file.sample)}", max(map(len, file.sample), default=0))
    if start.lower().startswith(("<!doctype html", "<?xml")):
        raise TfmodelsError(f"{file.name} is a web page or XML, not a table of texts. Export or download it as CSV.")
    if not options.separator and fasttext.fits(file.sample, is_table=is_table):
        return fasttext.read(file)
    if (separator := delimited.find_separator(file.sample, options, is_table=is_table)) is not None:
        return delimited.read(file, separator, options)
    rows = ([line.rstrip("\r\n")] for line in file.lines())
    return Table(file.name, f"plain lines, {file.encoding}", ["text"], rows, len(file.sample))


def _read_folder(path: str, options: FileOptions) -> Table:
    """Returns a table of each file's path within the folder, its text or mail and, with subfolders, its label."""
    root = Path(path)
    files = sorted(_folder_files(root))
    tables = [str(file) for file in files if _TABLE_SUFFIXES & {suffix.lower() for suffix in file.suffixes}]
    if tables and 2 * len(tables) >= len(files):
        raise TfmodelsError(f"{path} is a folder of tables ({listed(tables, 3)}). Name one of them instead.")
    classed = [file for file in files if len(file.parts) > 1]
    if {"train", "test"} <= {file.parts[0] for file in classed if len(file.parts) > 2}:
        raise TfmodelsError(f"{path} holds splits, not classes. Pass --data {root / 'train'} --test {root / 'test'}.")
    has_classes = 2 * len(classed) > len(files) and not mail.is_maildir(root)
    if has_classes and (loose := [str(file) for file in files if len(file.parts) == 1]):
        warn(f"{path}: skipped {counted(len(loose), 'file')} outside the class folders: {listed(loose, 3)}.")
    files = classed if has_classes else files
    is_mail = mail.has_mail(root / file for file in files[:: len(files) // 20 + 1])
    columns = ["file", *(mail.COLUMNS if is_mail else ["text"]), *["label"] * has_classes]
    rows = (cells[: len(columns)] for cells in _folder_rows(root, files, options, is_mail=is_mail))
    return Table(path, "a folder for each class" if has_classes else "a file for each text", columns, rows, 20)


def _folder_files(root: Path) -> Iterator[Path]:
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


def _folder_rows(root: Path, files: list[Path], options: FileOptions, *, is_mail: bool) -> Iterator[Cells]:
    skipped = []
    for file in files:
        # File names that are not UTF-8 reach Python with surrogates, which cannot be stored.
        name = os.fsencode(file.as_posix()).decode("utf-8", "replace")
        label = name.partition("/")[0].removesuffix(".mbox")
        with open_bytes(str(root / file)) if (root / file).is_file() else contextlib.nullcontext() as stream:
            if stream is None or stream.binary_kind():
                skipped.append(name)
            elif mail.is_mail(stream):
                yield from ([name, *(row if is_mail else [" ".join(row[:2])]), label] for row in mail.rows(stream))
            else:
                text = TextFile(stream, options.encoding).read(MAX_ROW_CHARACTERS, "characters a text")
                yield [name, *(["", text, "", ""] if is_mail else [text]), label]
    if skipped:
        warn(f"{root}: skipped {counted(len(skipped), 'file')} with no plain text: {listed(skipped, 3)}.")
