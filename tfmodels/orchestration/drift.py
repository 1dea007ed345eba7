"""Comparing a run's data with the last run's: labels, length, unknown words and topic mix."""

import contextlib
import io
import json
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.types.experimental.simple_artifacts import Statistics
from tfx.types.standard_artifacts import Examples

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import bucket, normalize
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsWarning
from tfmodels.orchestration.examples import read_corpus
from tfmodels.orchestration.gate import length_range
from tfmodels.settings import TopicSettings
from tfmodels.storage import read_arrays, read_json, write_arrays, write_json
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import fit_preprocessor

PROFILE_FORMAT = 1
PROFILE_FILE = "profile.json"

_HASHES_FILE = "rows.npz"
# The profile has a topic model of its own, so that it is the same whatever is trained, and with whatever settings.
_SETTINGS = TopicSettings(topics=10, topic_sweeps=30, max_tokens=128, min_count=1)
_MOST_ROWS = 20_000
_FEWEST_NEW_ROWS = 20
_LEAST_SHIFT = {"labels": 0.1, "length": 0.1, "topics": 0.1, "unknown_words": 0.05}
_CHANCE = 0.001


@component
def DriftCheck(  # noqa: N802
    examples: InputArtifact[Examples], profile: OutputArtifact[Statistics], previous: InputArtifact[Statistics] = None
) -> None:
    """Profiles the data, and reports how it differs from the last run's. It stops nothing.

    Args:
        examples: ExampleGen's output.
        profile: Its profile.json holds the report as "drift", which is null in a first run.
        previous: The last run's profile.
    """
    kept = previous is not None and tf.io.gfile.exists(os.path.join(previous.uri, PROFILE_FILE))
    write_profile(read_corpus(examples.uri), profile.uri, previous.uri if kept else None)


def write_profile(corpus: Corpus, folder: str, previous: str | None) -> None:
    """Writes what the next run needs to compare with, and the comparison with the profile in `previous`."""
    parts = (corpus.train, corpus.validation, corpus.test, Rows(corpus.unlabeled))
    texts = [text for part in parts for text in part.texts]
    # A class takes its commonest spelling, which can change as the data grows.
    names = [tuple(map(normalize, labels)) for part in parts for labels in part.labels or [()] * len(part)]
    rows = Rows(texts, names)
    pairs = zip(texts, names, strict=True)
    hashes = np.array([bucket(json.dumps([normalize(text), sorted(labels)])) for text, labels in pairs])
    order = np.argsort(hashes)
    rows, hashes = rows.take(order), hashes[order]  # so the first rows are a random sample
    # This fit's progress bar and its warnings of cut texts would pass for the model's own.
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore", TfmodelsWarning)
        # Repeats would hide how many words occur once, from which the rate of unknown words is foreseen.
        distinct = Rows(list(dict.fromkeys(rows.texts))[:_MOST_ROWS])
        fitted = fit_preprocessor(Corpus(corpus.name, distinct), _SETTINGS).preprocessor
    fitted.save(folder)
    write_arrays(os.path.join(folder, _HASHES_FILE), {"hashes": hashes})
    drift = None if previous is None else _compare(rows, hashes, previous)
    profile = {"format_version": PROFILE_FORMAT, "counts": _count(rows, fitted), "drift": drift}
    write_json(os.path.join(folder, PROFILE_FILE), profile)


def _count(rows: Rows, fitted: Preprocessor) -> dict[str, dict[str, int]]:
    assert fitted.topic_model is not None
    documents = fitted.vocabulary.encode(rows.texts[:_MOST_ROWS], fitted.max_tokens)
    names = [" ".join(words[:4]) for words in fitted.topics["top_words"]]
    unknown = int((documents.ids == UNKNOWN).sum())
    return {
        "labels": Counter(label for labels in rows.labels or () for label in labels),
        "length": Counter(length_range(len(ids)) for ids in documents),
        "topics": Counter(names[topic] for topic in fitted.topic_model.transform(documents).argmax(axis=1)),
        "unknown_words": {"unknown": unknown, "known": len(documents.ids) - unknown},
    }


def _compare(rows: Rows, hashes: np.ndarray, previous: str) -> dict[str, Any]:
    fitted, before = Preprocessor.load(previous), read_json(os.path.join(previous, PROFILE_FILE))["counts"]
    earlier = read_arrays(os.path.join(previous, _HASHES_FILE))["hashes"]
    new = np.flatnonzero(~np.isin(hashes, earlier))
    # In a file that grows, a day's rows would vanish among the rest.
    after = _count(rows.take(new) if len(new) >= _FEWEST_NEW_ROWS else rows, fitted)
    # Good and Turing: fresh text of the same kind has as many unknown words as this had words that occur once.
    once, tokens = int((fitted.vocabulary.counts == 1).sum()), int(fitted.vocabulary.counts.sum())
    before["unknown_words"] = {"unknown": once, "known": tokens - once}
    measures = {name: _shift(before[name], after[name], least) for name, least in _LEAST_SHIFT.items()}
    unknown = measures["unknown_words"]
    unknown["drifted"] &= unknown["after"].get("unknown", 0) > unknown["before"]["unknown"]
    classes = {label for labels in rows.labels or () for label in labels}
    return {
        "new_rows": len(new),
        "removed_rows": int((~np.isin(earlier, hashes)).sum()),
        "findings": list(_findings(measures, classes - before["labels"].keys(), before["labels"].keys() - classes)),
        "measures": measures,
    }


def _shift(before: Mapping[str, int], after: Mapping[str, int], least: float) -> dict[str, Any]:
    """Returns both distributions, the share that moved (their total variation), and whether that is drift."""
    names = sorted({*before, *after})
    counts = np.array([[part.get(name, 0) for name in names] for part in (before, after)], float)
    sizes = counts.sum(axis=1)
    old, new = counts / np.maximum(sizes, 1)[:, None]
    shares = {
        "before": dict(zip(names, old.tolist(), strict=True)),
        "after": dict(zip(names, new.tolist(), strict=True)),
    }
    if not sizes.all():
        return {**shares, "distance": None, "drifted": False}
    random, pooled = np.random.default_rng(0), counts.sum(axis=0) / sizes.sum()
    first, second = (random.multinomial(int(size), pooled, round(2 / _CHANCE)) / size for size in sizes)
    by_chance = np.quantile(np.abs(first - second).sum(axis=1) / 2, 1 - _CHANCE)
    distance = float(np.abs(old - new).sum() / 2)
    return {**shares, "distance": distance, "drifted": bool(distance > max(least, by_chance))}


def _findings(measures: dict[str, Any], added: set[str], gone: set[str]) -> Iterator[str]:
    if added:
        yield f"New labels: {listed(sorted(added))}."
    if gone:
        yield f"Labels that are gone: {listed(sorted(gone))}."
    subjects = {"labels": "Labels: {}", "length": "Length: the range {} (tokens)", "topics": "Topic mix: {}"}
    for name, measure in measures.items():
        if not measure["drifted"]:
            continue
        before, after = measure["before"], measure["after"]
        if name == "unknown_words":
            yield f"Unknown words: {after['unknown']:.0%} of the tokens, where {before['unknown']:.0%} was expected."
        else:
            most = max((abs(after[key] - before[key]), key) for key in before)[1]
            yield f"{subjects[name].format(listed([most]))} went from {before[most]:.0%} to {after[most]:.0%}."
