"""Training the network of each topic level in one round, and its answers to the rows that the round held out."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfmodels.classifier.inputs.batches import BatchReader
from tfmodels.classifier.network import average_logits
from tfmodels.classifier.training.epochs import Epochs, Fit
from tfmodels.classifier.training.rounds import Round
from tfmodels.settings import ClassifierSettings


def fit_members(epochs: Epochs, round_: Round, reader: BatchReader, earlier: Sequence[Fit] = ()) -> list[Fit]:
    """Returns a fit for each topic level. Where an `earlier` fit has found its number of epochs, that is kept."""
    settings, fits = epochs.settings, []
    for place, level in enumerate(_levels(settings)):
        name = f"{round_.name}-{level}" if settings.topic_level == "ensemble" else round_.name
        if earlier:
            refit = epochs.fit(name, level, reader, earlier[place].best_epoch, validate=False)
            fits.append(dataclasses.replace(earlier[place], member=refit.member))
        else:
            count = settings.epochs if round_.stops_early else epochs.fixed_epochs(reader.rows)
            fits.append(epochs.fit(name, level, reader, count, validate=round_.stops_early))
    return fits


def member_logits(epochs: Epochs, batches: tf.data.Dataset) -> np.ndarray:
    """Returns the logits of the latest fits' mean probability, in the order of the rows' numbers."""
    each = [epochs.logits(level, batches) for level in _levels(epochs.settings)]
    return np.asarray(average_logits(each, epochs.start.multi_label))


def _levels(settings: ClassifierSettings) -> Sequence[str]:
    return ("word", "sentence", "both") if settings.topic_level == "ensemble" else (settings.topic_level,)
