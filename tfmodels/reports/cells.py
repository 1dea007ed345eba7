"""Values as CSV cells that a spreadsheet shows and never runs, and results beside their input's columns."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?")


def plain_cell(value: Any) -> str:
    """Returns a cell's text, behind an apostrophe if a spreadsheet would take it for a formula."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = "" if value is None else str(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text


def beside_input(columns: Sequence[str], cells: Sequence[Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the input's columns and then `fields`. A column named like one of those gains "input_"."""
    passed = {}
    for name, cell in zip(columns, cells, strict=True):
        key = name
        while key in fields or (key != name and key in columns):
            key = f"input_{key}"
        passed[key] = cell
    return {**passed, **fields}
