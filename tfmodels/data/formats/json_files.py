"""JSON Lines, and JSON in the shapes that people and pandas write."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tfmodels.data import names
from tfmodels.data.formats.header import column_names, familiar_names
from tfmodels.data.formats.streams import TextFile
from tfmodels.data.formats.table import MAX_ROW_CHARACTERS, SAMPLE_ROWS, Cells, Table, check_width, unnamed
from tfmodels.data.source import FileOptions
from tfmodels.data.splits import normalize
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

MAX_JSON_CHARACTERS = 250_000_000

_SPLIT_NAMES = {"train", "training", "test", "validation", "val", "dev"}
# Escaped backslashes and whole surrogate pairs are matched only so that they are stepped over.
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*(\[\s*)?"(?:[^"\\]|\\.)*+"\s*[,\]]')


class _Decimal(float):
    """A number that prints as it was typed, so that the labels 1.1 and 1.10 stay apart."""

    def __init__(self, typed: str) -> None:
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


_DECODER = json.JSONDecoder(parse_float=_Decimal, strict=False)


def looks_like_json(lines: Sequence[str]) -> bool:
    """Returns whether a file opens as JSON records do, which a text such as "[urgent] help" does not."""
    return bool(_OPENING.match("".join(lines[:20])[:10_000]))


def read_json(file: TextFile, options: FileOptions) -> Table:
    """Returns the table in JSON Lines, which are streamed, or in one JSON document."""
    records: Iterator[Any]
    if _is_json_lines(file.sample, options):
        records = (_decode(line, file.name, number) for number, line in enumerate(file.lines(), 1) if line.strip())
        kind, ready = "JSON Lines", sum(bool(line.strip()) for line in file.sample)
    else:
        records = iter(_records(_decode(_content(file), file.name, 1), file.name, options))
        kind, ready = "JSON", SAMPLE_ROWS
    first = list(itertools.islice(records, ready))
    columns: list[str] = []
    if first and isinstance(first[0], list) and len(first[0]) > 1 and familiar_names(first[0], options) >= 2:
        columns = column_names(first.pop(0), first if all(isinstance(row, list) for row in first) else [])
    rows = _rows(itertools.chain(first, records), columns, file.name)
    sample = list(itertools.islice(rows, len(first)))
    return Table(file.name, f"{kind}, {file.encoding}", columns, sample, itertools.chain(sample, rows))


def _is_json_lines(lines: Sequence[str], options: FileOptions) -> bool:
    filled = [line for line in lines if line.strip()]
    if not filled:
        return True
    try:
        first = _DECODER.decode(filled[0][:MAX_ROW_CHARACTERS].rstrip().removesuffix(","))
    except (ValueError, RecursionError):
        return False
    # A lone line is a record only if it holds a text, as opposed to a collection of them.
    return len(filled) > 1 or isinstance(first, str) or (isinstance(first, dict) and _is_record(first, options))


def _is_record(value: dict[str, Any], options: FileOptions) -> bool:
    if any(isinstance(cell, list) and cell and isinstance(cell[0], dict | list) for cell in value.values()):
        return False
    strings = [key for key, cell in value.items() if isinstance(cell, str)]
    is_flat = not any(isinstance(cell, list | dict) for cell in value.values())
    return is_flat or familiar_names(strings, options) > 0


def _content(file: TextFile) -> str:
    pieces, size = [], 0
    for piece in file.pieces():
        pieces.append(piece)
        size += len(piece)
        if size > MAX_JSON_CHARACTERS:
            raise TfmodelsError(
                f"{file.name} is over the limit of {MAX_JSON_CHARACTERS:,} characters for one JSON document. "
                "Save it as JSON Lines, with a record on each line."
            )
    return "".join(pieces)


def _decode(text: str, name: str, line: int) -> Any:
    if "\\ud" in text or "\\uD" in text:
        # Half an emoji, as cutting a text to length leaves it, cannot be encoded again.
        text = _SURROGATE.sub(lambda match: "\\ufffd" if match[1] else match[0], text)
    try:
        return _DECODER.decode(text.rstrip().removesuffix(","))
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise TfmodelsError(f"{name}, {where} is not valid JSON: {error.msg.removesuffix(' at')}.") from None
    except (ValueError, RecursionError):
        raise TfmodelsError(f"{name}, line {line} has JSON nested too deeply, or a number too long.") from None


def _records(document: Any, name: str, options: FileOptions) -> list[Any]:
    """Returns the records of a document."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    objects = {key: value for key, value in document.items() if isinstance(value, dict)}
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
    if _is_record(document, options):
        return [document]
    if len(objects) == len(document):
        if not any(_names_text(key, options) for key in objects):
            return [{"key": key, **record} for key, record in objects.items()]
        indices = dict.fromkeys(index for column in objects.values() for index in column)
        return [{key: column.get(index) for key, column in objects.items()} for index in indices]
    has_columns = any(_names_text(key, options) for key in lists) and len(set(map(len, lists.values()))) == 1
    if has_columns and len(lists) > 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    tables = [value for value in lists.values() if value and isinstance(value[0], dict | list)]
    if len(tables) == 1 or len(lists) == 1:
        return (tables or list(lists.values()))[0]
    are_classes = not _SPLIT_NAMES & lists.keys() and familiar_names(list(lists), options) < 2
    if len(lists) == len(document) and not tables and are_classes:
        return [{"text": text, "label": label} for label, texts in lists.items() for text in texts]
    raise TfmodelsError(
        f"{name} has the keys {listed(document)}, and not one list of records. Save each list as a file of its own."
    )


def _names_text(key: str, options: FileOptions) -> bool:
    return names.rank(key, names.TEXT) in (0, 1, 2) or normalize(key) in map(normalize, options.text_columns)


def _rows(records: Iterator[Any], columns: list[str], name: str) -> Iterator[Cells]:
    """Yields each record's cells, adding to `columns` as new keys turn up."""
    positions: dict[str, int] = {}
    folded: dict[str, int] = {}
    for record in records:
        if isinstance(record, list):
            check_width(name, len(record))
            columns += map(unnamed, range(len(columns), len(record)))
            yield record + [None] * (len(columns) - len(record))
            continue
        fields = _flatten(record) if isinstance(record, dict) else {} if record is None else {"text": record}
        for key in fields:
            if key not in positions:
                # "Text" in one record is the "text" of another, unless a record has both.
                position = folded.setdefault(normalize(key), len(columns))
                if position == len(columns) or columns[position] in fields:
                    position = len(columns)
                    columns.append(key)
                    check_width(name, len(columns))
                positions[key] = position
        cells: Cells = [None] * len(columns)
        for key, value in fields.items():
            cells[positions[key]] = value
        yield cells


def _flatten(record: dict[str, Any], depth: int = 10) -> dict[str, Any]:
    """Returns the record with nested objects' fields named by their paths, such as "ticket.body"."""
    if dict not in map(type, record.values()) or not depth:
        return record
    fields: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update({f"{key}.{inner}": cell for inner, cell in _flatten(value, depth - 1).items()})
        else:
            fields[key] = value
    return fields
