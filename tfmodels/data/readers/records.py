"""From the lists and objects of JSON or YAML to rows, in the shapes that people, pandas and labelling tools write."""

import itertools
from collections.abc import Iterator
from typing import Any

from tfmodels.data import names
from tfmodels.data.readers.table import MAX_COLUMNS, SAMPLE_ROWS, Cells, Table, cell_text, check_limit, unnamed
from tfmodels.data.source import FileOptions
from tfmodels.data.splits import normalize
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

_SPLITS = {"train", "training", "test", "validation", "val", "dev"}


def is_record(value: Any, options: FileOptions) -> bool:
    """Returns whether a value is one record, as opposed to a collection of them."""
    if not isinstance(value, dict):
        return False
    strings = [key for key, cell in _flatten(value, 1).items() if isinstance(cell, str)]
    if any(map(_is_table, value.values())):
        return bool({"text", "data.text"} & set(strings) or _examples_key(value))
    is_flat = not any(isinstance(cell, list | dict) for cell in value.values())
    return is_flat or names.known([key for key in strings if key in value], options) > 0


def within(document: Any, name: str, options: FileOptions) -> list[Any]:
    """Returns the records of a document."""
    if not isinstance(document, dict) or is_record(document, options):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    has_columns = any(_is_text(key, options) for key, value in document.items() if isinstance(value, list | dict))
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
    if all(isinstance(value, dict) for value in document.values()):
        if len(document) == 1 and any(map(_is_table, (inner := next(iter(document.values()))).values())):
            return within(inner, name, options)
        if not has_columns:
            return [{"label" if _examples_key(record) else "key": key, **record} for key, record in document.items()]
        indices = dict.fromkeys(index for column in document.values() for index in column)
        return [{key: column.get(index) for key, column in document.items()} for index in indices]
    if has_columns and len(lists) > 1 and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    tables = list(filter(_is_table, lists.values()))
    with_texts = [t for t in tables if not isinstance(t[0], dict) or any(_is_text(k, options) for k in _flatten(t[0]))]
    for candidates in (tables, list(lists.values()), with_texts):
        if len(candidates) == 1:
            return candidates[0]
    if len(lists) == len(document) and not tables and not _SPLITS & lists.keys() and names.known(lists, options) < 2:
        return [{"text": text, "label": label} for label, texts in lists.items() for text in texts]
    raise TfmodelsError(
        f"{name} has the keys {listed(document)}, and not one list of records. Save each list as a file of its own."
    )


def table(name: str, form: str, records: Iterator[Any], options: FileOptions, ready: int = SAMPLE_ROWS) -> Table:
    """Returns the table of records, of which `ready` can be had without waiting."""
    first = list(itertools.islice(records, min(ready, 1)))
    columns: list[str] = []
    if first and isinstance(first[0], list) and len(first[0]) > 1 and names.known(first[0], options) > 1:
        columns, ready = [cell_text(cell).strip() or unnamed(i) for i, cell in enumerate(first.pop())], ready - 1
    examples = (example for record in itertools.chain(first, records) for example in _examples(record, options))
    return Table(name, form, columns, _rows(examples, columns, name), ready)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _is_text(key: str, options: FileOptions) -> bool:
    return names.rank(key, names.TEXT) in (0, 1, 2) or normalize(key) in map(normalize, options.text_columns)


def _examples_key(record: dict[str, Any]) -> str | None:
    """Returns the key of the texts, if the record is a label with a list of examples rather than a text."""
    keys = [key for key, value in record.items() if isinstance(value, list) and names.names_examples(key)]
    strings = [key for key, value in record.items() if isinstance(value, str)] if keys else []
    has_text = any(key.lower() != "description" and names.rank(key, names.TEXT) in (0, 1) for key in strings)
    return keys[0] if keys and not has_text else None


def _examples(record: Any, options: FileOptions) -> list[Any]:
    """Returns a record for each of a label's examples, or any other record as it is."""
    if not isinstance(record, dict) or not (key := _examples_key(record)):
        return [record]
    shared = {other: value for other, value in record.items() if other != key}
    column = key if key in options.text_columns else "text"
    return [shared | (example if isinstance(example, dict) else {column: example}) for example in record[key] or [None]]


def _rows(records: Iterator[Any], columns: list[str], name: str) -> Iterator[Cells]:
    """Yields each record's cells, adding to `columns` as new keys turn up."""
    positions: dict[str, int] = {}
    folded: dict[str, int] = {}
    for record in records:
        if isinstance(record, list):
            check_limit(name, len(record), MAX_COLUMNS, "columns")
            columns += map(unnamed, range(len(columns), len(record)))
            yield record + [None] * (len(columns) - len(record))
            continue
        fields = _flatten(record) if isinstance(record, dict) else {} if record is None else {"text": record}
        for key in (key for key in fields if key not in positions):
            # "Text" in one record is the "text" of another, unless a record has both.
            positions[key] = folded.setdefault(normalize(key), len(columns))
            if positions[key] == len(columns) or columns[positions[key]] in fields:
                positions[key] = len(columns)
                columns.append(key)
                check_limit(name, len(columns), MAX_COLUMNS, "columns")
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
        if not isinstance(value, dict):
            fields[key] = value
        elif value.keys() == {"choices"}:  # Label Studio wraps several choices so, and a single one not at all.
            fields[key] = value["choices"]
        else:
            fields.update({f"{key}.{inner}": cell for inner, cell in _flatten(value, depth - 1).items()})
    return fields
