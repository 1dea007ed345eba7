"""JSON Lines, JSON and YAML, in the shapes that people, pandas and labelling tools write."""

import itertools
import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from tfmodels.data import names
from tfmodels.data.copies import normalize
from tfmodels.data.readers.streams import TextFile
from tfmodels.data.readers.table import MAX_COLUMNS, SAMPLE_ROWS, Cells, Table, cell_text, check_limit, unnamed
from tfmodels.data.source import FileOptions
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

MAX_JSON_CHARACTERS = 250_000_000
MAX_YAML_CHARACTERS = 10_000_000
# How records begin, and a text such as "[urgent] help" does not.
JSON_OPENING = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*(\[\s*)?"(?:[^"\\]|\\.)*+"\s*[,\]]')
RASA_OPENING = re.compile(r"(version:.*\s+)?nlu:\s")
# Escaped backslashes and whole surrogate pairs are matched only so that they are stepped over.
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^\[\]]+\])")  # [Paris](city) and its longer forms.
_EXAMPLES = re.compile("(?i)(examples|patterns|utterances|samples|phrases|questions|queries|expressions|texts)$")
_SPLITS = {"train", "training", "test", "validation", "val", "dev"}


class _Decimal(float):
    """A number that prints as it was typed, so that the labels 1.1 and 1.10 stay apart."""

    def __init__(self, typed: str) -> None:
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


_DECODER = json.JSONDecoder(parse_float=_Decimal, strict=False)


def read_json(file: TextFile, options: FileOptions) -> Table:
    """Returns the table in JSON Lines or in one JSON document."""
    filled = [line for line in file.sample if line.strip()]
    try:
        first = _decode(filled[0], file.name, 1) if filled else ""
        # A lone line is a record only if it holds a text, as opposed to a collection of them.
        is_lines = len(filled) > 1 or isinstance(first, str) or _is_record(first, options)
    except TfmodelsError:
        is_lines = False
    if is_lines:
        lines = (_decode(line, file.name, number) for number, line in enumerate(file.lines(), 1) if line.strip())
        return _table(file.name, f"JSON Lines, {file.encoding}", lines, options, len(filled))
    content = file.read(MAX_JSON_CHARACTERS, "characters for one JSON document. Save it as JSON Lines")
    found = _within(_decode(content, file.name, 1), file.name, options)
    return _table(file.name, f"JSON, {file.encoding}", iter(found), options)


def read_yaml(file: TextFile, options: FileOptions) -> Table:
    """Returns the table in a YAML document."""
    import yaml

    class Loader(yaml.BaseLoader):  # It leaves every value a string, so that the intent `no` stays one.
        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):  # A few lines of aliases can stand for any amount of data.
                raise yaml.MarkedYAMLError(problem="aliases are not read", problem_mark=self.peek_event().start_mark)
            return super().compose_node(parent, index)

        def construct_scalar(self, node: Any) -> Any:
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Escaped emoji are pairs.

    content = file.read(MAX_YAML_CHARACTERS, "characters for YAML. Save it as JSON Lines")
    try:
        document = yaml.load(content, Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file.name}, line {mark.line + 1}" if mark else file.name
        raise TfmodelsError(f"{where} cannot be read as YAML: {getattr(error, 'problem', error)}.") from None
    if isinstance(document, dict) and isinstance(items := document.get("nlu"), list):
        intents = [item for item in items if isinstance(item, dict) and "intent" in item]
        if others := len(items) - len(intents):
            logging.getLogger(__name__).info("%s: entries that are no intents, skipped: %s.", file.name, others)
        document = [{"text": text, "intent": item["intent"]} for item in intents for text in _rasa_texts(item)]
    return _table(file.name, f"YAML, {file.encoding}", iter(_within(document, file.name, options)), options)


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


def _rasa_texts(intent: dict[str, Any]) -> list[str]:
    """Returns an intent's texts, which are the lines of a block, or a list if they have metadata."""
    given = intent.get("examples", [])
    items = given if isinstance(given, list) else re.findall(r"(?m)^[ \t]*-(.*)", cell_text(given))
    texts = (cell_text(item.get("text") if isinstance(item, dict) else item).strip() for item in items)
    return [_ENTITY.sub(r"\1", text) for text in texts if text]


def _is_record(value: Any, options: FileOptions) -> bool:
    """Returns whether a value is one record, as opposed to a collection of them."""
    if not isinstance(value, dict):
        return False
    strings = [key for key, cell in _flatten(value, 1).items() if isinstance(cell, str)]
    if any(map(_is_table, value.values())):
        return bool({"text", "data.text"} & set(strings) or _examples_key(value))
    is_flat = not any(isinstance(cell, list | dict) for cell in value.values())
    return is_flat or names.known([key for key in strings if key in value], options) > 0


def _within(document: Any, name: str, options: FileOptions) -> list[Any]:
    """Returns the records of a document."""
    if not isinstance(document, dict) or _is_record(document, options):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    has_columns = any(_is_text(key, options) for key, value in document.items() if isinstance(value, list | dict))
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
    if all(isinstance(value, dict) for value in document.values()):
        if len(document) == 1 and any(map(_is_table, (inner := next(iter(document.values()))).values())):
            return _within(inner, name, options)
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


def _table(name: str, form: str, records: Iterator[Any], options: FileOptions, ready: int = SAMPLE_ROWS) -> Table:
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
    keys = [key for key, value in record.items() if isinstance(value, list) and _EXAMPLES.search(key)]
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
    if not depth or {dict, list}.isdisjoint(map(type, record.values())):
        return record
    fields: dict[str, Any] = {}
    for key, value in record.items():
        inner = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(inner, dict) and list(inner) in (["choices"], ["taxonomy"]):  # Label Studio's wrappers.
            (fields[key],) = inner.values()
        elif isinstance(value, dict) and value.get("type") != "doc":
            fields.update({f"{key}.{path}": cell for path, cell in _flatten(value, depth - 1).items()})
        else:
            fields[key] = _rich_text(value).strip() if isinstance(value, dict) else value
    return fields


def _rich_text(node: Any, depth: int = 50) -> str:
    """Returns the text of an editor's tree, as Jira stores a description. Whatever is no run of text ends a line."""
    if not isinstance(node, dict) or "text" in node or not depth:
        return cell_text(node.get("text") if isinstance(node, dict) else node)
    inner = node.get("content")
    return "".join(_rich_text(each, depth - 1) for each in (inner if isinstance(inner, list) else ())) + "\n"
