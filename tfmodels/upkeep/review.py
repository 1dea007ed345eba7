"""Choosing the rows that a person should look at: those whose labels are probably wrong, or most worth labelling."""

import dataclasses
import heapq
import logging
import numbers
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tfmodels.classifier.target import Target
from tfmodels.data.copies import bucket, template
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.linear.tfidf import unit_rows
from tfmodels.scoring.metrics import row_blocks
from tfmodels.settings import TopicSettings
from tfmodels.text.features import Features
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.upkeep.suggestions import (
    OutOfFold,
    fit,
    flood_numbers,
    joined,
    meaning_vectors,
    spelling_vectors,
    suggest,
)

_log = logging.getLogger(__name__)

DEFAULT_TOP = 100
ENCODED_ROWS = 2000
"""Up to this many labelled rows, words alone are little to go on, and an encoder helps to find wrong labels."""

_FEWEST_LABELLED, _SMALL_FILE = 10, 3000
_MOST_LABELLED, _MOST_CANDIDATES = 10_000, 20_000
_SET_ASIDE = 0.08  # The second cross-validation does not learn from this share of the rows, the most doubtful.
_NEIGHBOURS = 60
_SHARPNESS = 6  # the power of a cosine that says how far one text stands for another
_COST, _FEATURE_WEIGHT = 2.0, 0.5


class Review(NamedTuple):
    """Rows to look at, the most useful first.

    Attributes:
        rows: Their numbers.
        suggested: The label names that a linear model gives each; none until two classes have labels.
        confidence: The probability of the first of those, or NaN.
    """

    rows: np.ndarray
    suggested: list[tuple[str, ...]]
    confidence: np.ndarray


def review(corpus: Corpus, find: str, top: int | None, encoder: str | None = "auto") -> Review:
    """Returns the `top` training rows whose labels are most likely "wrong", or unlabelled rows to label "next"."""
    if find not in ("wrong", "next"):
        raise TfmodelsError(f"find must be wrong or next; received {find!r}.")
    if top is not None and not (isinstance(top, numbers.Integral) and top >= 1):
        raise TfmodelsError(f"top must be a whole number of at least 1; received {top!r}.")
    empty = len(corpus.numbers(Part.UNUSED))
    unused = f", {empty:,} without text and left out" if empty else ""
    _log.info("%s, %s unlabelled%s.", counted(len(corpus.train), "labelled row"), f"{len(corpus.unlabeled):,}", unused)
    cleaned = Tokenizer.fit(corpus.rows.texts, TopicSettings()).clean(corpus.rows.texts)
    corpus = dataclasses.replace(corpus, rows=dataclasses.replace(corpus.rows, texts=cleaned))
    return _wrong(corpus, top, encoder) if find == "wrong" else _next(corpus, top or DEFAULT_TOP, encoder)


def _wrong(corpus: Corpus, top: int | None, encoder: str | None) -> Review:
    corpus = _without_lone_classes(corpus)
    known, target = corpus.train, Target.of(corpus.train.classes, corpus.multi_label)
    if len(known) < _FEWEST_LABELLED or len(target.classes) < 2:
        raise TfmodelsError(
            f"Finding wrong labels takes at least {_FEWEST_LABELLED} labelled rows of two classes that have several "
            f"texts; received {len(known):,} of {len(target.classes)}. To choose rows to label, find next."
        )
    meaning = meaning_vectors(known.texts, encoder if len(known) <= ENCODED_ROWS else None)
    found = rank_wrong(
        _with_features(joined(spelling_vectors(known.texts), meaning, 0.7), known, target), known, target
    )
    doubtful = sum(set(names) != set(known.labels[row]) for row, names in zip(*found[:2], strict=True))
    _log.info("A model fitted without them disagrees with the labels of %s.", counted(doubtful, "row"))
    shown = slice(top or min(doubtful, DEFAULT_TOP))
    return Review(corpus.numbers(Part.TRAIN)[found.rows[shown]], found.suggested[shown], found.confidence[shown])


