"""The splitter: test rows, validation rows and folds.

Where rows have dates, the latest are held out. Otherwise a row's side comes from a hash of its group, or else of its
family of near-duplicates. So it depends on neither the order of the rows nor the seed.
"""

import dataclasses
import logging
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.dates import format_date
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn

_log = logging.getLogger(__name__)


class Fold(NamedTuple):
    """The numbers of the rows that one fit learns from, and in rising order those of the rows that it is judged on."""

    learned: np.ndarray
    held_out: np.ndarray


def split(corpus: Corpus, *, validation_fraction: float, test_fraction: float) -> Corpus:
    """Carves whichever of validation and test the corpus lacks out of its training rows.

    The fractions are expected shares, and a tiny corpus may leave a part empty. Every class keeps training rows.
    """
    hashes = _hashes(corpus.rows)
    tested = hashes < (0 if len(corpus.test) else test_fraction)
    # The two parts grow from opposite ends, so that changing one fraction leaves the other part as it was.
    return _carve(corpus, tested, hashes >= 1 - (0 if len(corpus.validation) else validation_fraction))


def split_by_date(corpus: Corpus, *, validation_fraction: float, test_fraction: float) -> Corpus | None:
    """Returns what `split` does, with the latest rows as the test and those before them as validation.

    Rows of one moment or one group stay together, and a row with no date is an early one. A text that recurs later is
    tested like any other, as it would be in use. Where the dates allow no such split, it warns and gives None.
    """
    times = group_dates(corpus.rows)
    for part, fraction in ((Part.TEST, test_fraction), (Part.VALIDATION, validation_fraction / (1 - test_fraction))):
        if not fraction or len(corpus.numbers(part)):
            continue
        free = corpus.parts == Part.TRAIN
        moments, earlier = np.unique(np.sort(times[free]), return_index=True)
        shares = 1 - earlier / free.sum()
        if not 1 / 3 < (shares := shares / fraction)[cut := np.abs(shares - 1).argmin()] < 3 or not cut:
            warn(f"Too many rows of {corpus.name} have one date, or none, so the rows are split at random.")
            return None
        corpus = corpus.moved(free & (times >= moments[cut]), part)
        corpus = dataclasses.replace(corpus, learned_later=(part, *corpus.learned_later))
    for view in corpus.by_target.values():
        known = set(view.train.classes)
        later = [view.select(part).labels for part in corpus.learned_later]
        if len(known) < 2 or any(2 * sum(map(known.issuperset, labels)) <= len(labels) for labels in later):
            warn(f"The latest rows of {corpus.name} share few labels with the others, so the split is random.")
            return None
    starts = {part.name.lower(): format_date(times[corpus.numbers(part)].min()) for part in corpus.learned_later}
    if starts:
        _log.info(
            "Split by date: %s.", ", and ".join(f"the {name} rows begin on {day}" for name, day in starts.items())
        )
    return corpus if Part.TEST in corpus.learned_later else split(corpus, validation_fraction=0, test_fraction=0)


def group_dates(rows: Rows) -> np.ndarray:
    """Returns each row's date, or the first of its group. No date is minus infinity."""
    dates, grouped = np.fromiter(rows.dates, float), ~np.isnan(rows.group_hashes)
    groups = np.unique(rows.group_hashes[grouped], return_inverse=True)[1]
    np.fmin.at(firsts := np.full(len(groups), np.nan), groups, dates[grouped])
    dates[grouped] = firsts[groups]
    return np.nan_to_num(dates, nan=-np.inf)


def cross_validation(corpus: Corpus, count: int, *, validation_fraction: float) -> Iterator[Corpus]:
    """Returns `count` corpora whose test parts partition the training rows.

    The corpus's own test rows are left out, and its own validation rows, if any, serve every fold.
    """
    if count < 2:
        raise TfmodelsError(f"--folds must be at least 2; received {count}.")
    folds, hashes = np.divmod(_hashes(corpus.rows) * count, 1)
    if len(set(folds[corpus.numbers(Part.TRAIN)])) < count:
        unit = "groups" if any(corpus.rows.groups) else "texts"
        raise TfmodelsError(f"{corpus.name} has too few distinct {unit} to fill {count} folds. Lower --folds.")
    if len(corpus.test):
        sizes = f"{len(corpus.train):,}", f"{len(corpus.test):,}"
        _log.info("Cross-validating on the %s training rows; the %s test rows are not used.", *sizes)
    corpus = corpus.moved(corpus.numbers(Part.TEST), Part.UNUSED)
    validated = hashes < (0 if len(corpus.validation) else validation_fraction)
    return (_carve(corpus, folds == fold, validated) for fold in range(count))


