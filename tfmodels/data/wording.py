"""Counts, texts and lists of names, as notes, errors and reports print them."""

import re
import shlex
from collections.abc import Iterable

DISCOVERED = "The labels are topics that discover found, so scores measure agreement with the topics, not with people."


def counted(count: int, noun: str) -> str:
    """Returns "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, width: int = 400) -> str:
    """Returns the start of a text on one line, in at most `width` characters: by default, what a report shows."""
    line = " ".join(text.split(maxsplit=width)[:width])
    return line if len(line) <= width else line[: width - 1] + "…"


def discover_advice(file: str) -> str:
    """Returns what to do with a file that nobody has labelled."""
    return f"If the texts have no labels yet, find their topics with: tfmodels discover --data {shlex.quote(file)}"


def unguarded(cell: str) -> str:
    """Returns a cell's stripped text, without the apostrophe that our tables put before a seeming formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", cell).strip()


def listed(names: Iterable[str], most: int = 10) -> str:
    """Returns the first names on one line, quoted and shortened, and how many more there are."""
    every = list(names)
    shown = ", ".join(repr(name if len(name) <= 60 else f"{name[:57]}...") for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
