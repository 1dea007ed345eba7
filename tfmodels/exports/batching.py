"""Turns any number of texts into bounded batches, and the batches' outputs into one result."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tfmodels.errors import TfmodelsError

Outputs = dict[str, np.ndarray]

MAX_ANSWER_VALUES = 2_000_000
"""The most numbers and strings in the answer to one request, unless a single text has more."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def rows_per_answer(signature: Mapping[str, Any]) -> int:
    """Returns how many texts one request to a SignatureDef may hold. A width that it leaves open counts as 1."""
    shapes = [output.get("tensor_shape", {}).get("dim", [])[1:] for output in signature["outputs"].values()]
    values = sum(math.prod(abs(int(size.get("size", 0))) for size in shape) for shape in shapes)
    return max(MAX_ANSWER_VALUES // max(values, 1), 1)


def encode_texts(texts: Iterable[str | bytes]) -> list[bytes]:
    """Returns the texts as UTF-8. Bytes stay as they are."""
    if isinstance(texts, str | bytes):
        raise TfmodelsError("Expected a list of texts; received a single string. Put it in a list.")
    return [_encode(text, position) for position, text in enumerate(texts)]


def make_batches(texts: Iterable[str | bytes], *, max_rows: int, max_bytes: int) -> list[list[bytes]]:
    """Returns the texts as UTF-8, in order. A text longer than `max_bytes` is a batch by itself."""
    batches: list[list[bytes]] = []
    size = 0
    for text in encode_texts(texts):
        if not batches or len(batches[-1]) == max_rows or size + len(text) > max_bytes:
            batches.append([])
            size = 0
        batches[-1].append(text)
        size += len(text)
    return batches


def run_batches(
    run: Callable[[list[bytes]], Outputs], batches: Sequence[list[bytes]], threads: int = 1
) -> list[Outputs]:
    """Returns the outputs of each batch, in order; for no batches, one set of outputs with no rows."""
    if min(threads, len(batches)) > 1:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(run, batches))
    # Only the model knows the widths and types of an empty result.
    return [run(batch) for batch in batches] or [{name: output[:0] for name, output in run([b""]).items()}]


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
