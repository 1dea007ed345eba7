"""Chooses a file's reader by its content, with its extension as a hint."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import PurePath

from tfmodels.data.formats.binary import read_parquet, read_xlsx
from tfmodels.data.formats.delimited import find_separator, read_delimited
from tfmodels.data.formats.folders import read_folder
from tfmodels.data.formats.json_files import looks_like_json, read_json
from tfmodels.data.formats.plain import looks_like_fasttext, read_fasttext, read_lines
from tfmodels.data.formats.signatures import PARQUET, ZIP, binary_kind
from tfmodels.data.formats.streams import TextFile, open_bytes
from tfmodels.data.formats.table import MAX_ROW_CHARACTERS, Table, too_long
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError


def unzipped_path(path: str) -> PurePath:
    """Returns the path without a final .gz."""
    return PurePath(path[:-3] if path.lower().endswith(".gz") else path)


@contextlib.contextmanager
def open_table(path: str, options: FileOptions) -> Iterator[Table]:
    """Opens a file, a folder, or standard input for "-"."""
    path = os.path.expanduser(path)
    if path != "-" and os.path.isdir(path):
        yield read_folder(path, options)
        return
    suffix = unzipped_path(path).suffix.lower()
    with open_bytes(path) as stream:
        kind = binary_kind(stream.head)
        if kind == PARQUET:
            yield read_parquet(stream)
        elif kind == ZIP:
            yield read_xlsx(stream, options)
        elif kind:
            raise TfmodelsError(f"{stream.name} is {kind}. Unpack it, or save it as CSV, JSON Lines or xlsx.")
        else:
            yield _read_text(TextFile(stream, options.encoding), suffix, options)


def _read_text(file: TextFile, suffix: str, options: FileOptions) -> Table:
    is_table = suffix in (".csv", ".tsv", ".tab", ".psv")
    if suffix in (".json", ".jsonl", ".ndjson") or (not options.separator and looks_like_json(file.sample)):
        return read_json(file, options)
    if file.sample and len(file.sample[-1]) > MAX_ROW_CHARACTERS:
        raise too_long(f"{file.name}, line {len(file.sample)}")
    if file.sample and file.sample[0].lstrip()[:20].lower().startswith(("<!doctype html", "<?xml")):
        raise TfmodelsError(f"{file.name} is a web page or XML, not a table of texts. Export or download it as CSV.")
    if not options.separator and looks_like_fasttext(file.sample, is_table=is_table):
        return read_fasttext(file)
    separator = find_separator(file.sample, options, is_table=is_table)
    return read_lines(file) if separator is None else read_delimited(file, separator, options)
