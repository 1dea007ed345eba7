"""How the commands print a topic model's answers and scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfmodels.reports.lines import plain_lines


def table_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[tuple[str, str, int]]:
    """Returns each column's heading, text and least width."""
    topic = int(answer["topics"].argmax())
    share = f"{answer['topics'][topic]:.3f}"
    return [("topic", str(topic), 0), ("share", share, 0), ("words", _words(metadata, topic, 4), 36)]


def csv_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Returns each column's heading and value."""
    shares, topic = {f"topic_{n}": value for n, value in enumerate(answer["topics"])}, int(answer["topics"].argmax())
    # Programs find the shares by their places or by "topic_", and an input column called "topic" must keep its name.
    leading = {"leading_topic": topic, "leading_words": _words(metadata, topic, 10)}
    return {**shares, "truncated": answer["truncated"], **leading}


def summary(metrics: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the headings and lines of a finished run: its topics, largest first, and its scores."""
    for topic, share in sorted(enumerate(metadata["shares"]), key=lambda item: -item[1]):
        yield f"Topic {topic}", f"{share:5.1%}  {_words(metadata, topic, 10)}"
    yield from plain_lines(metrics)


def _words(metadata: Mapping[str, Any], topic: int, count: int) -> str:
    """Returns a topic's first words; none for a server that does not offer the model's metadata."""
    return " ".join(metadata["top_words"][topic][:count]) if "top_words" in metadata else ""
