"""One classifier fitted to one split, with its answers kept on disk. The accuracy tools are built on this."""

import hashlib
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import scipy.special
import tensorflow as tf

from tfmodels.classifier.fitting import fit_classifier
from tfmodels.classifier.preprocessing import prepare, records_key
from tfmodels.classifier.states import EncodedTexts
from tfmodels.data import splits
from tfmodels.data.corpus import Corpus
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.records.files import read_arrays, write_arrays
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import make_settings
from tfmodels.training.run_folder import RunFolder

FOLDS = 10


@cache
def named(dataset: str) -> Corpus:
    """Returns a named set, read once."""
    return load_corpus(Source(dataset=dataset))


def split(dataset: str, fold: int) -> Corpus:
    """Returns a set with its own test rows, or else one of the folds of `train --folds 10`."""
    corpus = named(dataset)
    if len(corpus.test):
        return splits.split(corpus, validation_fraction=0.1, test_fraction=0)
    return list(splits.folds(corpus, FOLDS, validation_fraction=0.1))[fold]


@dataclass(frozen=True)
class Trial:
    """What to fit. `number` is the seed, and also the fold where a set has no test rows of its own."""

    dataset: str
    number: int
    settings: dict[str, Any] = field(default_factory=dict)

    def path(self, folder: Path) -> Path:
        """Returns the file of the trial's answers."""
        digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:10]
        return folder / f"{self.dataset}-{self.number}-{digest}.npz"


def fit(trial: Trial, folder: Path) -> dict[str, np.ndarray]:
    """Returns the test rows' probabilities, computed as an export would, and their classes."""
    corpus, settings = split(trial.dataset, trial.number), make_settings({"seed": trial.number, **trial.settings})
    records = folder / "records" / records_key(corpus, settings)[:16]
    records.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{records}.lock"):
        labels = list(prepare(corpus, settings, str(records)).labels)
    encoded = EncodedTexts(named(trial.dataset), folder / f"{trial.dataset}-{Path(settings.vectors).name}.states")
    with tempfile.TemporaryDirectory() as scratch:
        board, strategy = Board(scratch, enabled=False), tf.distribute.get_strategy()
        fitted = fit_classifier(corpus, settings, str(records), RunFolder(scratch), strategy, board, encoded)
    return {
        "probabilities": scipy.special.softmax(fitted.served.logits(corpus.test.texts), axis=1),
        "truth": np.array([labels.index(name) for (name,) in corpus.test.labels]),
        "epochs": np.array(fitted.fits[0].best_epoch),
    }


def run(trials: Iterable[Trial], folder: Path, fit: Callable[[Trial, Path], dict[str, Any]] = fit) -> None:
    """Fits the trials that have no answers yet, but for those that another process is busy with."""
    folder.mkdir(parents=True, exist_ok=True)
    for trial in trials:
        path, started = trial.path(folder), time.perf_counter()
        try:
            with filelock.FileLock(f"{path}.lock", blocking=False):
                if not path.exists():
                    write_arrays(str(path), fit(trial, folder))
                    print(f"{trial} took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
        except filelock.Timeout:
            continue


def answers(trial: Trial, folder: Path) -> dict[str, np.ndarray] | None:
    """Returns what `fit` returned, or None if the trial has not been run."""
    return read_arrays(str(trial.path(folder))) if trial.path(folder).exists() else None
