"""Whole runs, as the commands and the estimators start them: from a corpus to a model of any kind."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow as tf

from tfmodels.bhsg.training import prepare_bhsg, train_bhsg
from tfmodels.classifier.preprocessing import prepare
from tfmodels.classifier.states import EncodedTexts
from tfmodels.classifier.teacher import require_fitting_teacher
from tfmodels.classifier.topic_export import train_topic_model
from tfmodels.classifier.training import train_classifier
from tfmodels.data import splits
from tfmodels.data.audit import audit, require_classes
from tfmodels.data.corpus import Corpus
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError, warn
from tfmodels.records.files import write_json
from tfmodels.reports.page import write_page
from tfmodels.serving.export import publish, require_kind
from tfmodels.settings import BHSGSettings, ClassifierSettings, Settings, TopicSettings, exportable
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import explain_lost_workers, is_chief, local_strategy, make_strategy, wait_for_workers

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What to train, and where its files go. A folder left as None gets its default."""

    source: Source
    corpus: Corpus
    settings: Settings
    run_dir: str | None = None
    export_dir: str | None = None
    folds: int | None = None
    devices: int | None = None
    resume: bool = False

    @property
    def name(self) -> str:
        """DATA-MODEL."""
        return f"{self.corpus.name}-{self.settings.model}"


@dataclass(frozen=True)
class Outcome:
    """A finished run: its folder, the contents of its metrics.json, and the version that it published."""

    run: RunFolder
    metrics: dict[str, Any]
    version: Path


def train(job: Job) -> Outcome | None:
    """Trains, scores and publishes a model. Workers other than the chief return None."""
    started, settings = time.perf_counter(), job.settings
    export_dir = job.export_dir or os.path.join("savedmodels", job.name)
    if job.folds is not None and not isinstance(settings, ClassifierSettings):
        raise TfmodelsError(f"--folds is for the classifiers, not {settings.model}.")
    if isinstance(settings, ClassifierSettings) and settings.teacher:
        if job.folds is not None:
            raise TfmodelsError("A teacher has seen the rows that --folds would test on. Drop one of the two flags.")
        require_fitting_teacher(settings.teacher, job.corpus)
    strategy = make_strategy(job.devices)
    require_kind(export_dir, settings.kind)
    # After cross-validation, no row need be kept from the exported model for testing.
    corpus = _split(job.corpus, settings, test_fraction=0 if job.folds is not None else settings.test_fraction)
    with explain_lost_workers(strategy), _open_run(job, strategy) as run, tempfile.TemporaryDirectory() as scratch:
        encoded = EncodedTexts(job.corpus, Path(scratch, "states")) if job.folds is not None else None
        crossed = _cross_validate(job, run, strategy, Path(scratch), encoded) if encoded else {}
        metrics = _fit(corpus, settings, run, strategy, Path(scratch, "model"), write_report=True, encoded=encoded)
        if not is_chief(strategy):
            return None
        _log.info("Checking the model as TF Serving will load it.")
        version = publish(Path(scratch, "model"), export_dir)
        metrics = {**metrics, **crossed, "seconds": round(time.perf_counter() - started, 1)}
        write_json(run.file("metrics.json"), metrics)
        return Outcome(run, metrics, version)


def preprocess(job: Job) -> RunFolder:
    """Writes the records that `train` will use for the same job."""
    settings = job.settings
    corpus = _split(job.corpus, settings, test_fraction=settings.test_fraction)
    with _open_run(job, tf.distribute.get_strategy(), keep_results=True) as run:
        if isinstance(settings, TopicSettings):
            prepare(corpus, settings, run.records)
        elif isinstance(settings, BHSGSettings):
            prepare_bhsg(corpus, settings, run)
    return run


def fit_quietly(corpus: Corpus, settings: Settings, run_dir: Path, folder: Path) -> dict[str, Any]:
    """Writes a model of all of a corpus's rows into `folder`, with no test split or report. Returns its scores."""
    corpus = _split(corpus, settings, test_fraction=0)
    return _fit(corpus, settings, RunFolder(str(run_dir)), local_strategy(), folder, write_report=False)


