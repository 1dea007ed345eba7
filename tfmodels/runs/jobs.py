"""From a corpus to a published model of any kind: the split, the run folder, training and the next version."""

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

import tensorflow as tf

from tfmodels.data.corpus import Corpus
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import read_metadata
from tfmodels.exports.versions import require_kind
from tfmodels.exports.writing import publish
from tfmodels.kinds import KINDS
from tfmodels.progress import stage_times, timed
from tfmodels.runs.folds import cross_validate
from tfmodels.settings import Settings
from tfmodels.storage import lock, write_json
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import explain_lost_workers, is_chief, local_strategy, make_strategy, wait_for_workers
from tfmodels.upkeep.comparison import compare_with_last
from tfmodels.upkeep.profile import attach_profile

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
    started, settings, kind = time.perf_counter(), job.settings, KINDS[job.settings.kind]
    export_dir = job.export_dir or os.path.join("savedmodels", job.name)
    if job.folds is not None and not kind.cross_validates:
        raise TfmodelsError(f"--folds is for the classifiers, not {settings.model}.")
    if job.folds is not None and getattr(settings, "teacher", None):
        raise TfmodelsError("A teacher has seen the rows that --folds would test on. Drop one of the two flags.")
    stage_times()  # those of earlier work in this process are not this run's
    strategy = make_strategy(job.devices)
    require_kind(export_dir, settings.kind)
    # After cross-validation, no row need be kept from the exported model for testing.
    corpus = kind.training.split(job.corpus, settings, test_fraction=0 if job.folds else settings.test_fraction)
    with explain_lost_workers(strategy), _open_run(job, strategy) as run, tempfile.TemporaryDirectory() as scratch:
        crossed = {} if job.folds is None else cross_validate(job.corpus, settings, job.folds, run, strategy)
        metrics = fit(corpus, settings, run, strategy, Path(scratch, "model"))
        if not is_chief(strategy):
            return None
        metrics = _write_metrics(run, {**metrics, **crossed}, started)
        _log.info("Checking the model as TF Serving will load it.")
        with timed("export check"):
            version = publish(Path(scratch, "model"), export_dir)
        if kind.maintained:
            with timed("comparison"):
                against = compare_with_last(version, corpus.test)
            metrics |= {"against": against} if against else {}
        return Outcome(run, _write_metrics(run, metrics, started), version)


def fit(
    corpus: Corpus, settings: Settings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> dict[str, Any]:
    """Trains on a corpus that its kind has split. The chief writes the model into `folder` and returns its scores."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        run = dataclasses.replace(run, cache=run.cache or scratch)
        metrics = KINDS[settings.kind].training.train(corpus, settings, run, strategy, folder)
    if is_chief(strategy) and KINDS[settings.kind].maintained:
        with timed("profile"):
            attach_profile(folder, corpus, run.records, metrics)
        calibration = read_metadata(folder)["calibration"]
        metrics["calibration"] = {"threshold": calibration["abstain_below"], "temperature": calibration["temperature"]}
    return _write_metrics(run, metrics, started) if is_chief(strategy) and run.reported else metrics


def preprocess(job: Job) -> RunFolder:
    """Writes the records that `train` will use for the same job."""
    training = KINDS[job.settings.kind].training
    corpus = training.split(job.corpus, job.settings, test_fraction=job.settings.test_fraction)
    with _open_run(job, tf.distribute.get_strategy(), keep_results=True) as run:
        training.prepare(corpus, job.settings, run)
    return run


def fit_quietly(corpus: Corpus, settings: Settings, folder: Path) -> dict[str, Any]:
    """Writes a model of all of a corpus's rows into `folder`, with no test split or report. Returns its scores."""
    corpus = KINDS[settings.kind].training.split(corpus, settings, test_fraction=0)
    with tempfile.TemporaryDirectory() as scratch:
        return fit(corpus, settings, RunFolder(scratch, reported=False), local_strategy(), folder)


def _write_metrics(run: RunFolder, metrics: dict[str, Any], started: float) -> dict[str, Any]:
    stages = dict(metrics.get("time", {}))
    for stage, seconds in stage_times().items():
        stages[stage] = round(stages.get(stage, 0) + seconds, 1)
    metrics = {**metrics, "time": stages, "seconds": round(time.perf_counter() - started, 1)}
    write_json(run.file("metrics.json"), metrics)
    return metrics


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
    path = os.path.expanduser(job.run_dir or os.path.join("runs", f"{job.name}-{digest}"))
    with contextlib.ExitStack() as stack:
        run = RunFolder(path, cache=stack.enter_context(tempfile.TemporaryDirectory()))
        if is_chief(strategy):
            if "://" not in path:
                os.makedirs(path, exist_ok=True)
                stack.enter_context(lock(path, announce=True))
            config = {**identity, "data": dataclasses.asdict(job.source), "export_dir": job.export_dir}
            run.begin(config, resume=job.resume, keep_results=keep_results)
        wait_for_workers(strategy)
        yield run
