"""One classifier fitted to one split, with its answers kept on disk. The accuracy tools are built on this."""

import csv
import hashlib
import itertools
import json
import math
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import stats

from tfmodels.classifier.fitting import fit_classifier
from tfmodels.classifier.signatures import ServedClassifier
from tfmodels.data import splits
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.data.splits import shuffled
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import Settings, make_settings
from tfmodels.system.storage import lock, read_arrays, write_arrays
from tfmodels.text.tokenizer import to_strings
from tfmodels.topics.dataset import prepare, records_key
from tfmodels.training.run_folder import RunFolder

FOLDS = 10
FOLDERS = ("arabic", "german")


@cache
def named(dataset: str) -> Corpus:
    """Returns a named set, or one that is a folder with train.csv and test.csv among the named sets; read once."""
    if (folder := Path(os.environ.get("TFMODELS_DATA_DIR", ""), dataset)).name in FOLDERS:
        return load_corpus(Source(data=str(folder / "train.csv"), test=str(folder / "test.csv")))
    return load_corpus(Source(dataset=dataset))


@dataclass(frozen=True)
class Trial:
    """What to fit.

    Attributes:
        dataset: A named set.
        number: The seed, and also the fold of `train --folds 10` where the set has no test rows of its own.
        settings: Those that differ from the defaults.
        labelled: If given, only this many rows keep their labels.
        balanced: Whether those are spread among the classes as evenly as can be, or drawn at random.
        unlabeled: Whether the rows that lose their labels are still given, as texts.
    """

    dataset: str
    number: int
    settings: dict[str, Any] = field(default_factory=dict)
    labelled: int | None = None
    unlabeled: bool = False
    balanced: bool = True

    def corpus(self, settings: Settings | None = None) -> Corpus:
        """Returns the trial's rows, split as `train` would with these settings; by default, with validation rows."""
        corpus, share = named(self.dataset), settings.validation_share if settings else lambda _: 0.1
        if not len(corpus.test):
            fraction = 0 if self.labelled else share(len(corpus.train))
            corpus = list(splits.cross_validation(corpus, FOLDS, validation_fraction=fraction))[self.number]
        if self.labelled:
            rows, seen, turns = corpus.rows, Counter(), {}
            for row in shuffled(rows, corpus.numbers(Part.TRAIN), self.number):
                seen[rows.labels[row]] += self.balanced
                turns[row] = seen[rows.labels[row]]
            others = np.array(sorted(turns, key=turns.get)[self.labelled :], int)
            corpus = corpus.moved(corpus.numbers(Part.VALIDATION), Part.UNUSED)
            corpus = corpus.moved(others, Part.UNLABELED if self.unlabeled else Part.UNUSED)
        elif self.unlabeled:  # a few-shot split, with the texts of the set that it was drawn from
            texts = Rows(_other_texts(self.dataset))
            corpus = Corpus.of(corpus.name, corpus.train, test=corpus.test, unlabeled=texts)
        return splits.split(corpus, validation_fraction=share(len(corpus.train)), test_fraction=0)

    def path(self, folder: Path) -> Path:
        """Returns the file of the trial's answers."""
        digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:10]
        few = f"-{self.labelled}{'-random' * (not self.balanced)}" * bool(self.labelled) + "-texts" * self.unlabeled
        return folder / f"{self.dataset}{few}-{self.number}-{digest}.npz"


def _other_texts(dataset: str) -> Sequence[str]:
    if dataset not in FOLDERS:
        return named(dataset.partition("_")[0]).train.texts
    with Path(os.environ.get("TFMODELS_DATA_DIR", ""), dataset, "unlabeled.csv").open(encoding="utf-8") as file:
        return [row["text"] for row in csv.DictReader(file)]


