"""What a user should know about their data before trusting a score. Findings quote labels, never texts."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import normalize
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError


def require_classes(corpus: Corpus) -> None:
    """Raises a `TfmodelsError` unless there are training rows of at least two classes."""
    if not len(corpus.train):
        raise TfmodelsError(f"{corpus.name} has no labelled rows to train on.")
    classes = _class_sizes(corpus.train)
    if not classes:
        raise TfmodelsError(f"{corpus.name} has no labels. Name their column with --label-column.")
    if len(classes) == 1:
        raise TfmodelsError(f"{corpus.name} has only one class, {listed(classes)}; a classifier needs at least two.")


def audit(corpus: Corpus) -> list[str]:
    """Returns one line for each kind of flaw in a corpus that has been split."""
    parts = {"training": corpus.train, "validation": corpus.validation, "test": corpus.test}
    keys = {name: [normalize(text) for text in rows.texts] for name, rows in parts.items()}
    return [*_text_findings(keys), *_conflicts(parts.values(), keys.values()), *_class_findings(parts)]


def _class_sizes(rows: Rows) -> Counter[str]:
    return Counter(name for names in (() if rows.labels is None else rows.labels) for name in names)


def _text_findings(keys: dict[str, list[str]]) -> Iterator[str]:
    empty = sum(part.count("") for part in keys.values())
    if empty:
        yield f"Empty texts: {counted(empty, 'row')}."
    distinct = {name: set(part) - {""} for name, part in keys.items()}
    if repeats := sum(map(len, keys.values())) - empty - sum(map(len, distinct.values())):
        yield f"Duplicates: {counted(repeats, 'row')} with the text of an earlier row (kept)."
    for name in ("validation", "test"):
        if shared := sum(key in distinct["training"] for key in keys[name]):
            yield (
                f"Overlap: {shared:,} of {counted(len(keys[name]), name + ' row')} also in the training rows, "
                f"which flatters the {name} scores."
            )


def _conflicts(parts: Iterable[Rows], keys: Iterable[list[str]]) -> Iterator[str]:
    first: dict[str, tuple[str, ...]] = {}
    disputed: dict[str, set[str]] = {}
    for rows, texts in zip(parts, keys, strict=True):
        for key, names in () if rows.labels is None else zip(texts, rows.labels, strict=True):
            earlier = first.setdefault(key, names) if key and names else names
            if earlier != names and (difference := set(earlier) ^ set(names)):
                disputed.setdefault(key, set()).update(difference)
    if disputed:
        commonest = Counter(sorted(tuple(sorted(names)) for names in disputed.values())).most_common(1)[0][0]
        yield (
            f"Conflicting labels: {counted(len(disputed), 'text')} labelled in more than one way, "
            f"most often as {listed(commonest)}."
        )


def _class_findings(parts: dict[str, Rows]) -> Iterator[str]:
    sizes = _class_sizes(parts["training"])
    if single := sorted(name for name, size in sizes.items() if size == 1):
        yield f"Classes with only one training row, too few to learn from: {listed(single)}."
    lookalikes: dict[str, list[str]] = {}
    for name in sorted(sizes):
        lookalikes.setdefault(re.sub(r"(?<=[^\W\d])(?:[ _-]+(?=\w)|\.$)", "", normalize(name)), []).append(name)
    if similar := [name for names in lookalikes.values() if len(names) > 1 for name in names]:
        yield f"Separate classes that differ only in punctuation: {listed(similar)}."
    for name in ("validation", "test"):
        if sizes and (unseen := sorted(_class_sizes(parts[name]).keys() - sizes.keys())):
            yield f"{name.capitalize()} labels that training never saw, which count as wrong: {listed(unseen)}."
