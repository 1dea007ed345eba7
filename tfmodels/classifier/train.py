"""The stages from a labelled corpus to a written, calibrated and scored classifier."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfmodels.classifier import report
from tfmodels.classifier.evaluation import baseline_scores, evaluate_rows, out_of_scope_scores
from tfmodels.classifier.inputs.distillation import require_fitting_teacher, write_taught
from tfmodels.classifier.inputs.states import write_states
from tfmodels.classifier.linear import blend_and_calibrate, linear_models
from tfmodels.classifier.signatures import ServedClassifier
from tfmodels.classifier.spelling import looks_foreign
from tfmodels.classifier.training.epochs import Epochs, Fit
from tfmodels.classifier.training.members import fit_members
from tfmodels.classifier.training.start import make_start
from tfmodels.data import splits
from tfmodels.data.audit import audit, require_classes
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import Servable, write_model
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import MULTILINGUAL_VECTORS, ClassifierSettings, exportable
from tfmodels.text.pretrained import PretrainedVectors, load_pretrained
from tfmodels.topics.records import Prepared, prepare
from tfmodels.topics.report import log_topics
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import chief_first, is_chief

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    """A classifier that is ready to be written.

    Attributes:
        served: The model.
        fits: How each of its networks was trained.
        held_out: The validation rows that it was calibrated on and did not train on.
        vectors: Where its word vectors came from.
    """

    served: ServedClassifier
    fits: list[Fit]
    held_out: Rows
    vectors: str


def split(corpus: Corpus, settings: ClassifierSettings, *, test_fraction: float) -> Corpus:
    """Checks the rows, and sets validation and test rows aside."""
    require_classes(corpus)
    if settings.teacher:
        require_fitting_teacher(settings.teacher, corpus)
    corpus = splits.split(corpus, validation_fraction=settings.validation_fraction, test_fraction=test_fraction)
    for finding in audit(corpus):
        warn(finding)
    sizes = (len(corpus.train), len(corpus.validation), len(corpus.test))
    _log.info("%s training, %s validation and %s test rows.", *(f"{size:,}" for size in sizes))
    return corpus


def train(
    corpus: Corpus, settings: ClassifierSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> dict[str, Any]:
    """Trains, going on from the run's checkpoints. The chief writes the model to `folder` and returns its scores."""
    with chief_first(strategy):
        prepared = prepare(corpus, settings, run)
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        log_topics(board, prepared.preprocessor, settings)
        if (fitted := fit(prepared, settings, run, strategy, board)) is None:
            return {}
        model = _write(fitted, prepared, settings, folder)
        scored = {"validation": fitted.held_out, "test": corpus.test}
        evaluations = {name: evaluate_rows(model, rows) for name, rows in scored.items() if len(rows)}
        metrics: dict[str, Any] = {name: evaluation.scores() for name, evaluation in evaluations.items()}
        if "test" in evaluations:
            metrics["test"] |= out_of_scope_scores(model, evaluations["test"], corpus.out_of_scope)
        baseline = None
        if evaluations and (run.reported or "test" in evaluations):
            last = [*evaluations][-1]
            baseline, scores = baseline_scores(corpus, scored[last], evaluations[last])
            metrics["baseline"] = {**scores, "split": last}
        if run.reported:
            report.log_results(board, prepared.preprocessor, fitted.fits[-1].member, evaluations, settings)
            report.write_report(run, model, prepared, scored, evaluations, baseline, fitted.fits, metrics)
        return metrics


def fit(
    prepared: Prepared, settings: ClassifierSettings, run: RunFolder, strategy: tf.distribute.Strategy, board: Board
) -> Fitted | None:
    """Trains the networks and the linear models, and calibrates their blend. Other workers than the chief get None."""
    corpus, preprocessor = prepared.corpus, prepared.preprocessor
    contextual = ContextualVectors(settings.vectors) if settings.contextual else None
    pretrained, source = None, "none"
    if settings.vectors != "none":  # beside contextual vectors, these only start the topic embeddings
        width = contextual.width if contextual else settings.vector_width
        loaded = load_pretrained(settings.vectors, preprocessor.vocabulary, width)
        pretrained, source = PretrainedVectors(loaded), loaded.source
    with chief_first(strategy):
        if contextual:
            write_states(corpus, settings, contextual, run)
        elif settings.teacher:
            write_taught(prepared, settings, run)
    records = run.file("states") if contextual else run.file("lessons") if settings.teacher else run.records
    epochs = Epochs(settings, make_start(prepared, pretrained, settings), strategy, run.checkpoints, board)
    fits, held_out = fit_members(epochs, corpus, records)
    if not is_chief(strategy):
        return None
    members = [fit.member for fit in fits]
    served = ServedClassifier(preprocessor, members, contextual or pretrained, multi_label=corpus.multi_label)
    foreign = source == MULTILINGUAL_VECTORS or looks_foreign(preprocessor.vocabulary)
    linear = linear_models(corpus, preprocessor.labels, epochs, held_out, foreign=foreign)
    blend_and_calibrate(served, linear, held_out, preprocessor.labels, epochs)
    return Fitted(served, fits, held_out, source)


def _write(fitted: Fitted, prepared: Prepared, settings: ClassifierSettings, folder: Path) -> ServedModel:
    served = fitted.served
    metadata = {
        "labels": prepared.preprocessor.labels,
        "multi_label": prepared.corpus.multi_label,
        "vectors": fitted.vectors,
        "calibration": dataclasses.asdict(served.calibration),
        "settings": exportable(settings),
    }
    signatures = {"serving_default": served.classify, "explain": served.explain}
    write_model(Servable(settings.kind, served.module, signatures, metadata), folder)
    return ServedModel(folder)
