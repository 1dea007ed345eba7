"""The classifier's batches, read from TFRecords with tf.data."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.records import schema, shards

_VALIDATION_BATCH = 256


class Batch(NamedTuple):
    """Packed texts: `[tokens]` ids; `[batch]` numbers, lengths and weights; topics; and `[batch, classes]` flags.

    A taught text has its teacher's probabilities in place of flags. `states` holds the tokens' contextual vectors end
    to end, or nothing.
    """

    rows: tf.Tensor
    ids: tf.Tensor
    lengths: tf.Tensor
    topics: tf.Tensor
    truth: tf.Tensor
    weights: tf.Tensor
    states: tf.Tensor


BATCH_SPEC = Batch(
    rows=tf.TensorSpec([None], tf.int64),
    ids=tf.TensorSpec([None], tf.int32),
    lengths=tf.TensorSpec([None], tf.int32),
    topics=tf.TensorSpec([None, None]),
    truth=tf.TensorSpec([None, None]),
    weights=tf.TensorSpec([None]),
    states=tf.TensorSpec([None]),
)


@dataclass(frozen=True)
class BatchReader:
    """The records that one fit reads.

    Attributes:
        folder: Where the records are.
        classes: The number of classes.
        topics: The number of topics in a record, which may be zero.
        rows: The number of rows to train on.
        splits: The splits to train on.
        kept_aside: The numbers of the rows, in the last split, that are not to be trained on.
        shuffle_rows: How many records the shuffle buffer holds.
    """

    folder: str
    classes: int
    topics: int
    rows: int
    splits: Sequence[str] = ("train",)
    kept_aside: Sequence[int] = ()
    shuffle_rows: int = 20_000

    def training(
        self, context: tf.distribute.InputContext, *, batch_size: int, steps: int, epochs: range, seed: int
    ) -> tf.data.Dataset:
        """Returns one worker's batches, each for one replica, for `steps` steps of each epoch.

        An epoch's order depends only on the seed and its number. It starts over to fill its last batches.
        """
        # With so few rows, a worker's own shards might be empty; each then reads them all, in an order of its own.
        sharded = self.rows >= shards.SHARDS * context.num_input_pipelines
        place = {"worker": context.input_pipeline_id, "workers": context.num_input_pipelines} if sharded else {}
        *whole, last = (shards.read_shards(self.folder, split, **place) for split in self.splits)
        last = last.filter(self._may_train_on) if whole or len(self.kept_aside) else last
        records = functools.reduce(tf.data.Dataset.concatenate, [*whole, last])
        rows = steps * batch_size // context.num_input_pipelines

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            epoch_seed = (number * context.num_input_pipelines + context.input_pipeline_id + 1) * 2**32 + seed
            return shards.shuffle(records, self.shuffle_rows, epoch_seed).repeat().take(rows)

        stream = tf.data.Dataset.range(epochs.start, epochs.stop).flat_map(epoch)
        return shards.read_ahead(stream.batch(context.get_per_replica_batch_size(batch_size)).map(self._parse), 4)

    def whole(self, split: str, most: int = -1) -> tf.data.Dataset:
        """Returns the batches of a split's first `most` rows, or of all, once and in order."""
        return shards.read_shards(self.folder, split).take(most).batch(_VALIDATION_BATCH).map(self._parse)

    def only(self, split: str, numbers: Sequence[int]) -> tf.data.Dataset:
        """Returns the batches of a split's rows that have these numbers, in the order in which they are stored."""
        records = shards.read_shards(self.folder, split).filter(lambda record: _is_among(record, numbers))
        return records.batch(_VALIDATION_BATCH).map(self._parse)

    def _parse(self, records: tf.Tensor) -> Batch:
        parsed, rows = schema.parse(records), tf.size(records)
        labels = parsed["labels"]
        flags = tf.math.unsorted_segment_sum(tf.one_hot(labels.values, self.classes), labels.value_rowids(), rows)
        return Batch(
            rows=parsed["row"],
            ids=tf.cast(parsed["ids"].values, tf.int32),
            lengths=parsed["ids"].row_lengths(),
            topics=tf.reshape(parsed["topics"].values, [rows, self.topics]),
            truth=flags + parsed["targets"].to_tensor(shape=[None, self.classes]),
            weights=parsed["weight"],
            states=tf.cast(tf.io.decode_raw(tf.strings.reduce_join(parsed["states"]), tf.float16), tf.float32),
        )

    def _may_train_on(self, record: tf.Tensor) -> tf.Tensor:
        usable = ~_is_among(record, self.kept_aside)
        if len(self.splits) == 1:
            return usable
        # A validation label that training never saw has no id.
        return usable & (tf.size(schema.parse(record[None])["labels"].values) > 0)


def _is_among(record: tf.Tensor, numbers: Sequence[int]) -> tf.Tensor:
    row = tf.io.parse_single_example(record, {"row": schema.FEATURES["row"]})["row"]
    flags = np.append(np.bincount(np.asarray(numbers, int)) > 0, False)
    return tf.gather(flags, tf.minimum(row, len(flags) - 1))
