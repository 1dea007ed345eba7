"""Printing a model's answers, batch by batch, as a table, JSON Lines or CSV."""

import csv
import io
import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfmodels.commandline.console import printable
from tfmodels.kinds import kind_of

_Rows = Sequence[tuple[str, Sequence[Any]]]
_Outputs = Mapping[str, np.ndarray]

_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?")
_TEXT_WIDTH = 80
_TOKENS_SHOWN = 6


def make_printer(form: str, columns: Sequence[str], metadata: Mapping[str, Any]) -> "_Printer":
    """Returns a function that prints a batch of (text, input cells) rows with the model's outputs for them."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a text may hold anything, and files are UTF-8 in any locale
        sys.stdout.reconfigure(errors="backslashreplace", encoding=None if form == "table" else "utf-8")
    return {"table": _Table, "jsonl": _JsonLines, "csv": _Csv}[form](columns, metadata)


class _Printer:
    def __init__(self, columns: Sequence[str], metadata: Mapping[str, Any]):
        self._columns, self._metadata, self._started = columns, metadata, False
        self._printing = kind_of(metadata).printing

    def __call__(self, rows: _Rows, outputs: _Outputs) -> None:
        for place, (text, cells) in enumerate(rows):
            answer = {name: values[place] for name, values in outputs.items()}
            if "tokens" in answer:  # the signature pads to a fixed width
                real = answer["tokens"] != ""
                answer |= {name: answer[name][real] for name in ("tokens", "weights")}
                answer["topics"] = answer["topics"][answer["topics"] != ""]
            self._print(text, cells, answer)
            self._started = True

    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        raise NotImplementedError

    def _beside_input(self, cells: Sequence[Any], fields: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the input's columns and then `fields`. A column named like one of those gains "input_"."""
        passed = {}
        for name, cell in zip(self._columns, cells, strict=True):
            key = name
            while key in fields or (key != name and key in self._columns):
                key = f"input_{key}"
            passed[key] = cell
        return {**passed, **fields}


class _JsonLines(_Printer):
    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        cells = [None if isinstance(cell, float) and not np.isfinite(cell) else cell for cell in cells]
        record = self._beside_input(cells, {name: np.asarray(value).tolist() for name, value in answer.items()})
        # Some readers take these characters for the end of a line.
        line = json.dumps(record, ensure_ascii=False, default=str)
        print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match.group()):04x}", line))


class _Csv(_Printer):
    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        fields = self._printing.csv_fields(answer, self._metadata)
        if "tokens" in answer:
            fields |= {"tokens": _strongest_tokens(answer), "topics": " | ".join(answer["topics"])}
        record = self._beside_input(cells, {**fields, "truncated": answer["truncated"]})
        rows = [[*record.values()]] if self._started else [[*record], [*record.values()]]
        csv.writer(sys.stdout).writerows(map(_as_plain_cell, row) for row in rows)


class _Table(_Printer):
    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        fields = self._printing.table_fields(answer, self._metadata)
        if not self._started:
            print(*(name.ljust(width) for name, _, width in fields), "text", sep="  ")
        text = " ".join(text[: 4 * _TEXT_WIDTH].split())
        shown = text if len(text) <= _TEXT_WIDTH else text[: _TEXT_WIDTH - 1] + "…"
        print(
            *(printable(value).ljust(max(width, len(name))) for name, value, width in fields),
            printable(shown),
            sep="  ",
        )
        if "tokens" in answer and len(answer["tokens"]):
            print(f"    words:  {printable(_strongest_tokens(answer, _TOKENS_SHOWN))}")
            if len(answer["topics"]):
                print(f"    topics: {printable(' | '.join(answer['topics']))}")


def _strongest_tokens(answer: Mapping[str, Any], count: int | None = None) -> str:
    order = np.argsort(-np.abs(answer["weights"]), kind="stable")[:count]
    return "  ".join(f"{answer['tokens'][place]} {answer['weights'][place]:+.2f}" for place in order)


def _as_plain_cell(value: Any) -> str:
    """Returns a cell's text, behind an apostrophe if a spreadsheet would take it for a formula."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = "" if value is None else str(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text
