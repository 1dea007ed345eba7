"""Splits by a stable hash, so that a row's side depends on neither the row order, the seed nor the file's size."""

import dataclasses
import hashlib
import logging
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError

logger = logging.getLogger(__name__)

_TRAIN, _VALIDATION, _TEST = range(3)


def normalize(text: str) -> str:
    """Returns the form that duplicates share, whatever their case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def bucket(key: str) -> float:
    """Returns a number in [0, 1) that is uniform over keys and the same on every machine."""
    digest = hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return (int.from_bytes(digest, "big") >> 11) / 2**53


def split(corpus: Corpus, *, validation_fraction: float, test_fraction: float) -> Corpus:
    """Carves whichever of validation and test the corpus lacks out of its training rows.

    The fractions are expected shares, and a tiny corpus may leave a part empty. Duplicates, or the rows of a
    group, stay together, and every class keeps training rows.
    """
    validation_share = 0 if len(corpus.validation) else validation_fraction
    test_share = 0 if len(corpus.test) else test_fraction
    if not validation_share and not test_share:
        return _without_test_texts(corpus)
    places = _places(corpus.train)
    # The two parts grow from opposite ends, so that changing one fraction leaves the other part as it was.
    sides = [_TEST if at < test_share else _VALIDATION if at >= 1 - validation_share else _TRAIN for at in places]
    train, validation, test = _parts(corpus.train, places, sides)
    validation = validation if validation_share else corpus.validation
    test = test if test_share else corpus.test
    return _without_test_texts(dataclasses.replace(corpus, train=train, validation=validation, test=test))


def folds(corpus: Corpus, count: int, *, validation_fraction: float) -> Iterator[Corpus]:
    """Returns `count` corpora whose test parts partition the training rows.

    A row is never tested only when its class would otherwise have no training row. The corpus's own test rows
    are left out, and its own validation rows, if any, serve every fold.
    """
    places = _places(corpus.train)
    if count < 2:
        raise TfmodelsError(f"--folds must be at least 2; received {count}.")
    if len({int(at * count) for at in places}) < count:
        unit = "texts" if corpus.train.groups is None else "groups"
        raise TfmodelsError(
            f"{corpus.name} has too few distinct {unit} ({len(set(places))}) to fill {count} folds. Lower --folds."
        )
    if len(corpus.test):
        logger.info(
            "Cross-validating on the %s training rows; the %s test rows are not used.",
            f"{len(corpus.train):,}",
            f"{len(corpus.test):,}",
        )
    share = 0 if len(corpus.validation) else validation_fraction

    def fold(index: int) -> Corpus:
        positions = (divmod(at * count, 1) for at in places)
        sides = [_TEST if whole == index else _VALIDATION if rest < share else _TRAIN for whole, rest in positions]
        train, validation, test = _parts(corpus.train, places, sides)
        validation = validation if share else corpus.validation
        return _without_test_texts(dataclasses.replace(corpus, train=train, validation=validation, test=test))

    return map(fold, range(count))


def shuffled(rows: Rows, seed: int) -> list[int]:
    """Returns the rows' numbers in a random order that depends on their content and the seed, not their places."""
    labels: Iterable[Any] = rows.labels or [()] * len(rows)
    by_content = sorted(zip(rows.texts, labels, range(len(rows)), strict=True))
    return [by_content[place][2] for place in np.random.default_rng(seed).permutation(len(rows))]


def _without_test_texts(corpus: Corpus) -> Corpus:
    """Returns the corpus without the unlabelled copies of test texts, from which topics would learn."""
    tested = set(map(normalize, corpus.test.texts)) if len(corpus.unlabeled) else set()
    kept = [text for text in corpus.unlabeled if normalize(text) not in tested]
    if len(kept) == len(corpus.unlabeled):
        return corpus
    logger.info("Left out %s found among the test rows.", counted(len(corpus.unlabeled) - len(kept), "unlabelled text"))
    return dataclasses.replace(corpus, unlabeled=kept)


def _places(rows: Rows) -> list[float]:
    groups = [""] * len(rows) if rows.groups is None else rows.groups
    return [bucket(group or normalize(text)) for text, group in zip(rows.texts, groups, strict=True)]


def _parts(rows: Rows, places: list[float], sides: list[int]) -> list[Rows]:
    """Returns train, validation and test, after handing one text or group back for each class that train lacks."""
    classes = [("",)] * len(rows) if rows.labels is None else rows.labels
    trained = {name for names, side in zip(classes, sides, strict=True) if side == _TRAIN for name in names}
    first: dict[str, tuple[int, float]] = {}
    for names, side, place in zip(classes, sides, places, strict=True):
        for name in names:
            if name not in trained:
                first[name] = min(first.get(name, (side, place)), (side, place))
    if returned := {place for _, place in first.values()}:
        sides = [_TRAIN if place in returned else side for side, place in zip(sides, places, strict=True)]
    return [rows.take(i for i, side in enumerate(sides) if side == part) for part in (_TRAIN, _VALIDATION, _TEST)]
