"""Searching an export or a server, for the command and the estimator. This file does not import TensorFlow."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from tfmodels.errors import TfmodelsError, warn
from tfmodels.retrieval.requests import SIGNATURE, make_request

_QUERIES_AT_ONCE = 1024


def find_rows(
    model: Any,
    queries: Sequence[str],
    top: int,
    *,
    where: Sequence[str] = (),
    hybrid: bool = True,
    like: Sequence[str] = (),
    own_ids: Sequence[str] = (),
    dates: Sequence[float] = (),
) -> Iterator[dict[str, Any]]:
    """Yields each query's best "ids" and "scores", any "duplicates" and "rows" of cells, and "truncated".

    Args:
        model: A `ServedModel` or a `Client`.
        queries: The queries, or none if `like` is given.
        top: The most results for each.
        where: Conditions on the cells.
        hybrid: Whether keywords count.
        like: The ids of indexed rows, which stand in for queries.
        own_ids: Each query's own id, which is left out of its results.
        dates: When each query was written, or NaN.
    """
    count, truncated = len(like or queries), 0
    offered = model.metadata["signatures"].get(SIGNATURE, {}).get("outputs", ())
    asked: list[Sequence[Any]] = [
        queries or [""] * count,
        like or [None] * count,
        own_ids or [""] * count,
        dates or [math.nan] * count,
    ]
    for first in range(0, count, _QUERIES_AT_ONCE):
        block = list(zip(*(each[first : first + _QUERIES_AT_ONCE] for each in asked), strict=True))
        # An index from before the option `id` has no output "duplicates". Its queries' own rows are dropped below.
        requests = [
            make_request(
                text, where=where, like=liked, hybrid=hybrid, own_id=own * ("duplicates" in offered), date=date
            )
            for text, liked, own, date in block
        ]
        if offered or where or like:
            outputs = model.run(requests, SIGNATURE)
        else:
            outputs = model.run([text for text, *_ in block], "search_hybrid" if hybrid else "search_vectors")
        if error := next(filter(None, outputs.get("error", ())), None):
            raise TfmodelsError(error)
        for row, (_, _, own, _) in enumerate(block):
            ids, scores = outputs["ids"][row], outputs["scores"][row]
            wanted = ((ids != "") | (scores != 0)) & ((ids != own) | (not own) | ("duplicates" in offered))
            places = wanted.nonzero()[0][:top]
            found = {
                name: outputs[name][row][places].tolist() for name in ("ids", "scores", "duplicates") if name in outputs
            }
            if "cells" in outputs:
                names = outputs["columns"][row]
                found["rows"] = [dict(zip(names, cells, strict=True)) for cells in outputs["cells"][row][places]]
            yield {**found, "truncated": bool(outputs["truncated"][row])}
        truncated += int(outputs["truncated"].sum())
    if truncated:
        warn(f"{truncated:,} of {count:,} queries were cut short; see the max_tokens setting.")
