"""The stages from a labelled corpus to a written, calibrated and scored classifier."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfmodels.classifier import report
from tfmodels.classifier.evaluation import (
    Evaluation,
    baseline_scores,
    evaluate_outputs,
    evaluate_rows,
    out_of_scope_scores,
)
from tfmodels.classifier.fitting import Fitted, fit_classifier
from tfmodels.classifier.inputs.distillation import require_fitting_teacher
from tfmodels.classifier.signatures import ServedClassifier
from tfmodels.classifier.training.rounds import held_out_rows
from tfmodels.data import splits
from tfmodels.data.audit import audit, require_classes
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import Servable, write_model
from tfmodels.progress import timed
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ClassifierSettings, exportable
from tfmodels.topics.records import Prepared, prepare
from tfmodels.topics.report import log_topics
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import chief_first, is_chief

_log = logging.getLogger(__name__)


MOST_CLASSES = 10_000


def split(corpus: Corpus, settings: ClassifierSettings, *, test_fraction: float) -> Corpus:
    """Checks the rows, and sets validation and test rows aside."""
    if settings.skip_empty:
        corpus = without_empty_texts(corpus)
    require_classes(corpus)
    if (classes := len({name for names in corpus.train.labels or () for name in names})) > MOST_CLASSES:
        raise TfmodelsError(
            f"{corpus.name} has {classes:,} classes, and the limit is {MOST_CLASSES:,}. Is --label-column right? To "
            "find similar texts, use --model bhsg."
        )
    if settings.teacher:
        require_fitting_teacher(settings.teacher, corpus)
    corpus = splits.split(
        corpus, validation_fraction=settings.validation_share(len(corpus.train)), test_fraction=test_fraction
    )
    for finding in audit(corpus):
        warn(finding)
    sizes = (len(corpus.train), len(corpus.validation), len(corpus.test))
    _log.info("%s training, %s validation and %s test rows.", *(f"{size:,}" for size in sizes))
    return corpus


def without_empty_texts(corpus: Corpus) -> Corpus:
    """Returns the corpus without its rows that have no text, and says how many there were."""
    parts = {name: getattr(corpus, name) for name in ("train", "validation", "test")}
    kept = {name: [row for row, text in enumerate(rows.texts) if text.strip()] for name, rows in parts.items()}
    total = sum(map(len, parts.values()))
    if len(corpus.train) and not kept["train"]:
        raise TfmodelsError(f"The training texts of {corpus.name} hold no words. Is --text-column right?")
    if not (empty := total - sum(map(len, kept.values()))):
        return corpus
    warn(f"{empty:,} of {total:,} rows have no text, and are left out.")
    return dataclasses.replace(corpus, **{name: rows.take(kept[name]) for name, rows in parts.items()})


def train(
    corpus: Corpus, settings: ClassifierSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> dict[str, Any]:
    """Trains, going on from the run's checkpoints. The chief writes the model to `folder` and returns its scores."""
    with timed("records"), chief_first(strategy):
        prepared = prepare(corpus, settings, run)
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        log_topics(board, prepared.preprocessor, settings)
        fitted = fit_classifier(prepared, settings, run, strategy, board)
        if not is_chief(strategy):
            return {}
        with timed("export"):
            model = _write(fitted, prepared, settings, folder)
        with timed("scores"):
            scored, evaluations, metrics = _score(model, fitted, corpus)
        with timed("report"):
            baseline = None
            if evaluations and (run.reported or "test" in evaluations):
                last = [*evaluations][-1]
                tasks = [(corpus.train, corpus.test)] if last == "test" else _held_out_tasks(fitted, corpus)
                baseline, scores = baseline_scores(tasks, evaluations[last])
                metrics["baseline"] = {**scores, "split": last}
            if run.reported:
                report.log_results(board, fitted.preprocessor, fitted.fits[-1].member, evaluations, settings)
                report.write_report(run, model, prepared, scored, evaluations, baseline, fitted.fits, metrics)
        return metrics


def serve(fitted: Fitted) -> ServedClassifier:
    """Returns a fitted classifier as functions of raw texts."""
    return ServedClassifier(
        fitted.preprocessor,
        [fit.member for fit in fitted.fits],
        fitted.linear,
        fitted.weights,
        fitted.familiarity,
        fitted.calibration,
        fitted.pretrained,
        fitted.contextual,
    )


def _write(fitted: Fitted, prepared: Prepared, settings: ClassifierSettings, folder: Path) -> ServedModel:
    served, preprocessor = serve(fitted), fitted.preprocessor
    metadata = {
        "labels": preprocessor.labels,
        "multi_label": prepared.corpus.multi_label,
        "columns": prepared.corpus.columns,
        "vectors": fitted.pretrained.source if fitted.pretrained else "none",
        "top_words": preprocessor.topics.get("top_words", []),
        "blend": fitted.weights,
        "calibration": dataclasses.asdict(fitted.calibration),
        "learned_validation": settings.refit,
        "settings": exportable(settings),
    }
    signatures = {"serving_default": served.classify, "explain": served.explain, "features": served.features}
    brief = {"label": ("label", "confidence", "abstain", "truncated")}
    write_model(Servable(settings.kind, served.module, signatures, metadata, parts=brief), folder)
    return ServedModel(folder)


def _score(
    model: ServedModel, fitted: Fitted, corpus: Corpus
) -> tuple[dict[str, Rows], dict[str, Evaluation], dict[str, Any]]:
    """Returns the validation and test rows, the answers to them, and their scores."""
    labels, out_of_fold = model.metadata["labels"], len(fitted.rounds) > 1 and not len(corpus.validation)
    rows = held_out_rows(fitted.rounds)
    held_out = corpus.train.take(rows) if out_of_fold else corpus.validation.take(rows - len(corpus.train))
    scored = {name: rows for name, rows in {"validation": held_out, "test": corpus.test}.items() if len(rows)}
    evaluations = {}
    for name, part in scored.items():
        if name == "validation" and out_of_fold:  # the export has learned from these rows
            evaluations[name] = evaluate_outputs(fitted.held_out, part, labels, corpus.multi_label)
        else:
            evaluations[name] = evaluate_rows(model, part)
    metrics: dict[str, Any] = {name: evaluation.scores() for name, evaluation in evaluations.items()}
    if out_of_fold:
        metrics["validation"]["out_of_fold"] = True
    if "test" in evaluations:
        metrics["test"] |= out_of_scope_scores(model, evaluations["test"], corpus.out_of_scope)
    return scored, evaluations, metrics


def _held_out_tasks(fitted: Fitted, corpus: Corpus) -> list[tuple[Rows, Rows]]:
    """Returns the rows that each round learned from and held out, for the baseline to do the same."""
    if len(corpus.validation):
        return [(corpus.train, corpus.validation.take(fitted.rounds[-1].held_out - len(corpus.train)))]
    return [(corpus.train.take(each.learned), corpus.train.take(each.held_out)) for each in fitted.rounds[:-1]]
