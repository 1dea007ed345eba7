"""Whether new texts differ from a profile by more than chance."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from tfmodels.data.corpus import Rows
from tfmodels.data.wording import listed
from tfmodels.exports.loading import ServedModel, inputs_of
from tfmodels.exports.profile import LENGTHS, Profile, count_answers, count_features, count_values
from tfmodels.scoring.metrics import row_blocks

MOST_TEXTS = 20_000

_FEWEST_NEW_ROWS = 20
_LEAST_SHIFT = {"labels": 0.1, "abstention": 0.05, "length": 0.1, "topics": 0.1, "unknown_words": 0.05}
_LEAST_SHIFT_OF_A_COLUMN = 0.1
_RATES = {"abstention": "abstained", "unknown_words": "unknown"}  # only a rise in these is news
_LEAST_RISE, _LEAST_FACTOR = 0.05, 1.5
_CHANCE = 0.001


def rows_to_count(new: np.ndarray) -> np.ndarray:
    """Returns in a random order the rows that are flagged new, which would vanish among the rest; if few are, all."""
    return np.random.default_rng(0).permutation(np.flatnonzero(new | (new.sum() < _FEWEST_NEW_ROWS)))


def measure_drift(
    model: ServedModel, before: Profile, table: Rows, outputs: Mapping[str, Any], new: np.ndarray
) -> dict[str, Any]:
    """Returns `compare` of a classifier's profile with some rows, given its answers and flags for the new ones."""
    rows, top_words = rows_to_count(new), model.metadata["top_words"]
    # Topics come as rows by topics, so the fewer texts are read the more topics there are.
    sample = inputs_of(model, table.take(rows[: MOST_TEXTS * 100 // max(len(top_words), 100)]))
    features = model.run({name: [*cells, ""] for name, cells in sample.items()}, "features")
    after = count_features(features, top_words) | count_values({name: each[:-1] for name, each in features.items()})
    return {
        "rows": len(rows),
        **compare(before, after | count_answers(outputs["label"][rows], outputs["abstain"][rows])),
    }


def compare(before: Profile, after: Profile) -> dict[str, Any]:
    """Returns the "measures" that both counts have, the "growing_topics", and the "findings" in sentences."""
    names = [*_LEAST_SHIFT, *(name for name in before if name.startswith("column "))]
    measures = {name: _shift(name, before[name], after[name]) for name in names if name in before.keys() & after}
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
    drifted = distance > _LEAST_SHIFT.get(measure, _LEAST_SHIFT_OF_A_COLUMN) and distance > _by_chance(pooled, sizes)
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
            subject = subjects.get(name, name.capitalize() + ": {}").format(listed([key]))
            yield f"{subject} went from {before[key]:.0%} to {after[key]:.0%}."
