"""Turns any number of rows into bounded batches, and the batches' outputs into one result."""

import math
import numbers
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tfmodels.data.source import input_name
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

Inputs = dict[str, list[bytes]]
Outputs = dict[str, np.ndarray]

MAX_ANSWER_VALUES = 2_000_000
"""The most numbers and strings in the answer to one request, unless a single text has more."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def rows_per_answer(signature: Mapping[str, Any]) -> int:
    """Returns how many texts one request to a SignatureDef may hold. A width that it leaves open counts as 1."""
    shapes = [output.get("tensor_shape", {}).get("dim", [])[1:] for output in signature["outputs"].values()]
    values = sum(math.prod(abs(int(size.get("size", 0))) for size in shape) for shape in shapes)
    return max(MAX_ANSWER_VALUES // max(values, 1), 1)


def encode_inputs(rows: Any, names: Collection[str]) -> Inputs:
    """Returns a signature's inputs as UTF-8, in the order of their `names`. Bytes stay as they are.

    Args:
        rows: Texts; or, with a column for each input, a DataFrame, a dict of lists, or a dict for each row.
        names: What the signature takes.
    """
    if isinstance(rows, str | bytes):
        raise TfmodelsError("Expected a list of texts; received a single string. Put it in a list.")
    if hasattr(rows, "columns") or isinstance(rows, Mapping):
        table = {input_name(str(name)): cells for name, cells in rows.items()}
    elif (rows := list(rows)) and all(isinstance(row, Mapping) for row in rows):
        named = [{input_name(str(name)): cell for name, cell in row.items()} for row in rows]
        table = {name: [row[name] for row in named] for name in names if all(name in row for row in named)}
    elif len(names) == 1 or not rows:
        return {name: [_encode(text, position) for position, text in enumerate(rows)] for name in names}
    else:
        table = {"text": rows}
    if missing := [name for name in names if name not in table]:
        raise TfmodelsError(f"Missing input: {listed(missing)}. The model takes {listed(names)}; a blank cell is fine.")
    if any(isinstance(table[name], str | bytes) or len(table[name]) != len(table[min(names)]) for name in names):
        raise TfmodelsError(f"{listed(names)} must be lists of one length, with an item for each row.")
    return {name: [_encode(as_cell(cell), place) for place, cell in enumerate(table[name])] for name in names}


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, or pandas' NA or NaT."""
    is_nan = isinstance(value, numbers.Real) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def as_cell(value: Any) -> Any:
    """Returns a value of a table as a file would hold it: as text, which is blank for a missing one."""
    return value if isinstance(value, bytes) else "" if is_missing(value) else str(value)


def make_batches(inputs: Inputs, *, max_rows: int, max_bytes: int) -> list[Inputs]:
    """Returns the rows in order. One that is longer than `max_bytes` is a batch by itself."""
    starts: list[int] = []
    size = 0
    for row, cells in enumerate(zip(*inputs.values(), strict=True)):
        size += (length := sum(map(len, cells)))
        if not starts or row - starts[-1] == max_rows or size > max_bytes:
            starts.append(row)
            size = length
    if len(starts) < 2:
        return [inputs]
    return [take_rows(inputs, slice(*ends)) for ends in zip(starts, [*starts[1:], None], strict=True)]


def count_rows(inputs: Inputs) -> int:
    """Returns how many rows some inputs have."""
    return len(next(iter(inputs.values())))


def take_rows(inputs: Inputs, rows: slice) -> Inputs:
    """Returns a run of the rows."""
    return {name: cells[rows] for name, cells in inputs.items()}


def run_batches(run: Callable[[Inputs], Outputs], batches: Sequence[Inputs], threads: int = 1) -> list[Outputs]:
    """Returns the outputs of each batch, in order."""
    if min(threads, len(batches)) > 1:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(run, batches))
    if not count_rows(batches[0]):  # Only the model knows the widths and types of an empty result.
        return [{name: output[:0] for name, output in run({name: [b""] for name in batches[0]}).items()}]
    return [run(batch) for batch in batches]


def join(parts: list[Outputs]) -> Outputs:
    """Returns the rows of all `parts` as one set of outputs."""
    if len(parts) == 1:
        return parts[0]
    if len({frozenset((name, output.shape[1:]) for name, output in part.items()) for part in parts}) > 1:
        raise TfmodelsError("The model's outputs changed shape between two batches. Ask for one version of it.")
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _encode(text: object, position: int) -> bytes:
    if isinstance(text, bytes):
        return bytes(text)
    if not isinstance(text, str):
        raise TfmodelsError(f"Texts must be strings or bytes; item {position} is {type(text).__name__} {text!r:.60}.")
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()