def fit(trial: Trial, folder: Path) -> dict[str, np.ndarray]:
    """Returns the test rows' probabilities and classes, and the confidence in any out-of-scope texts, as served."""
    settings = make_settings({"seed": trial.number, **trial.settings})
    corpus = trial.corpus(settings)
    shared, cache = RunFolder(str(folder / "records" / records_key(corpus, settings)[:16])), folder / "states"
    for path in (Path(shared.path), cache / trial.dataset):
        path.mkdir(parents=True, exist_ok=True)
    with lock(shared.path):
        prepared = prepare(corpus, settings, shared)
    with tempfile.TemporaryDirectory() as scratch:
        run = RunFolder(scratch, cache=str(cache / trial.dataset), given_records=shared.records)
        fitted = fit_classifier(prepared, settings, run, tf.distribute.get_strategy(), Board(scratch, enabled=False))
    classify = tf.function(
        ServedClassifier(fitted).classify, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
    )
    texts, labels = [*corpus.test.texts, *corpus.out_of_scope], prepared.preprocessor.labels
    batches = (to_strings(texts[start : start + 128]) for start in range(0, len(texts), 128))
    probabilities = np.concatenate([classify(batch)["probabilities"] for batch in batches])
    return {
        "probabilities": probabilities[: len(corpus.test)],
        "truth": true_classes(corpus, labels),
        "out_of_scope": probabilities[len(corpus.test) :].max(axis=1),
        "epochs": np.array(fitted.ensemble.members[0].best_epoch),
        "validation_accuracies": np.array(
            [each.get("validation_accuracy", np.nan) for each in fitted.ensemble.members[0].history]
        ),
    }


def true_classes(corpus: Corpus, labels: Sequence[str]) -> np.ndarray:
    """Returns each test row's place among the labels, or -1 where training never saw its label."""
    return np.array([labels.index(name) if name in labels else -1 for (name,) in corpus.test.labels])


def run(trials: Iterable[Trial], folder: Path, fit: Callable[[Trial, Path], dict[str, Any]] = fit) -> None:
    """Fits the trials that have no answers yet, but for those that another process is busy with."""
    folder.mkdir(parents=True, exist_ok=True)
    for trial in trials:
        path, started = trial.path(folder), time.perf_counter()
        (claim := path.with_suffix(".lock")).mkdir(exist_ok=True)
        with lock(claim, wait=False) as won:
            if won and not path.exists():
                write_arrays(str(path), fit(trial, folder))
                print(f"{trial} took {time.perf_counter() - started:.0f} s.", file=sys.stderr)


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


def paired_difference(pairs: Sequence[Pair], *, seeds: bool = False) -> tuple[float, float]:
    """Returns the first model's lead in points, averaged over the sets, and half its 95% interval over test rows.

    With `seeds`, the interval covers the luck of the runs too, by Student's t. One run cannot give that.
    """
    means, squares = [], []
    for dataset, first, second in pairs:
        runs = [100 * (ours.astype(float) - theirs) for ours, theirs in zip(first, second, strict=False)]
        if not runs:
            return math.nan, math.nan
        # Seeds share their test rows, so they are averaged and not counted as more rows.
        shared = len(named(dataset).test) > 0
        rows = np.mean(runs, axis=0) if shared else np.concatenate(runs)
        by_rows, by_runs = 1.96**2 * rows.var(ddof=1) / len(rows), 0.0
        if seeds:
            leads = [run.mean() for run in runs]
            by_runs = (stats.t.ppf(0.975, len(runs) - 1) * stats.sem(leads)) ** 2 if len(runs) > 1 else math.nan
        means.append(rows.mean())
        # Each fold has rows and a seed of its own, so the spread of the folds holds both kinds of luck.
        squares.append(by_rows + by_runs if shared else np.maximum(by_rows, by_runs))
    return float(np.mean(means)), math.sqrt(sum(squares)) / len(pairs)


def gain(pairs: Sequence[Pair], *, seeds: bool = False) -> str:
    """Returns `paired_difference` as a table's cell."""
    mean, margin = paired_difference(pairs, seeds=seeds)
    return "" if math.isnan(mean) else f"{mean:+.1f}" + f" ± {margin:.1f}" * (not math.isnan(margin))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()
