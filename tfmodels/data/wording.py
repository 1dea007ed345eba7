"""Counts and lists of names, as notes and errors about data print them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """Returns "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 10) -> str:
    """Returns the first names on one line, quoted and shortened, and how many more there are."""
    every = list(names)
    shown = ", ".join(repr(name if len(name) <= 60 else f"{name[:57]}...") for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