def _split(corpus: Corpus, settings: Settings, *, test_fraction: float) -> Corpus:
    """Splits and checks a classifier's corpus. The other models take theirs whole."""
    if not isinstance(settings, ClassifierSettings):
        return corpus
    require_classes(corpus)
    corpus = splits.split(corpus, validation_fraction=settings.validation_fraction, test_fraction=test_fraction)
    for finding in audit(corpus):
        warn(finding)
    sizes = (len(corpus.train), len(corpus.validation), len(corpus.test))
    _log.info("%s training, %s validation and %s test rows.", *(f"{size:,}" for size in sizes))
    return corpus


def _fit(
    corpus: Corpus,
    settings: Settings,
    run: RunFolder,
    strategy: tf.distribute.Strategy,
    folder: Path,
    *,
    write_report: bool,
    encoded: EncodedTexts | None = None,
) -> dict[str, Any]:
    if isinstance(settings, ClassifierSettings):
        if is_chief(strategy):
            prepare(corpus, settings, run.records)
        wait_for_workers(strategy)
        return train_classifier(
            corpus, settings, run.records, run, strategy, folder, write_report=write_report, encoded=encoded
        )
    if isinstance(settings, TopicSettings):
        return train_topic_model(corpus, settings, run, folder, write_report=write_report) if is_chief(strategy) else {}
    assert isinstance(settings, BHSGSettings)
    metrics = train_bhsg(corpus, settings, run, strategy, folder)
    if write_report and is_chief(strategy):
        write_page(run.file("report.html"), f"BHSG on {corpus.name}", exportable(settings), metrics=metrics)
    return metrics


def _cross_validate(
    job: Job, run: RunFolder, strategy: tf.distribute.Strategy, scratch: Path, encoded: EncodedTexts
) -> dict[str, Any]:
    """Returns each fold's test scores, and their means as "test"."""
    corpora = splits.folds(job.corpus, job.folds or 0, validation_fraction=job.settings.validation_fraction)
    scores = []
    for number, corpus in enumerate(corpora, 1):
        _log.info("Fold %d of %d.", number, job.folds)
        fold = RunFolder(run.file("folds", str(number)))
        metrics = _fit(corpus, job.settings, fold, strategy, scratch / str(number), write_report=False, encoded=encoded)
        scores += [metrics["test"]] if "test" in metrics else []
    if not scores:
        return {}
    _log.info("Training the model to export, on the rows of all folds.")
    names = [name for name in scores[0] if all(isinstance(fold[name], float) for fold in scores)]
    means = {name: float(np.mean([fold[name] for fold in scores])) for name in names}
    spread = float(np.std([fold["accuracy"] for fold in scores], ddof=min(len(scores) - 1, 1)))
    rows = sum(fold["rows"] for fold in scores)
    return {"test": {**means, "accuracy_deviation": spread, "rows": rows}, "folds": scores}


@contextlib.contextmanager
def _open_run(job: Job, strategy: tf.distribute.Strategy, *, keep_results: bool = False) -> Iterator[RunFolder]:
    """Yields the job's run folder, made ready, and locked against other processes on this machine."""
    identity = {
        "settings": dataclasses.asdict(job.settings),
        "folds": job.folds,
        "fingerprint": job.corpus.fingerprint(),
    }
    # The same job finds the same default folder again, to resume in or to reuse its records; any other gets its own.
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]
    run = RunFolder(os.path.expanduser(job.run_dir or os.path.join("runs", f"{job.name}-{digest}")))
    with contextlib.ExitStack() as stack:
        if is_chief(strategy):
            if "://" not in run.path:
                stack.enter_context(_lock(run))
            config = {**identity, "data": dataclasses.asdict(job.source), "export_dir": job.export_dir}
            run.begin(config, resume=job.resume, keep_results=keep_results)
        wait_for_workers(strategy)
        yield run


def _lock(run: RunFolder) -> contextlib.AbstractContextManager:
    os.makedirs(run.path, exist_ok=True)
    lock = filelock.FileLock(run.file(".lock"))
    try:
        return lock.acquire(blocking=False)
    except filelock.Timeout:
        _log.info("Waiting for the other run in %s to finish.", run.path)
        return lock.acquire()