def deal_folds(rows: Rows, numbers: np.ndarray, count: int, *, enough: float = math.inf, seed: int = 0) -> list[Fold]:
    """Deals the rows with these numbers into at most `count` folds, each class evenly.

    Args:
        rows: The table.
        numbers: The rows to deal. Each fold learns from its share of them in this order.
        count: How many folds there are.
        enough: Only as many folds are returned as hold out this many rows between them.
        seed: Another gives other folds.
    """
    hashes = _hashes(rows)[numbers]
    order = sorted(zip([rows.labels[row] for row in numbers], hashes * (1 + 2**20 * seed) % 1, hashes, strict=True))
    turns = {key: turn % count for turn, key in enumerate(dict.fromkeys(key for *_, key in order))}
    sides = np.array([turns[key] for key in hashes])
    folds: list[Fold] = []
    for side in range(min(count, len(turns)) if len(turns) > 1 else 0):
        if sum(len(fold.held_out) for fold in folds) >= enough:
            break
        learned, held_out = numbers[sides != side], np.sort(numbers[sides == side])
        folds.append(Fold(learned, held_out[~np.isin(rows.families[held_out], rows.families[learned])]))
    return folds


def shuffled(rows: Rows, numbers: np.ndarray, seed: int) -> np.ndarray:
    """Returns row numbers in a random order that depends on the rows' content and the seed, not on their places."""
    by_content = np.lexsort((rows.copies.templates[numbers], rows.checksums[numbers]))
    return np.random.default_rng(seed).permutation(numbers[by_content])


def related(rows: Rows, chosen: np.ndarray) -> np.ndarray:
    """Returns a flag for each row: whether it shares its family or its group with a row that is flagged `chosen`."""
    hashes = _hashes(rows)
    return np.isin(rows.families, rows.families[chosen]) | np.isin(hashes, hashes[chosen])


def _hashes(rows: Rows) -> np.ndarray:
    """Returns for each row the number in [0, 1) that decides its side."""
    return np.where(np.isnan(rows.group_hashes), rows.families, rows.group_hashes)


def _carve(corpus: Corpus, tested: np.ndarray, validated: np.ndarray) -> Corpus:
    """Moves flagged training rows to the test and validation parts, and sets aside what would leak from those."""
    rows, free = corpus.rows, corpus.parts == Part.TRAIN
    corpus = _keep_every_class(corpus.moved(free & validated, Part.VALIDATION).moved(free & tested, Part.TEST), free)
    for part in (Part.VALIDATION, Part.TEST):  # a text can have copies in several groups
        copied = free & (corpus.parts == part) & np.isin(rows.families, rows.families[corpus.parts < part])
        corpus = _leave_out(corpus, copied, f"{part.name.lower()} row", "with a copy in a group that is learned from")
    leaking = (corpus.parts == Part.UNLABELED) & related(rows, corpus.parts == Part.TEST)
    return _leave_out(corpus, leaking, "unlabelled text", "with a copy or a group among the test rows")


def _keep_every_class(corpus: Corpus, free: np.ndarray) -> Corpus:
    """Hands one family or group back to training for each class that it lacks, from validation if that has one."""
    hashes = _hashes(corpus.rows)

    def classes(row: int) -> set[tuple[str, str]]:  # Having no label counts as a class.
        each = {**corpus.rows.other_labels[row], "": corpus.rows.labels[row] or [""]}
        return {(target, name) for target, names in each.items() for name in names}

    trained = {name for row in corpus.numbers(Part.TRAIN).data for name in classes(row)}
    first: dict[tuple[str, str], tuple[int, float]] = {}
    for row in np.flatnonzero(free & (corpus.parts != Part.TRAIN)).tolist():
        for name in classes(row) - trained:
            first[name] = min(first.get(name, (Part.UNUSED, 1.0)), (corpus.parts[row], hashes[row]))
    return corpus.moved(free & np.isin(hashes, [key for _, key in first.values()]), Part.TRAIN)


def _leave_out(corpus: Corpus, flags: np.ndarray, noun: str, reason: str) -> Corpus:
    if flags.any():
        _log.info("Left out %s %s.", counted(int(flags.sum()), noun), reason)
    return corpus.moved(flags, Part.UNUSED)
