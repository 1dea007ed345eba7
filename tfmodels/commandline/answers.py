"""Printing results beside the rows that they are for, as a table, JSON Lines or CSV."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tfmodels.commandline.console import aligned, printable
from tfmodels.commandline.printing import PRINTING, Values
from tfmodels.data.wording import shortened
from tfmodels.exports.batching import Outputs
from tfmodels.reports.cells import beside_input, plain_cell

Row = tuple[Mapping[str, str], Sequence[Any]]
"""What a model is given, and the input's cells beside it."""

_TEXT_WIDTH = 80
_TOKENS_SHOWN = 6


def print_answers(
    form: str, columns: Sequence[str], rows: Sequence[Row], outputs: Outputs, metadata: Values, *, with_header: bool
) -> None:
    """Prints a batch of rows with the model's outputs for them."""
    _prepare_output(form)
    for place, (inputs, cells) in enumerate(rows):
        answer = {name: values[place] for name, values in outputs.items()}
        if "tokens" in answer:  # the signature pads to a fixed width
            real = answer["tokens"] != ""
            answer |= {name: answer[name][real] for name in ("tokens", "weights")}
            answer["topics"] = answer["topics"][answer["topics"] != ""]
        if form == "jsonl":
            fields = {name: np.asarray(value).tolist() for name, value in answer.items()}
            _print_json(beside_input(columns, cells, fields))
        elif form == "csv":
            record = beside_input(columns, cells, _csv_fields(answer, metadata))
            _print_csv([record.keys(), record.values()] if with_header else [record.values()])
        else:
            _print_table_row(inputs["text"], answer, metadata, with_header)
        with_header = False
    sys.stdout.flush()


def print_rows(
    form: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], fields: Mapping[str, Sequence[Any]]
) -> None:
    """Prints some of a file's rows, each followed by its entry in each of `fields`."""
    _prepare_output(form)
    header = [*beside_input(columns, columns, fields)]
    lines = [[*cells, *added] for cells, *added in zip(rows, *fields.values(), strict=True)]
    if form == "jsonl":
        for line in lines:
            _print_json(dict(zip(header, line, strict=True)))
    elif form == "csv":
        _print_csv([header, *lines])
    else:
        room = max(2 * _TEXT_WIDTH // max(len(columns), 2), 16)
        texts = [[shortened("" if cell is None else str(cell), room) for cell in line] for line in (header, *lines)]
        print(*aligned(texts), sep="\n")


def _csv_fields(answer: Values, metadata: Values) -> dict[str, Any]:
    fields = PRINTING[metadata["kind"]].csv_fields(answer, metadata)
    if "tokens" in answer:
        fields |= {
            "tokens": _strongest_tokens(answer),
            "topics": " | ".join(answer["topics"]),
            **_feature_weights(answer),
        }
    return {**fields, "truncated": answer["truncated"]}


def _print_table_row(text: str, answer: Values, metadata: Values, with_header: bool) -> None:
    fields = PRINTING[metadata["kind"]].table_fields(answer, metadata)
    if with_header:
        print(*(name.ljust(width) for name, _, width in fields), "text", sep="  ")
    padded = (printable(value).ljust(max(width, len(name))) for name, value, width in fields)
    print(*padded, printable(shortened(text, _TEXT_WIDTH)), sep="  ")
    if "tokens" in answer and len(answer["tokens"]):
        print(f"    words:  {printable(_strongest_tokens(answer, _TOKENS_SHOWN))}")
        if weights := _feature_weights(answer):
            shown = (f"{name.removesuffix('_weight')} {weight:+.2f}" for name, weight in weights.items())
            print(f"    fields: {printable('  '.join(shown))}")
        if len(answer["topics"]):
            print(f"    topics: {printable(' | '.join(answer['topics']))}")


def _feature_weights(answer: Values) -> dict[str, float]:
    return {name: weight for name, weight in answer.items() if name.endswith("_weight")}


def _prepare_output(form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a text may hold anything, and files are UTF-8 in any locale
        sys.stdout.reconfigure(errors="backslashreplace", encoding=None if form == "table" else "utf-8")


def _print_json(record: Mapping[str, Any]) -> None:
    record = {
        name: None if isinstance(cell, float) and not np.isfinite(cell) else cell for name, cell in record.items()
    }
    # Some readers take these characters for the end of a line.
    line = json.dumps(record, ensure_ascii=False, default=str)
    print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match.group()):04x}", line))


def _print_csv(rows: Iterable[Iterable[Any]]) -> None:
    # A terminal would obey control characters. A file or another program gets the cells as they are.
    shown = printable if sys.stdout.isatty() else str
    csv.writer(sys.stdout).writerows([shown(plain_cell(cell)) for cell in row] for row in rows)


def _strongest_tokens(answer: Mapping[str, Any], count: int | None = None) -> str:
    order = np.argsort(-np.abs(answer["weights"]), kind="stable")[:count]
    return "  ".join(f"{answer['tokens'][place]} {answer['weights'][place]:+.2f}" for place in order)
