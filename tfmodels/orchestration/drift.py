"""Comparing a run's data with the last run's: labels, length, unknown words and topic mix."""

import contextlib
import io
import json
import os
import warnings
from collections import Counter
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
from tfmodels.settings import TopicSettings
from tfmodels.storage import read_arrays, read_json, write_arrays, write_json
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import fit_preprocessor
from tfmodels.upkeep import drift

PROFILE_FORMAT = 1
PROFILE_FILE = "profile.json"

_HASHES_FILE = "rows.npz"
# The profile has a topic model of its own, so that it is the same whatever is trained, and with whatever settings.
_SETTINGS = TopicSettings(topics=10, topic_sweeps=30, max_tokens=128, min_count=1)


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
        distinct = Rows(list(dict.fromkeys(rows.texts))[: drift.MOST_TEXTS])
        fitted = fit_preprocessor(Corpus(corpus.name, distinct), _SETTINGS).preprocessor
    fitted.save(folder)
    write_arrays(os.path.join(folder, _HASHES_FILE), {"hashes": hashes})
    report = None if previous is None else _compare(rows, hashes, previous)
    profile = {"format_version": PROFILE_FORMAT, "counts": _count(rows, fitted), "drift": report}
    write_json(os.path.join(folder, PROFILE_FILE), profile)


def _count(rows: Rows, fitted: Preprocessor) -> drift.Counts:
    labels = Counter(label for labels in rows.labels or () for label in labels)
    return {"labels": labels, **drift.count_texts(fitted, rows.texts[: drift.MOST_TEXTS])}


def _compare(rows: Rows, hashes: np.ndarray, previous: str) -> dict[str, Any]:
    fitted, before = Preprocessor.load(previous), read_json(os.path.join(previous, PROFILE_FILE))["counts"]
    earlier = read_arrays(os.path.join(previous, _HASHES_FILE))["hashes"]
    new = np.flatnonzero(~np.isin(hashes, earlier))
    after = _count(rows.take(new) if len(new) >= drift.FEWEST_NEW_ROWS else rows, fitted)
    # Good and Turing: fresh text of the same kind has as many unknown words as this had words that occur once.
    once, tokens = int((fitted.vocabulary.counts == 1).sum()), int(fitted.vocabulary.counts.sum())
    report = drift.compare({**before, "unknown_words": {"unknown": once, "known": tokens - once}}, after)
    classes = {label for labels in rows.labels or () for label in labels}
    changes = {
        "New labels": classes - before["labels"].keys(),
        "Labels that are gone": before["labels"].keys() - classes,
    }
    findings = [f"{change}: {listed(sorted(names))}." for change, names in changes.items() if names]
    removed = int((~np.isin(earlier, hashes)).sum())
    return {"new_rows": len(new), "removed_rows": removed, **report, "findings": findings + report["findings"]}
