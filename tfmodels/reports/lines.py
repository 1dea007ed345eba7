"""Scores as lines of text."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfmodels.data.wording import listed


def plain_lines(metrics: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields a heading and a line for each part of metrics.json."""
    for part, values in metrics.items():
        if isinstance(values, Mapping):
            yield part.capitalize(), ", ".join(f"{name} {value}" for name, value in flatten(values))


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields the name and the printed form of each value, however deep it lies."""
    for key, value in values.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from flatten(value, f"{name} ")
        elif isinstance(value, list) and all(isinstance(part, str) for part in value):
            yield name, listed(value) or "none"
        elif value is not None:
            parts = value if isinstance(value, list | tuple) else [value]
            yield name, " to ".join(f"{part:.4f}" if isinstance(part, float) else str(part) for part in parts)
