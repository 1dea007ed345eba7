"""How the commands print BHSG's embeddings and scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfmodels.reports.lines import plain_lines


def table_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[tuple[str, str, int]]:
    """Returns each column's heading, text and least width."""
    start = " ".join(f"{value:+.3f}" for value in answer["embedding"][:4])
    return [("known words", str(answer["known_words"]), 0), ("embedding", f"{start} …", 29)]


def csv_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Returns each column's heading and value."""
    fields = {f"embedding_{n}": value for n, value in enumerate(answer["embedding"])}
    return {**fields, "known_words": answer["known_words"]}


def summary(metrics: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the headings and lines of a finished run."""
    return plain_lines(metrics)