def _without_lone_classes(corpus: Corpus) -> Corpus:
    """Sets aside each class's only text. A model that is fitted without it cannot know the class, and must disagree."""
    families: dict[str, set[float]] = defaultdict(set)
    for family, names in zip(corpus.train.families, corpus.train.labels, strict=True):
        for name in names:
            families[name].add(family)
    if not (lone := {name for name in families if len(families[name]) == 1}):
        return corpus
    warn(f"These classes have only one text, so their rows cannot be checked and are left out: {listed(sorted(lone))}.")
    return corpus.moved(np.array([not lone.isdisjoint(names) for names in corpus.rows.labels]), Part.UNUSED)


def rank_wrong(features: sparse.csr_matrix, rows: Rows, target: Target) -> Review:
    """Ranks all rows: first those whose labels are not the suggested ones, by the rising probability of their own."""
    margins, trusted = OutOfFold(features, rows, target), np.ones(len(rows))
    support, confidence, agrees = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), bool)
    for cost in (0.5, 1.0):
        margins.cross_validate(10 if len(rows) <= _SMALL_FILE else 5, trusted, cost)
        temperature, suggested = margins.temperature(), []
        for block in row_blocks(*margins.truth.shape):
            logits, given = margins[block] / temperature, margins.truth[block].toarray()
            chosen, confidence[block] = suggest(logits, target)
            # A row is as doubtful as its worst flag, set or missing.
            support[block], agrees[block] = -np.abs(target.errors(logits, given)).max(axis=1), (chosen == given).all(1)
            suggested += _names(chosen, target)
        order = np.lexsort((support, agrees))
        trusted[order[: int(_SET_ASIDE * len(rows))]] = 0
    return Review(order, [suggested[row] for row in order], confidence[order])


def _next(corpus: Corpus, top: int, encoder: str | None) -> Review:
    texts = corpus.rows.texts
    if not (candidates := _distinct_unlabelled(corpus)):
        warn(
            "Every text has a label already. If this is a filled-in sheet, give the whole file as a --data before it. "
            "If the column holds something else, add an empty one named label."
        )
        return Review(np.zeros(0, int), [], np.zeros(0))
    if len(candidates) > (most := max(_MOST_CANDIDATES, top)):
        _log.info("Choosing among a random %s of the %s unlabelled texts.", f"{most:,}", f"{len(candidates):,}")
    labelled = sorted(corpus.numbers(Part.TRAIN), key=lambda row: bucket(texts[row]))[:_MOST_LABELLED]
    places, known = np.array(labelled + candidates[:most]), corpus.rows.take(labelled)
    read, target = corpus.rows.take(places), Target.of(known.classes, corpus.multi_label)
    spelling = _with_features(spelling_vectors(read.texts), read, target)
    found = rank_next(spelling, meaning_vectors(read.texts, encoder), known, target, top)
    return found._replace(rows=places[found.rows])


def _with_features(vectors: sparse.csr_matrix, rows: Rows, target: Target) -> sparse.csr_matrix:
    if not (columns := {name: rows.feature(name) for name in rows.features[0]}):
        return vectors
    values = Features.fit(columns, rows.families, len(target.classes)).matrix(rows.features)
    return unit_rows(sparse.hstack([vectors, _FEATURE_WEIGHT * values], "csr"))


def _distinct_unlabelled(corpus: Corpus) -> list[int]:
    """Returns in random order one row for each text, template or flood of which no row has a label."""
    keys = {row: template(corpus.rows.texts[row]) for row in corpus.numbers(Part.TRAIN, Part.UNLABELED).tolist()}
    copies, first = Counter(keys.values()), {key: row for row, key in reversed(keys.items())}
    if not (order := sorted(copies, key=bucket)):
        return []
    floods = flood_numbers([corpus.rows.texts[first[key]] for key in order], np.array([copies[key] for key in order]))
    kinds = {key: key if flood < 0 else flood for key, flood in zip(order, floods.tolist(), strict=True)}
    known, offered = {kinds[keys[row]] for row in corpus.numbers(Part.TRAIN)}, {kinds[key]: first[key] for key in order}
    return [row for kind, row in offered.items() if kind not in known]


