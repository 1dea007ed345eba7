"""Printing results beside the rows that they are for, as a table, JSON Lines or CSV."""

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
from tfmodels.reports.cells import plain_cell

_Rows = Sequence[tuple[str, Sequence[Any]]]
_Outputs = Mapping[str, np.ndarray]

_TEXT_WIDTH = 80
_TOKENS_SHOWN = 6


def make_printer(form: str, columns: Sequence[str], metadata: Mapping[str, Any]) -> "_Printer":
    """Returns a function that prints a batch of (text, input cells) rows with the model's outputs for them."""
    _prepare_output(form)
    return {"table": _Table, "jsonl": _JsonLines, "csv": _Csv}[form](columns, metadata)


def print_rows(
    form: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], fields: Mapping[str, Sequence[Any]]
) -> None:
    """Prints some of a file's rows, each followed by its entry in each of `fields`."""
    _prepare_output(form)
    header = [*_beside_input(columns, columns, fields)]
    lines = [[*cells, *added] for cells, *added in zip(rows, *fields.values(), strict=True)]
    if form == "jsonl":
        for line in lines:
            _print_json(dict(zip(header, line, strict=True)))
    elif form == "csv":
        _print_csv([header, *lines])
    else:
        room = max(2 * _TEXT_WIDTH // max(len(columns), 2), 16)
        texts = [[_one_line("" if cell is None else str(cell), room) for cell in line] for line in (header, *lines)]
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        for line in texts:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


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


class _JsonLines(_Printer):
    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        fields = {name: np.asarray(value).tolist() for name, value in answer.items()}
        _print_json(_beside_input(self._columns, cells, fields))


class _Csv(_Printer):
    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        fields = self._printing.csv_fields(answer, self._metadata)
        if "tokens" in answer:
            fields |= {"tokens": _strongest_tokens(answer), "topics": " | ".join(answer["topics"])}
        record = _beside_input(self._columns, cells, {**fields, "truncated": answer["truncated"]})
        _print_csv([[*record.values()]] if self._started else [[*record], [*record.values()]])


class _Table(_Printer):
    def _print(self, text: str, cells: Sequence[Any], answer: dict[str, Any]) -> None:
        fields = self._printing.table_fields(answer, self._metadata)
        if not self._started:
            print(*(name.ljust(width) for name, _, width in fields), "text", sep="  ")
        padded = (printable(value).ljust(max(width, len(name))) for name, value, width in fields)
        print(*padded, _one_line(text, _TEXT_WIDTH), sep="  ")
        if "tokens" in answer and len(answer["tokens"]):
            print(f"    words:  {printable(_strongest_tokens(answer, _TOKENS_SHOWN))}")
            if len(answer["topics"]):
                print(f"    topics: {printable(' | '.join(answer['topics']))}")


def _prepare_output(form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a text may hold anything, and files are UTF-8 in any locale
        sys.stdout.reconfigure(errors="backslashreplace", encoding=None if form == "table" else "utf-8")


def _beside_input(columns: Sequence[str], cells: Sequence[Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the input's columns and then `fields`. A column named like one of those gains "input_"."""
    passed = {}
    for name, cell in zip(columns, cells, strict=True):
        key = name
        while key in fields or (key != name and key in columns):
            key = f"input_{key}"
        passed[key] = cell
    return {**passed, **fields}


def _print_json(record: Mapping[str, Any]) -> None:
    record = {
        name: None if isinstance(cell, float) and not np.isfinite(cell) else cell for name, cell in record.items()
    }
    # Some readers take these characters for the end of a line.
    line = json.dumps(record, ensure_ascii=False, default=str)
    print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match.group()):04x}", line))


def _print_csv(rows: Sequence[Sequence[Any]]) -> None:
    # A terminal would obey control characters. A file or another program gets the cells as they are.
    shown = printable if sys.stdout.isatty() else str
    csv.writer(sys.stdout).writerows([shown(plain_cell(cell)) for cell in row] for row in rows)


def _one_line(text: str, width: int) -> str:
    text = " ".join(text[: 4 * width].split())
    return printable(text if len(text) <= width else text[: width - 1] + "…")


def _strongest_tokens(answer: Mapping[str, Any], count: int | None = None) -> str:
    order = np.argsort(-np.abs(answer["weights"]), kind="stable")[:count]
    return "  ".join(f"{answer['tokens'][place]} {answer['weights'][place]:+.2f}" for place in order)
