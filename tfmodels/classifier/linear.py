"""The linear models beside the network, and their weights."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmodels.classifier.calibration import blend_weight, calibrate
from tfmodels.classifier.evaluation import class_flags
from tfmodels.classifier.phrases import Phrases
from tfmodels.classifier.signatures import LinearModel, ServedClassifier
from tfmodels.classifier.spelling import Spelling
from tfmodels.classifier.training.epochs import Epochs
from tfmodels.classifier.training.start import sample_weights
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import shuffled
from tfmodels.reports.baseline import MAX_ROWS

_log = logging.getLogger(__name__)

_ROWS_TO_CHOOSE_ON = 300


class _Linear(NamedTuple):
    """A linear model with its usual weight, which stands where there are too few rows to choose another on."""

    model: LinearModel
    weight: float


def blend_and_calibrate(
    served: ServedClassifier, linear: Iterable[_Linear], rows: Rows, labels: Sequence[str], loop: Epochs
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


def linear_models(
    corpus: Corpus, labels: Sequence[str], loop: Epochs, held_out: Rows, *, foreign: bool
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
