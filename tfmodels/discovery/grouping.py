"""Giving each text its topic: a flood's, a class that the user knows of, a cluster, or none."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tfmodels.discovery.clustering import Neighbours, choose_count, find_clusters, sums
from tfmodels.discovery.guidance import Classes
from tfmodels.discovery.inbox import Inbox, unit
from tfmodels.discovery.views import join_views
from tfmodels.errors import TfmodelsError, warn
from tfmodels.scoring.metrics import row_blocks
from tfmodels.system.progress import progress_bar

_SAMPLE = 20_000
_TEMPERATURE = 0.07
_CLASS_STEPS, _CLASS_ROUNDS, _CLASS_WEIGHT = 4, 4, 2
_WEAKEST_MATCH = 0.4  # A class whose best cosine with any cluster is lower may well be absent.
_STRAY_CENTRE, _STRAY_SHARE, _STRAY_NEIGHBOUR, _COMPANY = 0.35, 0.55, 0.4, 3


class Groups(NamedTuple):
    """The user's classes come first, then the clusters, then the floods.

    Attributes:
        topics: Each text's topic, or -1. A topic may have no text.
        confidence: How clearly each text belongs to its topic and to no other.
        floods: A flag for each topic.
    """

    topics: np.ndarray
    confidence: np.ndarray
    floods: np.ndarray


def group(inbox: Inbox, classes: Classes, count: int | None, seed: int) -> Groups:
    """Finds `count` topics, or as many as the texts show. A sample is clustered, and the other texts join it."""
    known, labelled = len(classes.names), classes.of_text >= 0
    if count is not None and count < known:
        raise TfmodelsError(f"There are {known:,} names and labels, which is more than the {count:,} topics asked for.")
    homes = _classes_of_floods(inbox, classes)
    own = np.flatnonzero(homes < 0)[: count and count - max(known, 1)]
    flooded = np.isin(inbox.floods, [*own, *np.flatnonzero(homes >= 0)])
    ordinary = np.flatnonzero((inbox.readable | labelled) & ~flooded)
    topics, confidence, total = np.full(len(inbox.texts), -1), np.ones(len(inbox.texts), np.float32), known
    if len(ordinary):
        # A few labelled texts must all be in the sample, and many must leave room for the rest.
        favoured = np.isin(ordinary, np.flatnonzero(labelled)[: _SAMPLE // 2])
        sample = np.sort(ordinary[np.argsort(~favoured, kind="stable")[:_SAMPLE]])
        with progress_bar("Grouping", 3, unit="step") as bar:
            points = join_views(inbox, sample, seed)
            bar.update()
            neighbours = Neighbours(points[sample])
            bar.update()
            wanted = count and count - len(own)
            topics[sample] = _cluster(inbox, classes, sample, points[sample], neighbours, wanted)
            bar.update()
        total = max(topics.max() + 1, known)
        centres, filled = unit(sums(points, topics, total)), np.isin(np.arange(total), topics)
        topics[labelled] = classes.of_text[labelled]  # those beyond the sample too
        for texts in (ordinary[block] for block in row_blocks(len(ordinary), total)):
            chances = special.softmax(np.where(filled, points[texts] @ centres.T / _TEMPERATURE, -np.inf), axis=1)
            topics[texts] = np.where(topics[texts] < 0, chances.argmax(axis=1), topics[texts])
            confidence[texts] = chances[np.arange(len(texts)), topics[texts]]
        topics[_strays(inbox, topics, sample) & ~labelled] = -1
    homes[own] = total + np.arange(len(own))
    topics[flooded] = homes[inbox.floods[flooded]]
    confidence[topics < 0] = 0
    return Groups(topics, confidence, np.arange(total + len(own)) >= total)


def _classes_of_floods(inbox: Inbox, classes: Classes) -> np.ndarray:
    """Returns each flood's class: that of most of its labels, or else one that it is clearly like, or else -1."""
    homes = np.full(inbox.floods.max() + 1, -1)
    for flood in range(len(homes) if classes.names else 0):
        texts = np.flatnonzero(inbox.floods == flood)
        votes = np.bincount(classes.of_text[texts] + 1, minlength=2)[1:]
        cosines = inbox.embeddings(texts).mean(axis=0) @ classes.vectors.T
        homes[flood] = votes.argmax() if votes.any() else cosines.argmax() if cosines.max() > _WEAKEST_MATCH else -1
    return homes


