"""What a user should know about their data before trusting a score. Findings quote labels, never texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError

_MISTAKES_LEFT = 0.25


def require_classes(corpus: Corpus) -> None:
    """Raises a `TfmodelsError` unless there are training rows of at least two classes."""
    if not len(corpus.train):
        raise TfmodelsError(f"{corpus.name} has no labelled rows to train on.")
    for view in corpus.by_target.values():
        name = f"{listed(view.columns['label'])} of {corpus.name}" if corpus.other_targets else corpus.name
        if not (classes := view.train.classes):
            raise TfmodelsError(f"{name} has no labels. Name their column with --label-column.")
        if len(classes) == 1:
            raise TfmodelsError(f"{name} has only one class, {listed(classes)}; a classifier needs at least two.")


def determines(causes: Iterable[str], effects: Iterable[str]) -> bool:
    """Returns whether one column nearly fixes another, in the rows where neither is blank.

    Each row is guessed from the other rows of its value. That must spare most of the mistakes of one guess for all.
    """
    by_cause: dict[str, Counter[str]] = defaultdict(Counter)
    totals = Counter[str]()
    for cause, effect in filter(all, zip(causes, effects, strict=True)):
        by_cause[cause][effect] += 1
        totals[effect] += 1
    tops = ([count for _, count in counts.most_common(2)] + [0] for counts in by_cause.values())
    right = sum(first for first, second, *_ in tops if first - 1 > second)
    return totals.total() - right < _MISTAKES_LEFT * (totals.total() - max(totals.values(), default=0))


def audit(corpus: Corpus) -> list[str]:
    """Returns one line for each kind of flaw in a corpus that has been split."""
    labelled = corpus.numbers(Part.TRAIN, Part.VALIDATION, Part.TEST)
    _, places, counts = np.unique(corpus.rows.copies.templates[labelled], return_inverse=True, return_counts=True)
    repeated = corpus.rows.take(labelled[counts[places] > 1])
    return [*_copy_findings(corpus), *_conflicts(repeated), *_class_findings(corpus), *_giveaways(corpus)]


def _giveaways(corpus: Corpus) -> Iterator[str]:
    for name, column in zip(corpus.feature_names, corpus.columns.get("feature", ()), strict=True):
        if determines(corpus.train.feature(name), map("|".join, corpus.train.labels)):
            yield (
                f"The feature {listed([column])} nearly gives the label away. If it is not yet known when a text "
                "arrives, drop it: the model will do far worse than these scores say."
            )


def _copy_findings(corpus: Corpus) -> Iterator[str]:
    train, validation, test = (corpus.rows.families[corpus.numbers(Part(part))] for part in range(3))
    if repeats := sum(len(part) - len(np.unique(part)) for part in (train, validation, test)):
        yield f"Duplicates: {counted(repeats, 'row')} with the same or nearly the same text as an earlier row (kept)."
    for name, part in {"validation": validation, "test": test}.items():
        if Part[name.upper()] not in corpus.learned_later and (shared := np.isin(part, train).sum()):
            yield (
                f"Overlap: {shared:,} of {counted(len(part), name + ' row')} with a copy among the training rows, "
                f"which flatters the {name} scores."
            )


def _conflicts(rows: Rows) -> Iterator[str]:
    first: dict[int, tuple[str, ...]] = {}
    disputed: dict[int, set[str]] = {}
    for key, names in zip(map(hash, map(normalize, rows.texts)), rows.labels, strict=True):
        if names and (difference := set(first.setdefault(key, names)) ^ set(names)):
            disputed.setdefault(key, set()).update(difference)
    if disputed:
        commonest = Counter(sorted(tuple(sorted(names)) for names in disputed.values())).most_common(1)[0][0]
        yield (
            f"Conflicting labels: {counted(len(disputed), 'text')} labelled in more than one way, "
            f"most often as {listed(commonest)}."
        )


def _class_findings(corpus: Corpus) -> Iterator[str]:
    sizes = Counter(name for names in corpus.select(Part.TRAIN, *corpus.learned_later).labels for name in names)
    if late := sorted(sizes.keys() - set(corpus.train.classes)):
        yield f"Classes that only the latest rows have, which the model learns but a backtest may not: {listed(late)}."
    if single := sorted(name for name, size in sizes.items() if size == 1):
        yield f"Classes with only one training row, too few to learn from: {listed(single)}."
    lookalikes: dict[str, list[str]] = {}
    for name in sorted(sizes):
        lookalikes.setdefault(re.sub(r"(?<=[^\W\d])(?:[ _-]+(?=\w)|\.$)", "", normalize(name)), []).append(name)
    if similar := [name for names in lookalikes.values() if len(names) > 1 for name in names]:
        yield f"Separate classes that differ only in punctuation: {listed(similar)}."
    for name, rows in {"Validation": corpus.validation, "Test": corpus.test}.items():
        if sizes and (unseen := sorted(set(rows.classes) - sizes.keys())):
            yield f"{name} labels that training never saw, which count as wrong: {listed(unseen)}."
