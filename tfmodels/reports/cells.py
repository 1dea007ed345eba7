"""Values as CSV cells that a spreadsheet shows and never runs."""

import json
import re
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
