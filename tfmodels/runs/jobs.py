"""From a corpus to a published model of any kind: the split, the run folder, training and the gate."""

import contextlib
import dataclasses
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfmodels.data.corpus import Corpus, Part
from tfmodels.data.source import Source
from tfmodels.exports import versions
from tfmodels.exports.revising import amend
from tfmodels.runs.cross_validation import cross_validate, merge_metrics, require_foldable
from tfmodels.runs.kinds import KINDS
from tfmodels.settings import Settings
from tfmodels.system.progress import stage_times, timed
from tfmodels.system.storage import lock, write_json
from tfmodels.training import tfrecords
from tfmodels.training.run_folder import RunFolder, Trained
from tfmodels.training.strategy import explain_lost_workers, is_chief, local_strategy, make_strategy, wait_for_workers
from tfmodels.upkeep import gate
from tfmodels.upkeep.objections import Evidence

_log = logging.getLogger(__name__)

_MEASURED_TEXTS, _CHARACTERS_A_TOKEN = 1000, 5
_SMALL_STEP = 50_000_000  # multiplications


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

    @property
    def has_small_steps(self) -> bool:
        """Whether it trains a small network on short texts, with no unlabelled ones for an encoder to teach."""
        texts = self.corpus.rows.texts[:: len(self.corpus.rows) // _MEASURED_TEXTS + 1]
        tokens = sum(map(len, texts)) / max(len(texts), 1) / _CHARACTERS_A_TOKEN
        return self.settings.step_work(tokens) < _SMALL_STEP and Part.UNLABELED not in self.corpus.parts


@dataclass(frozen=True)
class Outcome:
    """A finished run: its folder, the contents of its metrics.json, and what the gate made of its model."""

    run: RunFolder
    metrics: dict[str, Any]
    verdict: gate.Verdict


def train(job: Job) -> Outcome | None:
    """Trains and scores a model, and hands it to the gate. Workers other than the chief return None.

    The splitting and the training are in its kind's own module, such as `tfmodels.classifier.train`.
    """
    started, kind = start_clock(), job.settings.kind
    export_dir = job.export_dir or os.path.join("savedmodels", job.name)
    if job.folds is not None:
        require_foldable(job.settings)
    strategy = make_strategy(job.devices, small_steps=job.has_small_steps)
    versions.require_kind(export_dir, kind)
    settings, live = job.settings, versions.live_version(export_dir)
    # After cross-validation, no row need be kept from the exported model for testing.
    corpus = KINDS[kind].training.split(job.corpus, settings, test_fraction=0 if job.folds else settings.test_fraction)
    staging = versions.staging(export_dir, kind) if is_chief(strategy) else contextlib.nullcontext(Path())
    with explain_lost_workers(strategy), _open_run(job, strategy) as run, staging as staged:
        run = dataclasses.replace(run, live=live)
        crossed = {} if job.folds is None else cross_validate(job.corpus, settings, job.folds, run, strategy)
        trained = fit(corpus, settings, run, strategy, staged)
        if not is_chief(strategy):
            return None
        metrics = merge_metrics(trained.metrics, crossed)
        _log.info("Checking the model as TF Serving will load it.")
        with timed("gate"):
            evidence = gather_evidence(corpus, trained, job.source)
            verdict = gate.submit(staged, f"train on {corpus.name}", evidence, scores=headline(metrics))
        metrics |= {
            name: value for name, value in {"against": verdict.comparison, "held": verdict.reasons}.items() if value
        }
        return Outcome(run, write_metrics(run, metrics, started), verdict)


def preprocess(job: Job) -> RunFolder:
    """Writes the records that `train` will use for the same job."""
    training = KINDS[job.settings.kind].training
    corpus = training.split(job.corpus, job.settings, test_fraction=job.settings.test_fraction)
    with _open_run(job, tf.distribute.get_strategy(), keep_results=True) as run:
        training.prepare(corpus, job.settings, run)
    return run


def fit(corpus: Corpus, settings: Settings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path) -> Trained:
    """Trains on a corpus that its kind has split. The chief writes the model into `folder`."""
    with tempfile.TemporaryDirectory() as scratch:
        run = dataclasses.replace(run, cache=run.cache or scratch)
        trained = KINDS[settings.kind].training.train(corpus, settings, run, strategy, folder)
    if is_chief(strategy):  # The scores come from running the written model, so they can only be added to it.
        amend(folder, {"metrics": trained.metrics}, {})
    return trained


def fit_quietly(corpus: Corpus, settings: Settings, folder: Path) -> tuple[dict[str, Any], Evidence]:
    """Writes a model of all of a corpus's rows into `folder`, with no report. Returns its scores."""
    corpus = KINDS[settings.kind].training.split(corpus, settings, test_fraction=0)
    with tempfile.TemporaryDirectory() as scratch:
        trained = fit(corpus, settings, RunFolder(scratch, reported=False), local_strategy(), folder)
    return trained.metrics, gather_evidence(corpus, trained)


def gather_evidence(corpus: Corpus, trained: Trained, source: Source | None = None) -> Evidence:
    """Returns the rows that the gate can judge a new model on: those that it held out, or else its test rows."""
    if trained.held_out is None:
        return Evidence(corpus, corpus.numbers(Part.TEST), source=source)
    return Evidence(corpus, trained.held_out, trained.outputs, source)


def headline(metrics: dict[str, Any]) -> dict[str, Any]:
    """Returns the few scores of a run that an export folder's history keeps."""
    scores = metrics.get("test") or metrics.get("validation") or metrics.get("train") or {}
    return {name: scores[name] for name in ("accuracy", "macro_f1", "map", "coherence") if name in scores}


def start_clock() -> float:
    """Returns the time at which a run starts, and forgets the stages of earlier work in this process."""
    stage_times()
    return time.perf_counter()


def write_metrics(run: RunFolder, metrics: dict[str, Any], started: float) -> dict[str, Any]:
    """Writes metrics.json, with the time that the run and each of its stages took, and returns its contents."""
    metrics = {**metrics, "time": stage_times(), "seconds": round(time.perf_counter() - started, 1)}
    write_json(run.file("metrics.json"), metrics)
    return metrics


@contextlib.contextmanager
def _open_run(job: Job, strategy: tf.distribute.Strategy, *, keep_results: bool = False) -> Iterator[RunFolder]:
    """Yields the job's run folder, made ready, and locked against other processes on this machine."""
    identity = {"settings": dataclasses.asdict(job.settings), "folds": job.folds, "fingerprint": job.corpus.fingerprint}
    # The same job finds the same default folder again, to resume in or to reuse its records; any other gets its own.
    path = os.path.expanduser(job.run_dir or os.path.join("runs", f"{job.name}-{tfrecords.make_key(identity)[:8]}"))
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
