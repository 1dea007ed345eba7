"""Fitting a classifier to finished records: its networks, the linear models beside them, and its calibration."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.classifier import logs
from tfmodels.classifier.batches import Feed
from tfmodels.classifier.calibration import blend_weight, calibrate
from tfmodels.classifier.contextual import ContextualVectors
from tfmodels.classifier.evaluation import class_flags
from tfmodels.classifier.loop import Fit, Loop
from tfmodels.classifier.phrases import Phrases
from tfmodels.classifier.preprocessing import Preprocessor, shuffled
from tfmodels.classifier.signatures import LinearModel, ServedClassifier
from tfmodels.classifier.spelling import Spelling, looks_foreign
from tfmodels.classifier.start import make_start, sample_weights
from tfmodels.classifier.states import EncodedTexts, write_states
from tfmodels.classifier.teacher import write_lessons
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.reports.baseline import MAX_ROWS
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import MULTILINGUAL_VECTORS, ClassifierSettings
from tfmodels.text.pretrained import PretrainedVectors, load_pretrained
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, wait_for_workers

_log = logging.getLogger(__name__)

_ROWS_TO_CHOOSE_ON = 300


class _Linear(NamedTuple):
    """A linear model with its usual weight, which stands where there are too few rows to choose another on."""

    model: LinearModel
    weight: float


@dataclass(frozen=True)
class Fitted:
    """A classifier that is ready to be written.

    Attributes:
        served: The model.
        preprocessor: Its vocabulary, topics and labels.
        fits: How each of its networks was trained.
        held_out: The validation rows that it was calibrated on and did not train on.
        vectors: Where its word vectors came from.
    """

    served: ServedClassifier
    preprocessor: Preprocessor
    fits: Sequence[Fit]
    held_out: Rows
    vectors: str


def fit_classifier(
    corpus: Corpus,
    settings: ClassifierSettings,
    records: str,
    run: RunFolder,
    strategy: tf.distribute.Strategy,
    board: Board,
    encoded: EncodedTexts,
) -> Fitted | None:
    """Trains on the corpus's records, going on from the run's checkpoints. Workers other than the chief get None."""
    preprocessor = Preprocessor.load(records)
    contextual = ContextualVectors(settings.vectors) if settings.contextual else None
    pretrained, source = None, "none"
    if settings.vectors != "none":  # beside contextual vectors, these only start the topic embeddings
        width = contextual.width if contextual else settings.vector_width
        loaded = load_pretrained(settings.vectors, preprocessor.vocabulary, width)
        pretrained, source = PretrainedVectors(loaded), loaded.source
    if contextual or settings.teacher:
        plain, records = records, run.file("states" if contextual else "lessons")
        if is_chief(strategy) and contextual:
            write_states(corpus, settings, contextual, encoded, plain, records)
        elif is_chief(strategy):
            write_lessons(corpus, settings, preprocessor, plain, records)
        wait_for_workers(strategy)

    logs.log_topics(board, preprocessor, settings)
    loop = Loop(settings, make_start(corpus, preprocessor, pretrained, settings), strategy, run.checkpoints, board)
    fits, held_out = _fit_members(loop, corpus, records)
    if not is_chief(strategy):
        return None

    members = [fit.member for fit in fits]
    served = ServedClassifier(preprocessor, members, contextual or pretrained, multi_label=corpus.multi_label)
    foreign = source == MULTILINGUAL_VECTORS or looks_foreign(preprocessor.vocabulary)
    linear = _linear_models(corpus, preprocessor.labels, loop, held_out, foreign=foreign)
    _calibrate(served, linear, held_out, preprocessor.labels, loop)
    return Fitted(served, preprocessor, fits, held_out, source)


def _fit_members(loop: Loop, corpus: Corpus, records: str) -> tuple[list[Fit], Rows]:
    """Returns a fit for each topic level, and the validation rows that none of them trained on."""
    settings, validation = loop.settings, corpus.validation
    topics = settings.topics if settings.uses_topics else 0
    taught = len(corpus.unlabeled) + settings.variants if settings.teacher else 0
    feed = Feed(records, len(loop.start.class_weights), topics, len(corpus.train) + taught)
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
    served: ServedClassifier, linear: Iterable[_Linear], rows: Rows, labels: Sequence[str], loop: Loop
) -> None:
    """Sets the linear models' weights, the temperature and the thresholds, from rows that nothing was trained on."""
    truth, weights, multi_label = class_flags(rows.labels or (), labels), sample_weights(rows), loop.start.multi_label
    logits = served.logits(rows.texts)
    for model, weight in linear:
        margins = served.margins(model, rows.texts)
        if _enough_to_choose_on(rows):
            weight = blend_weight(logits, margins, truth, weights, weight, multi_label=multi_label)
        if weight:
            served.add_linear(model, weight)
            logits += weight * margins
    served.calibration = calibrate(logits, truth, weights, loop.settings, multi_label=multi_label)


def _linear_models(
    corpus: Corpus, labels: Sequence[str], loop: Loop, held_out: Rows, *, foreign: bool
) -> Iterator[_Linear]:
    """Fits the models that may join the network."""
    settings, rows = loop.settings, corpus.train.take(shuffled(corpus.train, loop.settings.seed)[:MAX_ROWS])
    truth = class_flags(rows.labels or (), labels)
    weights = loop.start.row_weights(truth.astype(np.float32), sample_weights(rows).astype(np.float32)).numpy()
    if foreign if settings.spelling is None else settings.spelling:
        _log.info("Adding a model of spelling, for what word vectors miss in this language; see the spelling setting.")
        yield _Linear(Spelling(rows.texts, truth, weights, settings.max_tokens, corpus.multi_label), 6.0)
    # Naive Bayes hurts as often as it helps, so it joins only where validation rows can tell which.
    if settings.naive_bayes and not corpus.multi_label and _enough_to_choose_on(held_out):
        yield _Linear(Phrases(rows.texts, truth, weights, settings.max_tokens), 0.0625)


def _enough_to_choose_on(rows: Rows) -> bool:
    return int(np.count_nonzero(sample_weights(rows))) >= _ROWS_TO_CHOOSE_ON
