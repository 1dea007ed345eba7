"""How the commands print a topic model's answers and scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfmodels.reports.lines import plain_lines


def table_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[tuple[str, str, int]]:
    """Returns each column's heading, text and least width."""
    topic = int(answer["topics"].argmax())
    words = " ".join(metadata["top_words"][topic][:4]) if "top_words" in metadata else ""
    return [("topic", str(topic), 0), ("share", f"{answer['topics'][topic]:.3f}", 0), ("words", words, 36)]


def csv_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Returns each column's heading and value."""
    return {f"topic_{n}": value for n, value in enumerate(answer["topics"])}


def summary(metrics: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the headings and lines of a finished run."""
    return plain_lines(metrics)
