"""Training a classifier, from a corpus that has been split to a written, calibrated and scored SavedModel."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier import logs, report
from tfmodels.classifier.batches import Feed
from tfmodels.classifier.calibration import calibrate, spelling_weight
from tfmodels.classifier.contextual import ContextualVectors
from tfmodels.classifier.evaluation import class_flags, evaluate_rows, out_of_scope_scores
from tfmodels.classifier.loop import Fit, Loop
from tfmodels.classifier.preprocessing import Preprocessor, shuffled
from tfmodels.classifier.signatures import ServedClassifier
from tfmodels.classifier.spelling import Spelling, looks_foreign
from tfmodels.classifier.start import Start, make_start, sample_weights
from tfmodels.classifier.states import write_states
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.reports.baseline import MAX_ROWS
from tfmodels.reports.tensorboard import Board
from tfmodels.serving.export import Servable, write_model
from tfmodels.serving.loading import ServedModel
from tfmodels.settings import MULTILINGUAL_VECTORS, ClassifierSettings, exportable
from tfmodels.text.pretrained import PretrainedVectors, load_pretrained
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, wait_for_workers

_log = logging.getLogger(__name__)


def train_classifier(
    corpus: Corpus,
    settings: ClassifierSettings,
    records: str,
    run: RunFolder,
    strategy: tf.distribute.Strategy,
    folder: Path,
    *,
    write_report: bool = True,
) -> dict[str, Any]:
    """Trains on finished records, going on from the run's checkpoints, and has the chief write the model.

    Args:
        corpus: The rows that the records were made from; calibration and scores need their raw texts.
        settings: The settings.
        records: The folder of the records and their preprocessor.
        run: Where checkpoints, logs and the report go.
        strategy: What to train under.
        folder: A new local folder for the SavedModel.
        write_report: Whether to fit the baseline and write report.html.

    Returns:
        The written model's scores, as metrics.json holds them; nothing on other workers.
    """
    preprocessor = Preprocessor.load(records)
    contextual = ContextualVectors(settings.vectors) if settings.contextual else None
    pretrained, source = None, "none"
    if settings.vectors != "none":  # beside contextual vectors, these only start the topic embeddings
        width = contextual.width if contextual else settings.vector_width
        loaded = load_pretrained(settings.vectors, preprocessor.vocabulary, width)
        pretrained, source = PretrainedVectors(loaded), loaded.source
    if contextual:
        if is_chief(strategy):
            write_states(corpus, settings, contextual, records, run.file("states"))
        wait_for_workers(strategy)
        records = run.file("states")

    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        logs.log_topics(board, preprocessor, settings)
        loop = Loop(settings, make_start(corpus, preprocessor, pretrained, settings), strategy, run.checkpoints, board)
        fits, held_out = _fit_members(loop, corpus, records)
        if not is_chief(strategy):
            return {}

        served = ServedClassifier(
            preprocessor, [fit.member for fit in fits], contextual or pretrained, multi_label=corpus.multi_label
        )
        foreign = source == MULTILINGUAL_VECTORS or looks_foreign(preprocessor.vocabulary)
        wants_spelling = foreign if settings.spelling is None else settings.spelling
        spelling = _fit_spelling(corpus, preprocessor, loop.start, settings) if wants_spelling else None
        _calibrate(served, spelling, held_out, preprocessor.labels, loop)
        metadata = {
            "labels": preprocessor.labels,
            "multi_label": corpus.multi_label,
            "vectors": source,
            "calibration": dataclasses.asdict(served.calibration),
            "settings": exportable(settings),
        }
        signatures = {"serving_default": served.classify, "explain": served.explain}
        write_model(Servable("classifier", served.module, signatures, metadata), folder)

        model, scored = ServedModel(folder), {"validation": held_out, "test": corpus.test}
        evaluations = {name: evaluate_rows(model, rows) for name, rows in scored.items() if len(rows)}
        metrics: dict[str, Any] = {name: evaluation.scores() for name, evaluation in evaluations.items()}
        if "test" in evaluations:
            metrics["test"] |= out_of_scope_scores(model, evaluations["test"], corpus.out_of_scope)
        if write_report:
            logs.log_results(board, preprocessor, fits[-1].member, evaluations, settings)
            metrics |= report.write_report(run, model, corpus, scored, evaluations, preprocessor, fits, metrics)
        return metrics


def _fit_members(loop: Loop, corpus: Corpus, records: str) -> tuple[list[Fit], Rows]:
    """Returns a fit for each topic level, and the validation rows that none of them trained on."""
    settings, validation = loop.settings, corpus.validation
    topics = settings.topics if settings.uses_topics else 0
    feed = Feed(records, len(loop.start.class_weights), topics, len(corpus.train))
    if settings.contextual:  # such records are large, and were shuffled when they were written
        feed = dataclasses.replace(feed, shuffle_rows=2000)
    refit_feed = None
    if settings.refit and len(validation):
        # Thresholds must come from rows that the final model has not seen, so half are kept where they are needed.
        needs_rows = corpus.multi_label or settings.target_precision or settings.coverage
        kept = sorted(shuffled(validation, settings.seed)[: len(validation) // 2]) if needs_rows else []
        rows = feed.rows + len(validation) - len(kept)
        refit_feed = dataclasses.replace(feed, rows=rows, splits=("train", "validation"), kept_aside=kept)
        validation = validation.take(kept)

    fits = []
    for level in ("word", "sentence", "both") if settings.topic_level == "ensemble" else (settings.topic_level,):
        suffix = f"-{level}" if settings.topic_level == "ensemble" else ""
        fit = loop.fit(f"training{suffix}", level, feed, settings.epochs, validate=bool(len(corpus.validation)))
        if refit_feed is not None:
            final = loop.fit(f"refit{suffix}", level, refit_feed, fit.best_epoch, validate=False)
            fit = dataclasses.replace(fit, member=final.member)
        fits.append(fit)
    return fits, validation


def _calibrate(
    served: ServedClassifier, spelling: Spelling | None, rows: Rows, labels: Sequence[str], loop: Loop
) -> None:
    """Sets the spelling model's weight, the temperature and the thresholds, from rows that nothing was trained on."""
    truth, weights, multi_label = class_flags(rows.labels or (), labels), sample_weights(rows), loop.start.multi_label
    logits = served.logits(rows.texts)
    if spelling is not None:
        served.add_spelling(spelling, 1.0)
        margins = served.logits(rows.texts) - logits
        weight = spelling_weight(logits, margins, truth, weights, multi_label=multi_label)
        served.add_spelling(spelling, weight)
        logits += weight * margins
    served.calibration = calibrate(logits, truth, weights, loop.settings, multi_label=multi_label)


def _fit_spelling(corpus: Corpus, preprocessor: Preprocessor, start: Start, settings: ClassifierSettings) -> Spelling:
    _log.info("Adding a model of spelling, for what word vectors miss in this language; see the spelling setting.")
    rows = corpus.train.take(shuffled(corpus.train, settings.seed)[:MAX_ROWS])
    truth = class_flags(rows.labels or (), preprocessor.labels)
    weights = start.row_weights(truth.astype(np.float32), sample_weights(rows).astype(np.float32)).numpy()
    return Spelling(rows.texts, truth, weights, settings.max_tokens, corpus.multi_label)
