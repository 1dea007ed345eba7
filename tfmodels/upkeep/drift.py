"""Counting what a set of texts is like, and telling whether two such counts differ by more than chance."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from tfmodels.data.wording import listed
from tfmodels.metrics import row_blocks

if TYPE_CHECKING:
    from tfmodels.topics.preprocessor import Preprocessor

Counts = dict[str, Mapping[str, float]]
"""For each measure, how many texts or tokens fall under each of its names."""

LENGTHS = ("0-5", "6-10", "11-20", "21-50", "51+")
MOST_TEXTS = 20_000
FEWEST_NEW_ROWS = 20
"""In a file that grows, a day's rows would vanish among the rest. So from this many, only new rows are counted."""

_LENGTH_ENDS = (5, 10, 20, 50)
_LEAST_SHIFT = {"labels": 0.1, "abstention": 0.05, "length": 0.1, "topics": 0.1, "unknown_words": 0.05}
_RATES = {"abstention": "abstained", "unknown_words": "unknown"}  # only a rise in these is news
_LEAST_RISE, _LEAST_FACTOR = 0.05, 1.5
_CHANCE = 0.001


def length_range(tokens: int) -> str:
    """Returns the one of `LENGTHS` that a number of tokens falls in."""
    return LENGTHS[bisect.bisect_left(_LENGTH_ENDS, tokens)]


def count_features(features: Mapping[str, np.ndarray], top_words: Sequence[Sequence[str]]) -> Counts:
    """Counts length, unknown words and topics from the `features` of some texts, followed by those of an empty one."""
    tokens, unknown = features["tokens"][:-1], int(features["unknown"].sum())
    counts: Counts = {
        "length": Counter(map(length_range, tokens)),
        "unknown_words": {"unknown": unknown, "known": int(tokens.sum()) - unknown},
    }
    if "topics" in features:
        # A text in which the topic model knows no word gets the empty text's shares, which say nothing of it.
        shares, names = features["topics"], [" ".join(words[:4]) for words in top_words]
        telling = np.abs(shares - shares[-1]).max(axis=1) > 1e-6
        counts["topics"] = Counter(names[topic] for topic in shares[telling].argmax(axis=1))
    return counts


def count_texts(preprocessor: "Preprocessor", texts: Sequence[str]) -> Counts:
    """Returns `count_features` of texts, as an export of this preprocessor would give them."""
    from tfmodels.text.vocabulary import UNKNOWN

    documents = preprocessor.encode([*texts, ""])
    features = {"tokens": documents.lengths, "unknown": documents.ids == UNKNOWN}
    if preprocessor.topic_model:
        features["topics"] = preprocessor.topic_model.transform(documents)
    return count_features(features, preprocessor.topics.get("top_words", ()))


def foreseen_unknown(preprocessor: "Preprocessor", texts: Sequence[str], copies: Iterable[int]) -> dict[str, int]:
    """Returns the unknown words of some of the preprocessor's own texts, had each been left out with its copies.

    Fresh text of the same kind has about as many: this is the Good-Turing estimate, by whole texts.
    """
    documents, unknown = preprocessor.encode(texts), 0
    for ids, times in zip(documents, copies, strict=True):
        words, uses = np.unique(ids, return_counts=True)
        unknown += int(uses[preprocessor.vocabulary.counts[words] <= times * uses].sum())
    return {"unknown": unknown, "known": len(documents.ids) - unknown}


def compare(before: Counts, after: Counts) -> dict[str, Any]:
    """Returns the "measures" that both counts have, the "growing_topics", and the "findings" in sentences."""
    measures = {name: _shift(name, before[name], after[name]) for name in _LEAST_SHIFT if name in before.keys() & after}
    growing = measures.get("topics", {}).get("growing", [])
    return {"findings": list(_findings(measures)), "growing_topics": growing, "measures": measures}


def _shift(measure: str, before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, Any]:
    """Returns both distributions, the share that moved (their total variation), and whether that is drift."""
    names = sorted({*before, *after}, key=LENGTHS.index if measure == "length" else None)
    counts = np.array([[part.get(name, 0) for name in names] for part in (before, after)], float)
    sizes = counts.sum(axis=1)
    old, new = counts / np.maximum(sizes, 1)[:, None]
    shares = {
        "before": dict(zip(names, old.tolist(), strict=True)),
        "after": dict(zip(names, new.tolist(), strict=True)),
    }
    if not sizes.all():
        return {**shares, "distance": None, "drifted": False, "growing": []}
    pooled, distance = counts.sum(axis=0) / sizes.sum(), float(np.abs(old - new).sum() / 2)
    drifted = distance > _LEAST_SHIFT[measure] and distance > _by_chance(pooled, sizes)
    # One subject can double while the whole mix hardly moves.
    chance = NormalDist().inv_cdf(1 - _CHANCE / len(names)) * np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
    grew = (new - old > np.maximum(chance, _LEAST_RISE)) & (new > _LEAST_FACTOR * old)
    if measure in _RATES:
        grew[:], drifted = False, drifted and shares["after"][_RATES[measure]] > shares["before"][_RATES[measure]]
    elif drifted:
        grew[(new - old).argmax()] = True
    growing = [names[place] for place in np.argsort(old - new, kind="stable") if grew[place]]
    return {**shares, "distance": distance, "drifted": bool(drifted or growing), "growing": growing}


def _by_chance(shares: np.ndarray, sizes: np.ndarray) -> float:
    """Returns the distance that two samples of one distribution exceed once in 1/_CHANCE times."""
    random, distances = np.random.default_rng(0), []
    for block in row_blocks(round(2 / _CHANCE), len(shares)):
        first, second = (random.multinomial(int(size), shares, block.stop - block.start) / size for size in sizes)
        distances.append(np.abs(first - second).sum(axis=1) / 2)
    return float(np.quantile(np.concatenate(distances), 1 - _CHANCE))


def _findings(measures: Mapping[str, Any]) -> Iterator[str]:
    subjects = {"labels": "Labels: {}", "length": "Length: the range {} (tokens)", "topics": "Topic mix: {}"}
    rates = {"abstention": "Abstention: {:.0%} of the texts", "unknown_words": "Unknown words: {:.0%} of the tokens"}
    for name, measure in measures.items():
        before, after = measure["before"], measure["after"]
        if name in rates and measure["drifted"]:
            yield f"{rates[name].format(after[_RATES[name]])}, where {before[_RATES[name]]:.0%} was expected."
        for key in measure["growing"][: 1 if name == "length" else 3]:
            yield f"{subjects[name].format(listed([key]))} went from {before[key]:.0%} to {after[key]:.0%}."
