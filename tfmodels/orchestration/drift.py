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

from tfmodels.data.copies import bucket, normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsWarning
from tfmodels.exports import migrations
from tfmodels.orchestration.examples import read_corpus
from tfmodels.settings import TopicSettings
from tfmodels.system.storage import read_arrays, read_json, write_arrays, write_json
from tfmodels.topics.dataset import Preprocessor, fit_preprocessor
from tfmodels.upkeep import drift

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
    write_profile(read_corpus(examples.uri)[0], profile.uri, previous.uri if kept else None)


def write_profile(corpus: Corpus, folder: str, previous: str | None) -> None:
    """Writes what the next run needs to compare with, and the comparison with the profile in `previous`."""
    rows = corpus.select(*set(Part) - {Part.UNUSED})
    # A class takes its commonest spelling, which can change as the data grows.
    rows = Rows(rows.texts, [tuple(sorted(map(normalize, names))) for names in rows.labels])
    hashes = np.array([bucket(json.dumps(row)) for row in zip(map(normalize, rows.texts), rows.labels, strict=True)])
    # This fit's progress bar and its warnings of cut texts would pass for the model's own.
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore", TfmodelsWarning)
        sample = rows.take(np.argsort(hashes)[: drift.MOST_TEXTS])
        prepared = fit_preprocessor(Corpus.of(corpus.name, sample), _SETTINGS)
    prepared.preprocessor.keeping(prepared.spread.shared | (prepared.preprocessor.vocabulary.counts == 0)).save(folder)
    write_arrays(os.path.join(folder, _HASHES_FILE), {"hashes": hashes})
    profile = {"counts": prepared.profile() | _labels(rows), "drift": previous and _compare(rows, hashes, previous)}
    write_json(os.path.join(folder, PROFILE_FILE), migrations.stamp("drift") | profile)


def _labels(rows: Rows) -> dict[str, Counter[str]]:
    return {"labels": Counter(name for names in rows.labels for name in names)}


def _compare(rows: Rows, hashes: np.ndarray, previous: str) -> dict[str, Any]:
    before = migrations.upgrade("drift", read_json(os.path.join(previous, PROFILE_FILE)), previous)["counts"]
    fitted, earlier = Preprocessor.load(previous), read_arrays(os.path.join(previous, _HASHES_FILE))["hashes"]
    new = ~np.isin(hashes, earlier)
    counted = rows.take(drift.rows_to_count(new)[: drift.MOST_TEXTS])
    distinct = counted.take(np.unique(counted.families, return_index=True)[1])  # as in the profile
    after = fitted.profile(fitted.encode(distinct.texts), fitted.vocabulary.counts == 0)
    report = drift.compare(before, after | _labels(counted))
    classes, old_classes = set(rows.classes), set(before["labels"])
    changes = {"New labels": classes - old_classes, "Labels that are gone": old_classes - classes}
    findings = [f"{change}: {listed(sorted(names))}." for change, names in changes.items() if names]
    sizes = {"new_rows": int(new.sum()), "removed_rows": int((~np.isin(earlier, hashes)).sum())}
    return {**sizes, **report, "findings": findings + report["findings"]}
