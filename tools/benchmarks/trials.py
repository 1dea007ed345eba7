"""One classifier fitted to one split, with its answers kept on disk. The accuracy tools are built on this."""

import dataclasses
import hashlib
import itertools
import json
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import scipy.special
import tensorflow as tf
from tfmodels.classifier.fitting import fit_classifier

from tfmodels.classifier.inputs.states import EncodedTexts
from tfmodels.data import splits
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.data.splits import shuffled
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import make_settings
from tfmodels.storage import read_arrays, write_arrays
from tfmodels.topics.records import prepare, records_key
from tfmodels.training.run_folder import RunFolder

FOLDS = 10


@cache
def named(dataset: str) -> Corpus:
    """Returns a named set, read once."""
    return load_corpus(Source(dataset=dataset))


@dataclass(frozen=True)
class Trial:
    """What to fit.

    Attributes:
        dataset: A named set.
        number: The seed, and also the fold of `train --folds 10` where the set has no test rows of its own.
        settings: Those that differ from the defaults.
        labelled: If given, only this many rows keep their labels, as evenly among the classes as can be.
        unlabeled: Whether the rows that lose their labels are still given, as texts.
        transductive: Whether the topic model also reads the test texts.
    """

    dataset: str
    number: int
    settings: dict[str, Any] = field(default_factory=dict)
    labelled: int | None = None
    unlabeled: bool = False
    transductive: bool = False

    def corpus(self) -> Corpus:
        """Returns the trial's rows, split."""
        corpus = named(self.dataset)
        if not len(corpus.test):
            corpus = list(splits.folds(corpus, FOLDS, validation_fraction=0 if self.labelled else 0.1))[self.number]
        if self.labelled:
            rows, seen, turns = corpus.train, Counter(), {}
            for row in shuffled(rows, self.number):
                seen[rows.labels[row]] += 1
                turns[row] = seen[rows.labels[row]]
            order = sorted(turns, key=turns.get)
            others = rows.take(order[self.labelled :]).texts if self.unlabeled else ()
            corpus = dataclasses.replace(
                corpus, train=rows.take(order[: self.labelled]), validation=Rows(), unlabeled=others
            )
        corpus = splits.split(corpus, validation_fraction=0.1, test_fraction=0)
        return dataclasses.replace(corpus, unlabeled=corpus.test.texts) if self.transductive else corpus

    def path(self, folder: Path) -> Path:
        """Returns the file of the trial's answers."""
        digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:10]
        few = f"-{self.labelled}-{'with' if self.unlabeled else 'without'}-texts" if self.labelled else ""
        return folder / f"{self.dataset}{few}{'-transductive' * self.transductive}-{self.number}-{digest}.npz"


def fit(trial: Trial, folder: Path) -> dict[str, np.ndarray]:
    """Returns the test rows' probabilities, computed as an export would, and their classes."""
    corpus, settings = trial.corpus(), make_settings({"seed": trial.number, **trial.settings})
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


def right_rows(runs: Iterable[Sequence[Trial]], folder: Path) -> list[np.ndarray]:
    """Returns which test rows each run got right, up to the first unfinished one. A run averages its trials."""
    finished = itertools.takewhile(lambda members: all(trial.path(folder).exists() for trial in members), runs)
    answers = ([read_arrays(str(trial.path(folder))) for trial in members] for members in finished)
    return [sum(one["probabilities"] for one in each).argmax(axis=1) == each[0]["truth"] for each in answers]


Pair = tuple[str, Sequence[np.ndarray], Sequence[np.ndarray]]
"""A set's name, and for two models, each run's flags for the test rows that were answered rightly."""


def accuracy(runs: Sequence[np.ndarray]) -> str:
    """Returns the percentage of right answers over all the runs, as a table's cell."""
    return f"{100 * np.concatenate(runs).mean():.1f}" if runs else ""


def paired_difference(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Returns the first model's lead in points, averaged over the sets, and half its 95% interval over test rows."""
    means, variances = [], []
    for dataset, first, second in pairs:
        runs = [100 * (ours.astype(float) - theirs) for ours, theirs in zip(first, second, strict=False)]
        if not runs:
            return math.nan, math.nan
        # Seeds share their test rows, so they are averaged and not counted as more rows.
        rows = np.mean(runs, axis=0) if len(named(dataset).test) else np.concatenate(runs)
        means.append(rows.mean())
        variances.append(rows.var(ddof=1) / len(rows))
    return float(np.mean(means)), 1.96 * math.sqrt(sum(variances)) / len(pairs)


def gain(pairs: Sequence[Pair]) -> str:
    """Returns `paired_difference` as a table's cell."""
    mean, margin = paired_difference(pairs)
    return "" if math.isnan(mean) else f"{mean:+.1f} ± {margin:.1f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()
