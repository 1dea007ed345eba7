"""Turns any number of texts into bounded batches, and the batches' outputs into one result."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tfmodels.errors import TfmodelsError

Outputs = dict[str, np.ndarray]

_SURROGATE = re.compile("[\ud800-\udfff]")


def run_in_batches(
    run: Callable[[list[bytes]], Outputs], texts: Iterable[str | bytes], *, max_rows: int, max_bytes: int
) -> Outputs:
    """Returns the outputs of `run` with one row for each text, in order."""
    if isinstance(texts, str | bytes):
        raise TfmodelsError("Expected a list of texts; received a single string. Put it in a list.")
    parts = [run(batch) for batch in _batches(texts, max_rows, max_bytes)]
    if not parts:  # Only the model knows the widths and types of an empty result.
        return {name: output[:0] for name, output in run([b""]).items()}
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _batches(texts: Iterable[str | bytes], max_rows: int, max_bytes: int) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for position, text in enumerate(texts):
        encoded = _encode(text, position)
        if batch and (len(batch) == max_rows or size + len(encoded) > max_bytes):
            yield batch
            batch, size = [], 0
        batch.append(encoded)
        size += len(encoded)
    if batch:
        yield batch


def _encode(text: object, position: int) -> bytes:
    if isinstance(text, bytes):
        return bytes(text)
    if not isinstance(text, str):
        raise TfmodelsError(f"Texts must be strings or bytes; item {position} is {type(text).__name__} {text!r:.60}.")
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()
