"""JSON Lines, which are streamed, and JSON documents."""

import json
import re
from typing import Any

from tfmodels.data.readers import records
from tfmodels.data.readers.streams import TextFile
from tfmodels.data.readers.table import Table
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError

MAX_CHARACTERS = 250_000_000
# How records begin, and a text such as "[urgent] help" does not.
OPENING = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*(\[\s*)?"(?:[^"\\]|\\.)*+"\s*[,\]]')
# Escaped backslashes and whole surrogate pairs are matched only so that they are stepped over.
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


class _Decimal(float):
    """A number that prints as it was typed, so that the labels 1.1 and 1.10 stay apart."""

    def __init__(self, typed: str) -> None:
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


_DECODER = json.JSONDecoder(parse_float=_Decimal, strict=False)


def read(file: TextFile, options: FileOptions) -> Table:
    """Returns the table in JSON Lines or in one JSON document."""
    filled = [line for line in file.sample if line.strip()]
    try:
        first = _decode(filled[0], file.name, 1) if filled else ""
        # A lone line is a record only if it holds a text, as opposed to a collection of them.
        is_lines = len(filled) > 1 or isinstance(first, str) or records.is_record(first, options)
    except TfmodelsError:
        is_lines = False
    if is_lines:
        lines = (_decode(line, file.name, number) for number, line in enumerate(file.lines(), 1) if line.strip())
        return records.table(file.name, f"JSON Lines, {file.encoding}", lines, options, len(filled))
    content = file.read(MAX_CHARACTERS, "characters for one JSON document. Save it as JSON Lines")
    found = records.within(_decode(content, file.name, 1), file.name, options)
    return records.table(file.name, f"JSON, {file.encoding}", iter(found), options)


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
