"""Chooses a file's reader by its content, with its extension as a hint."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import PurePath

from tfmodels.data.readers import delimited, folders, json_files, lines, parquet, signatures, xlsx, yaml_files
from tfmodels.data.readers.streams import TextFile, open_bytes
from tfmodels.data.readers.table import Table, check_limit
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
        yield folders.read(path, options)
        return
    with open_bytes(path) as stream:
        kind = signatures.binary_kind(stream.head)
        if kind in (signatures.PARQUET, signatures.ZIP):
            yield (parquet if kind == signatures.PARQUET else xlsx).read(stream, options)
        elif kind:
            raise TfmodelsError(f"{stream.name} is {kind}. Unpack it, or save it as CSV, JSON Lines or xlsx.")
        else:
            yield _read_text(TextFile(stream, options.encoding), unzipped_path(path).suffix.lower(), options)


def _read_text(file: TextFile, suffix: str, options: FileOptions) -> Table:
    start, is_table = "".join(file.sample[:20])[:10_000].lstrip(), suffix in (".csv", ".tsv", ".tab", ".psv")
    if suffix in (".json", ".jsonl", ".ndjson") or (not options.separator and json_files.OPENING.match(start)):
        return json_files.read(file, options)
    if suffix in (".yml", ".yaml") or (not is_table and yaml_files.OPENING.match(start)):
        return yaml_files.read(file, options)
    check_limit(f"{file.name}, line {len(file.sample)}", max(map(len, file.sample), default=0))
    if start.lower().startswith(("<!doctype html", "<?xml")):
        raise TfmodelsError(f"{file.name} is a web page or XML, not a table of texts. Export or download it as CSV.")
    if not options.separator and lines.has_labels(file.sample, is_table=is_table):
        return lines.read_fasttext(file)
    separator = delimited.find_separator(file.sample, options, is_table=is_table)
    return lines.read(file) if separator is None else delimited.read(file, separator, options)
