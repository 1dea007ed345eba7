"""From rows to a `Discovery`: the whole of `discover` but for reading and writing files."""

from collections.abc import Mapping

import numpy as np

from tfmodels.data.corpus import Rows
from tfmodels.data.wording import listed, shortened
from tfmodels.discovery.clustering import branches, ward
from tfmodels.discovery.grouping import group
from tfmodels.discovery.guidance import gather_classes
from tfmodels.discovery.inbox import Inbox, unit
from tfmodels.discovery.layout import scatter
from tfmodels.discovery.naming import describe_topics
from tfmodels.discovery.novelty import route_topics
from tfmodels.discovery.results import NOWHERE, Discovery, Topic
from tfmodels.discovery.trends import find_trends
from tfmodels.errors import warn
from tfmodels.exports.loading import ServedModel
from tfmodels.settings import TopicSettings

_BROADER, _TOPICS_A_BROADER = 10, 3
_EXAMPLES, _EXAMPLE_WIDTH, _STRAYS = 5, 240, 10
_MAPPED_TEXTS, _MAPPED_WIDTH = 3000, 140


def discover(
    rows: Rows,
    *,
    count: int | None = None,
    names: Mapping[str, str] | None = None,
    against: ServedModel | None = None,
    seed: int = 0,
) -> Discovery:
    """Groups rows into named topics.

    Args:
        rows: Their texts, and any labels and dates.
        count: How many topics; by default, as many as the texts show.
        names: Classes that the user knows of, each with a description or "".
        against: A classifier, whose missing classes are to be found.
        seed: The same seed gives the same result.
    """
    checked = TopicSettings(topics=1 if count is None else count, seed=seed)
    inbox = Inbox(rows.texts, checked.seed)
    classes = gather_classes(inbox, rows, names or {})
    groups = group(inbox, classes, count and checked.topics, checked.seed)
    # Copies of a text may have been given different labels, and each row keeps its own.
    labels = np.where(classes.of_row >= 0, classes.of_row, groups.topics[inbox.of_row])
    confidence = np.where(classes.of_row >= 0, 1, groups.confidence[inbox.of_row])

    sizes = np.bincount(labels + 1, minlength=len(groups.floods) + 1)[1:]
    if absent := [name for name, size in zip(classes.names, sizes, strict=False) if not size]:
        warn(f"No row fits {listed(absent)}. A description beside a name may help.")
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    renumbered = np.full(len(sizes) + 1, NOWHERE)
    renumbered[order] = np.arange(len(order))
    labels, sizes, floods = renumbered[labels], sizes[order], groups.floods[order]
    given = [classes.names[topic] if topic < len(classes.names) else "" for topic in order]
    members = [np.unique(inbox.of_row[labels == topic]) for topic in range(len(order))]

    centres = unit(np.array([inbox.meanings[texts].sum(axis=0) for texts in members]))
    broader = _arrange(centres, sizes)
    described = describe_topics(inbox, members, centres, given, broader)
    routings = against and route_topics(against, [[inbox.originals[text] for text in texts] for texts in members])
    topics = []
    for topic, texts in enumerate(members):
        mapped = texts[: -(-_MAPPED_TEXTS * sizes[topic] // sizes.sum())]
        topics.append(
            Topic(
                name=described.names[topic],
                rows=int(sizes[topic]),
                words=described.words[topic],
                examples=_openings(inbox, _typical(inbox, texts, centres[topic]), _EXAMPLE_WIDTH),
                broader=int(broader[topic]),
                is_flood=bool(floods[topic]),
                routing=routings[topic] if routings else None,
                centre=centres[topic],
                sample=_openings(inbox, mapped, _MAPPED_WIDTH),
                places=scatter(inbox.meanings[mapped]),
            )
        )
    strays = _openings(inbox, np.flatnonzero((groups.topics < 0) & inbox.readable)[:_STRAYS], _EXAMPLE_WIDTH)
    blank = np.array([not text.strip() for text in rows.texts])
    trends = find_trends(labels, np.where(blank, np.nan, rows.dates), floods)
    return Discovery(topics, described.broader, labels, confidence, strays, int(blank.sum()), trends)


def _arrange(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns each topic's broader topic, numbered from the largest. A few topics each stand alone."""
    if len(centres) <= _BROADER:
        return np.arange(len(centres))
    broader = branches(ward(centres), min(len(centres) // _TOPICS_A_BROADER + 1, _BROADER))
    return np.argsort(np.argsort(-np.bincount(broader, sizes), kind="stable"))[broader]


def _typical(inbox: Inbox, texts: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Returns the most typical text, and others from all over the topic's more typical half."""
    ranked = texts[np.argsort(-(inbox.meanings[texts] @ centre), kind="stable")]
    return ranked[:: max(len(ranked) // (2 * _EXAMPLES), 1)][:_EXAMPLES]


def _openings(inbox: Inbox, texts: np.ndarray, width: int) -> list[str]:
    return [shortened(inbox.texts[text], width) for text in texts]