def _cluster(
    inbox: Inbox, classes: Classes, sample: np.ndarray, points: np.ndarray, neighbours: Neighbours, count: int | None
) -> np.ndarray:
    """Returns the sample's topics. The clusters that no class of the user's covers stay topics of their own."""
    if count and count > len(sample):
        warn(f"There are only {len(sample):,} different texts to group, so there are fewer topics than were asked for.")
    known = len(classes.names)
    if not known:
        return find_clusters(points, neighbours, min(count or choose_count(points, neighbours), len(sample)))
    meanings, labels = inbox.embeddings(sample), classes.of_text[sample]
    topics = labels
    if count != known:
        clusters = find_clusters(points, neighbours, min(count or choose_count(points, neighbours), len(sample)))
        cover = _cover(unit(sums(meanings, clusters, clusters.max() + 1)) @ classes.vectors.T, clusters, labels >= 0)
        # Where most clusters have a class, the list is probably whole, and only what is far from all of it is added.
        added = count - known if count else np.count_nonzero(cover < 0.95 - 0.45 * np.mean(cover >= 0.8) ** 2)
        own = np.sort(np.argsort(cover, kind="stable")[:added])
        topics = np.where(np.isin(clusters, own) & (labels < 0), known + np.searchsorted(own, clusters), labels)

    # This is k-means in which each text is also drawn to the classes that it and its neighbours are like.
    pulls = _CLASS_WEIGHT * unit(neighbours.smooth(meanings, _CLASS_STEPS)) @ classes.vectors.T
    votes = neighbours.smooth((labels[:, None] == np.arange(known)).astype(np.float32), _CLASS_STEPS)
    pulls += votes / (votes.sum(axis=1, keepdims=True) + 0.2)
    smoothed, centres = unit(neighbours.smooth(points, 10)), np.zeros((known, points.shape[1]), np.float32)
    for _ in range(_CLASS_ROUNDS + 1):
        found = np.where(topics < 0, (smoothed @ centres.T + pulls).argmax(axis=1), topics)
        centres = unit(sums(smoothed, np.where(found < known, found, -1), known))
    return found


def _cover(cosines: np.ndarray, clusters: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Returns how well the classes account for each cluster: 1 if it is the best match of one, or has its labels."""
    cover = (cosines / np.maximum(cosines.max(axis=0), _WEAKEST_MATCH)).max(axis=1)
    found, expected = np.bincount(clusters, labelled), labelled.mean() * np.bincount(clusters)
    return np.select([found > expected / 2, found < expected / 4 - 1], [1 + cover, 0], cover)


def _strays(inbox: Inbox, topics: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Flags the texts that are far from the rest of their topic, and have hardly any near neighbour elsewhere."""
    meanings, others = inbox.meanings, inbox.meanings[sample]
    totals, strays = sums(meanings, topics, topics.max() + 1), np.zeros(len(topics), bool)
    if len(sample) <= 4 * _COMPANY:
        return strays

    def company(texts: np.ndarray) -> np.ndarray:
        return np.partition(meanings[texts] @ others.T, -_COMPANY - 1)[:, -_COMPANY - 1]

    least = min(_STRAY_SHARE * np.median(company(sample[:500])), _STRAY_NEIGHBOUR)
    placed = np.flatnonzero(
        (topics >= 0) & (inbox.copies < _COMPANY) & (np.bincount(topics + 1)[topics + 1] > _COMPANY)
    )
    for texts in (placed[block] for block in row_blocks(len(placed), len(sample))):
        far = texts[np.sum(meanings[texts] * unit(totals[topics[texts]] - meanings[texts]), axis=1) < _STRAY_CENTRE]
        strays[far] = company(far) < least
    return strays