def rank_next(spelling: sparse.csr_matrix, meaning: np.ndarray | None, known: Rows, target: Target, top: int) -> Review:
    """Chooses `top` of the texts whose vectors follow those of the `known` rows, by uncertainty herding.

    Each in turn is the one most like many uncertain texts that no labelled or chosen one is like. With no labels every
    text is equally uncertain, and the choice comes down to one text from each dense region.
    """
    labelled, total, classes = len(known), spelling.shape[0], len(target.classes)
    neighbours, likeness = _neighbours(spelling if meaning is None else meaning)
    if classes < 2:
        rows = herd(neighbours, likeness, np.ones(total), labelled, top)
        return Review(rows, [()] * len(rows), np.full(len(rows), np.nan))
    features, weights = joined(spelling, meaning, 1.0), np.ones(labelled)
    held_out = OutOfFold(features[:labelled], known, target)
    model = fit(features[:labelled], held_out.truth, weights, _COST)
    gaps = np.concatenate([target.leads(model.margins(features[block])) for block in row_blocks(total, classes)])
    rows = herd(neighbours, likeness, np.exp(-gaps / max(gaps.mean(), 1e-9)), labelled, top)

    held_out.cross_validate(5, weights, _COST)
    temperature, confidence, suggested = held_out.temperature(), np.zeros(len(rows)), []
    for block in row_blocks(len(rows), classes):
        chosen, confidence[block] = suggest(model.margins(features[rows[block]]) / temperature, target)
        suggested += _names(chosen, target)
    return Review(rows, suggested, confidence)


def herd(neighbours: np.ndarray, likeness: np.ndarray, doubt: np.ndarray, labelled: int, count: int) -> np.ndarray:
    """Returns rows from `labelled` on, each adding the most to the doubt-weighted likeness of rows to a chosen one."""
    covered = np.zeros(len(doubt))
    np.maximum.at(covered, neighbours[:labelled], likeness[:labelled])

    def gain(row: int) -> float:
        return float(doubt[neighbours[row]] @ np.maximum(likeness[row] - covered[neighbours[row]], 0))

    # A row's gain only ever falls, so an outdated one is an upper bound, and few need working out again.
    queue = sorted((-gain(row), row) for row in range(labelled, len(doubt)))
    chosen: list[int] = []
    while queue and len(chosen) < count:
        bound, row = heapq.heappop(queue)
        if (now := gain(row)) < -bound:
            heapq.heappush(queue, (-now, row))
        else:
            chosen.append(row)
            covered[neighbours[row]] = np.maximum(covered[neighbours[row]], likeness[row])
    return np.array(chosen, int)


def _neighbours(vectors: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[texts, neighbours]` of each text's nearest, itself among them, and how far it stands for each."""
    total, across = vectors.shape[0], vectors.T.tocsr() if sparse.issparse(vectors) else vectors.T
    kept, nearest, cosines = min(_NEIGHBOURS, total), [], []
    for block in row_blocks(total, total):
        products = vectors[block] @ across
        products = products.toarray() if sparse.issparse(products) else products
        nearest.append(np.argpartition(products, -kept)[:, -kept:].copy())
        cosines.append(np.take_along_axis(products, nearest[-1], axis=1))
    # Texts that mean the same share few terms, so cosines of spelling are lower, and are not sharpened as much.
    sharpness = _SHARPNESS / 3 if sparse.issparse(vectors) else _SHARPNESS
    return np.concatenate(nearest), np.concatenate(cosines).clip(0) ** sharpness


def _names(chosen: np.ndarray, target: Target) -> list[tuple[str, ...]]:
    return [tuple(target.classes[column] for column in np.flatnonzero(flags).tolist()) for flags in chosen]
