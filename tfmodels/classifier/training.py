"""Training a classifier, from a corpus that has been split to a written, calibrated and scored SavedModel."""

import dataclasses
import logging
from collections import Counter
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
from tfmodels.classifier.states import write_states
from tfmodels.classifier.topic_embeddings import initial_topic_embeddings
from tfmodels.classifier.trainer import Start
from tfmodels.classifier.word_table import initial_word_vectors
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError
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
        truth, weights = class_flags(held_out.labels or (), preprocessor.labels), _sample_weights(held_out)
        logits = served.logits(held_out.texts)
        foreign = source == MULTILINGUAL_VECTORS or looks_foreign(preprocessor.vocabulary)
        if settings.spelling or (settings.spelling is None and foreign):
            _log.info(
                "Adding a model of spelling, for what word vectors miss in this language; see the spelling setting."
            )
            spelling = _fit_spelling(corpus, preprocessor, loop.start, settings)
            served.add_spelling(spelling, 1.0)
            margins = served.logits(held_out.texts) - logits
            weight = spelling_weight(logits, margins, truth, weights, multi_label=corpus.multi_label)
            served.add_spelling(spelling, weight)
            logits += weight * margins
        served.calibration = calibrate(logits, truth, weights, settings, multi_label=corpus.multi_label)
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


def make_start(
    corpus: Corpus, preprocessor: Preprocessor, pretrained: PretrainedVectors | None, settings: ClassifierSettings
) -> Start:
    """Returns the starting vectors and the class weights."""
    vocabulary, model = preprocessor.vocabulary, preprocessor.topic_model
    texts = [corpus.train.texts[row] for row in shuffled(corpus.train, settings.seed)]
    documents = vocabulary.encode(texts, settings.max_tokens)
    seen = np.bincount(documents.ids, minlength=len(vocabulary)) > 0
    if settings.refit:
        seen[vocabulary.encode(corpus.validation.texts, settings.max_tokens).ids] = True
    vectors, learned = initial_word_vectors(vocabulary, pretrained, seen, settings)
    topic_embeddings = initial_topic_embeddings(model, vectors, documents, settings) if model else vectors[:0]
    class_weights = _class_weights(corpus.train, preprocessor, settings)
    return Start(vectors, learned, model, topic_embeddings, class_weights, corpus.multi_label)


def _fit_spelling(corpus: Corpus, preprocessor: Preprocessor, start: Start, settings: ClassifierSettings) -> Spelling:
    rows = corpus.train.take(shuffled(corpus.train, settings.seed)[:MAX_ROWS])
    truth = class_flags(rows.labels or (), preprocessor.labels)
    weights = start.row_weights(truth.astype(np.float32), _sample_weights(rows).astype(np.float32)).numpy()
    return Spelling(rows.texts, truth, weights, settings.max_tokens, corpus.multi_label)


def _class_weights(rows: Rows, preprocessor: Preprocessor, settings: ClassifierSettings) -> np.ndarray:
    """Returns a weight for each class, such that the rows' weights average one."""
    weights, labels = _sample_weights(rows), rows.labels or ()
    if not weights.any():
        raise TfmodelsError("Every training row has a weight of zero.")
    by_class = dict.fromkeys(preprocessor.labels, 1.0)
    if settings.class_weight == "balanced":
        sizes = Counter(name for names in labels for name in names)
        by_class = {name: 1 / sizes[name] for name in preprocessor.labels}
    least = min(by_class.values())
    mean = np.mean(weights * [max((by_class[name] for name in names), default=least) for names in labels])
    return (np.array(list(by_class.values())) / mean).astype(np.float32)


def _sample_weights(rows: Rows) -> np.ndarray:
    return np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
