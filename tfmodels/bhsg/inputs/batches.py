"""The tf.data pipeline that turns records into what one training step needs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.inputs.bags import Bags, keep_probabilities
from tfmodels.bhsg.inputs.records import SPLIT, Records
from tfmodels.errors import TfmodelsError
from tfmodels.records import schema
from tfmodels.records.shards import read_ahead, read_shards, shuffle
from tfmodels.settings import BHSGSettings

SPAN_NEGATIVES = 8
"""How many negative words the pairs of one span share. Their weight makes up `negatives` for each pair."""

_SHUFFLED_RECORDS = 20_000
_BATCH_TOKENS = 8192
_TRAINING_TOKENS = 6_000_000


class Batch(NamedTuple):
    """Some whole documents. Words are named by their column, which is their position in `words`.

    Attributes:
        rows: `[documents]` the documents' numbers.
        words: `[columns]` the distinct word ids.
        context_words: The first of those, as far as the spans reach.
        counts: `[documents, columns]` occurrences.
        positives: `[documents, columns]` layer one's term frequencies, as expected after subsampling.
        noise: `[columns]` the frequencies by which layer one's negatives are weighted.
        spans: `[spans, length]` layer two's tokens, end to end: those of `window_share` of the documents that
            survived subsampling.
        owners: `[spans, length]` which document each of those came from; -1 for padding.
        span_negatives: `[spans, SPAN_NEGATIVES]` layer two's negative words.
    """

    rows: tf.Tensor
    words: tf.Tensor
    context_words: tf.Tensor
    counts: tf.Tensor
    positives: tf.Tensor
    noise: tf.Tensor
    spans: tf.Tensor
    owners: tf.Tensor
    span_negatives: tf.Tensor

    def share(self, replica: tf.Tensor, replicas: int) -> "Batch":
        """Returns one replica's documents and spans. The gradients of all shares add up to the batch's."""
        divided = ("rows", "counts", "positives", "spans", "owners", "span_negatives")
        return self._replace(**{name: getattr(self, name)[replica::replicas] for name in divided})


@dataclass(frozen=True)
class Schedule:
    """How long training is. Every worker takes `steps` batches of `batch_size` documents in each epoch."""

    epochs: int
    steps: int
    batch_size: int


def plan(records: Records, settings: BHSGSettings, workers: int = 1) -> Schedule:
    """Returns the schedule: short texts get larger batches, and small corpora more epochs."""
    if records.documents < workers:
        raise TfmodelsError(f"{workers} workers cannot share {records.documents} texts. Train on one machine.")
    fitting = int(np.clip(_BATCH_TOKENS * records.documents / records.tokens, 16, 128))
    batch_size = min(settings.batch_size or fitting, records.documents // workers)
    epochs = settings.epochs or int(np.clip(round(_TRAINING_TOKENS / records.tokens), 10, 50))
    return Schedule(epochs, math.ceil(records.documents / (batch_size * workers)), batch_size)


def span_length(window: int) -> int:
    """Returns the tokens in a span. Pairs across two spans are left out, so a span is several windows long."""
    return 16 * math.ceil(3 * window / 16)


def make_batch(
    rows: tf.Tensor, ids: tf.RaggedTensor, keep: tf.Tensor, settings: BHSGSettings, seed: tf.Tensor
) -> Batch:
    """Builds the batch of `[documents, None]` int32 ids, given each word's `keep` probability and a `[2]` seed."""
    bags = Bags.of(ids)
    positives = bags.matrix(bags.weighted(keep, settings))
    # The documents come shuffled, so the first few are a fair sample. Their words are the first columns.
    sampled = ids.row_splits[
        tf.cast(tf.math.ceil(settings.window_share * tf.cast(bags.documents, tf.float32)), tf.int32)
    ]
    draws = tf.random.stateless_uniform([sampled], seed * [1, 2])
    kept = tf.where(draws < tf.gather(keep, ids.values[:sampled]))[:, 0]
    tokens, owners = tf.gather(bags.token_columns, kept), tf.gather(tf.cast(ids.value_rowids(), tf.int32), kept)
    length = span_length(settings.window)
    padding = [[0, length - tf.size(tokens) % length]]
    tokens = tf.pad(tokens, padding)
    places = tf.random.stateless_uniform(
        [tf.size(tokens) // length, SPAN_NEGATIVES], seed * [1, 2] + [0, 1], 0, tf.maximum(tf.size(kept), 1), tf.int32
    )
    return Batch(
        rows=rows,
        words=bags.words,
        context_words=bags.words[: tf.reduce_max(tokens) + 1],
        counts=bags.matrix(bags.counts),
        positives=positives,
        noise=tf.reduce_sum(positives, 0),
        spans=tf.reshape(tokens, [-1, length]),
        owners=tf.reshape(tf.pad(owners, padding, constant_values=-1), [-1, length]),
        span_negatives=tf.gather(tokens, places),
    )


def read_batches(
    records: Records, settings: BHSGSettings, schedule: Schedule, first_epoch: int, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """Returns one worker's batches from `first_epoch` on, each as a share for each of its replicas.

    An epoch's batches depend on the seed, the epoch and the worker alone, so a resumed run sees the same ones.
    """
    worker, workers = context.input_pipeline_id, context.num_input_pipelines
    replicas = context.num_replicas_in_sync // workers
    keep = tf.constant(keep_probabilities(records.vocabulary.counts, settings.subsampling))
    shards = read_shards(records.folder, SPLIT, worker=worker, workers=workers)

    def read_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        shuffled = shuffle(shards, _SHUFFLED_RECORDS, settings.seed + (epoch + 1) * 2**32)
        return shuffled.repeat().batch(schedule.batch_size).take(schedule.steps)

    def build(step: tf.Tensor, serialized: tf.Tensor) -> Batch:
        features = schema.parse(serialized)
        seed = tf.stack([tf.constant(settings.seed, tf.int64), step * workers + worker])
        return make_batch(tf.cast(features["row"], tf.int32), tf.cast(features["ids"], tf.int32), keep, settings, seed)

    epochs = tf.data.Dataset.range(first_epoch, schedule.epochs).flat_map(read_epoch)
    batches = epochs.enumerate(first_epoch * schedule.steps).map(build)
    if replicas > 1:
        batches = batches.flat_map(
            lambda batch: tf.data.Dataset.range(replicas).map(lambda i: batch.share(i, replicas))
        )
    return read_ahead(batches, 2 * replicas)
