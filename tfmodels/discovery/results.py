"""What was found in an inbox, and its two tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmodels.discovery.novelty import Routing
from tfmodels.discovery.trends import Trends

NOWHERE = -1
"""The topic of a row that fits none."""


@dataclass(frozen=True)
class Topic:
    """One topic.

    Attributes:
        name: A phrase from its texts, or the name that the user gave.
        rows: How many rows it has.
        words: Those that tell it from the others.
        examples: The openings of typical texts, the most typical first.
        broader: The number of its broader topic.
        is_flood: Whether its rows come from one template.
        routing: What a model made of its rows, if one was given.
        centre: The direction of its texts' meanings.
        sample: The openings of some texts drawn at random, for the map.
        places: `[sample, 2]`, where those lie in a unit circle.
    """

    name: str
    rows: int
    words: list[str]
    examples: list[str]
    broader: int
    is_flood: bool
    routing: Routing | None
    centre: np.ndarray
    sample: list[str]
    places: np.ndarray


@dataclass(frozen=True)
class Discovery:
    """An inbox's topics.

    Attributes:
        topics: The largest first. A topic's number is its place here.
        broader: The names of the broader topics, the largest first.
        labels: Each row's topic, or `NOWHERE`.
        confidence: From 0 to 1, how clearly each row belongs to its topic and to no other.
        strays: The openings of some texts that fit nowhere.
        blank: How many rows have no text. Their topic is `NOWHERE` too, but no share or trend counts them.
        trends: The counts over time, if the rows have dates.
    """

    topics: list[Topic]
    broader: list[str]
    labels: np.ndarray
    confidence: np.ndarray
    strays: list[str]
    blank: int
    trends: Trends | None

    @property
    def unplaced(self) -> int:
        """How many rows have a text that fits nowhere."""
        return int(np.count_nonzero(self.labels == NOWHERE)) - self.blank

    def share(self, rows: int) -> float:
        """Returns what share so many rows are of those that have a text."""
        return rows / (len(self.labels) - self.blank)

    def row_table(self) -> dict[str, list[Any]]:
        """Returns the columns that rows.csv adds to the input's."""
        names, labels = [*(topic.name for topic in self.topics), ""], self.labels.tolist()
        confidence = self.confidence.astype(float).round(3).tolist()
        return {"topic": labels, "name": [names[label] for label in labels], "confidence": confidence}

    def count_table(self) -> dict[str, list[Any]]:
        """Returns the columns of a table with each topic's rows in each period."""
        trends = self.trends
        cells = list(np.ndindex(trends.counts.shape)) if trends else []
        return {
            "period": [trends.starts[period].item() for _, period in cells] if trends else [],
            "topic": [topic for topic, _ in cells],
            "name": [self.topics[topic].name for topic, _ in cells],
            "rows": trends.counts.ravel().tolist() if trends else [],
        }

    def topic_table(self) -> dict[str, list[Any]]:
        """Returns the columns of topics.csv. A last row without a name counts the rows with no topic, if any."""
        rises = self.trends.rises if self.trends else {}
        records = [
            {
                "topic": number,
                "name": topic.name,
                "rows": topic.rows,
                "share": round(self.share(topic.rows), 4),
                "words": ", ".join(topic.words),
                "typical_text": topic.examples[0],
                "broader_topic": self.broader[topic.broader],
                **({"trend": rises[number].kind if number in rises else ""} if self.trends else {}),
                **({"new": topic.routing.is_new} if topic.routing else {}),
            }
            for number, topic in enumerate(self.topics)
        ]
        if rows := self.unplaced + self.blank:
            share = round(self.share(self.unplaced), 4)
            typical = next(iter(self.strays), "")
            records += [{"topic": NOWHERE, "rows": rows, "share": share, "typical_text": typical, "new": False}]
        return {column: [record.get(column, "") for record in records] for column in records[0]}
