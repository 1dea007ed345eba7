"""The classifier's batches, read from TFRecords with tf.data."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Corpus, Part
from tfmodels.text.encoder import EncodedTexts
from tfmodels.text.features import Cells
from tfmodels.text.layout import true_places
from tfmodels.topics.dataset import SPLITS, stored_order
from tfmodels.training import tfrecords

_ROWS_AT_ONCE = 256
_CENTRE_ROWS = 500


class Batch(NamedTuple):
    """Packed texts: `[tokens]` ids; `[batch]` numbers, lengths and weights; topics; and `[batch, classes]` flags.

    A text that a teacher has labelled has its probabilities in place of flags. `states` holds the tokens' contextual
    vectors end to end, or nothing, and `cells` the features.
    """

    rows: tf.Tensor
    ids: tf.Tensor
    lengths: tf.Tensor
    topics: tf.Tensor
    truth: tf.Tensor
    weights: tf.Tensor
    states: tf.Tensor
    cells: Cells


BATCH_SPEC = Batch(
    rows=tf.TensorSpec([None], tf.int64),
    ids=tf.TensorSpec([None], tf.int32),
    lengths=tf.TensorSpec([None], tf.int32),
    topics=tf.TensorSpec([None, None]),
    truth=tf.TensorSpec([None, None]),
    weights=tf.TensorSpec([None]),
    states=tf.TensorSpec([None]),
    cells=Cells(tf.TensorSpec([None, None], tf.int64), tf.TensorSpec([None, None])),
)


@dataclass(frozen=True)
class Dataset:
    """Some rows of a folder of records.

    Attributes:
        folder: Where the records are.
        classes: The number of classes.
        topics: The number of topics in a record, which may be zero.
        parts: For each row number, the `Part` in whose files it is.
        weights: For each row number, its weight in the loss.
        numbers: The rows to read.
        slots: A flag for each slot of the features: false to read it as blank.
        shuffle_rows: How many records the shuffle buffer holds.
    """

    folder: str
    classes: int
    topics: int
    parts: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray
    slots: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    shuffle_rows: int = 20_000

    def __len__(self) -> int:
        return len(self.numbers)

    def select(self, numbers: np.ndarray) -> Self:
        """Returns the dataset of other rows in the same folder."""
        return dataclasses.replace(self, numbers=numbers)

    def records(self, worker: int = 0, workers: int = 1) -> tf.data.Dataset:
        """Returns one worker's share of the serialized records, in the order in which they are stored."""
        parts, wanted = np.unique(self.parts[self.numbers]), np.isin(np.arange(len(self.parts)), self.numbers)
        splits = [tfrecords.read_shards(self.folder, SPLITS[part], worker=worker, workers=workers) for part in parts]
        records = splits[0]
        if splits[1:]:  # Later rows lie in files of their own, and must not all come at the end of an epoch.
            turns = np.random.default_rng(0).permutation(
                np.repeat(np.arange(len(parts)), np.bincount(self.parts)[parts])
            )
            choices = tf.data.Dataset.from_tensor_slices(turns)
            records = tf.data.Dataset.choose_from_datasets(splits, choices, stop_on_empty_dataset=False)
        if wanted[np.isin(self.parts, parts)].all():
            return records

        def keep_wanted(batch: tf.Tensor) -> tf.Tensor:  # A filter's call for each record would cost more than a step.
            return tf.gather(batch, true_places(tf.gather(wanted, tfrecords.row_numbers(batch))))

        return records.batch(_ROWS_AT_ONCE).map(keep_wanted).unbatch()

    def batches(self) -> tf.data.Dataset:
        """Returns the rows' batches, once."""
        return self.records().batch(_ROWS_AT_ONCE).map(self._parse)

    def cached_batches(self) -> Iterable[Batch]:
        """Returns the same, to be read many times: from memory, if they are no more than a shuffle buffer holds."""
        return list(self.batches()) if len(self) <= self.shuffle_rows else self.batches()

    def training(
        self, context: tf.distribute.InputContext, *, batch_size: int, steps: int, epochs: range, seed: int
    ) -> tf.data.Dataset:
        """Returns one worker's batches, each for one replica, for `steps` steps of each epoch.

        An epoch's order depends only on the seed and its number. It starts over to fill its last batches.
        """
        worker, workers = context.input_pipeline_id, context.num_input_pipelines
        # With so few rows, a worker's own shards might be empty; each then reads them all, in an order of its own.
        records = self.records(worker, workers) if len(self) >= tfrecords.SHARDS * workers else self.records()
        if len(self) <= self.shuffle_rows:  # Then the buffer holds them all anyway, and an epoch need open no file.
            records = tf.data.Dataset.from_tensor_slices(records.batch(len(self)).get_single_element())

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            shuffled = tfrecords.shuffle(records, self.shuffle_rows, (number * workers + worker + 1) * 2**32 + seed)
            return shuffled.repeat().take(steps * batch_size // workers)

        stream = tf.data.Dataset.range(epochs.start, epochs.stop).flat_map(epoch)
        return tfrecords.read_ahead(stream.batch(context.get_per_replica_batch_size(batch_size)).map(self._parse), 4)

    def with_states(self, corpus: Corpus, encoded: EncodedTexts, folder: str, key: str, seed: int) -> Self:
        """Centres the encoder, and returns a copy in `folder` whose records also hold their tokens' vectors."""
        encoder, texts = encoded.encoder, corpus.rows.texts

        def add_states(part: Part) -> Iterator[bytes]:
            for batch in tfrecords.read_shards(self.folder, SPLITS[part]).batch(_ROWS_AT_ONCE).as_numpy_iterator():
                each = encoded.states([texts[row] for row in tfrecords.parse(batch)["row"].numpy()])
                vectors = encoder.vectors(np.concatenate(each)).numpy()
                yield from map(tfrecords.add_states, batch, np.split(vectors, np.cumsum(list(map(len, each)))))

        if tfrecords.reuse_or_clear(folder, key):
            encoder.centre.assign(tfrecords.read_manifest(folder)["centre"])
        else:
            encoded.embed([texts[row] for row in self.numbers])  # fills the cache in the quickest order
            sample = stored_order(corpus, Part.TRAIN, seed)[:_CENTRE_ROWS]
            states = np.concatenate(encoded.states([texts[row] for row in sample]))
            encoder.centre.assign(states.sum(axis=0) / max(int(states.any(axis=1).sum()), 1))
            for part in corpus.labelled_parts:
                tfrecords.write_shards(folder, SPLITS[part], add_states(part))
            tfrecords.write_manifest(folder, key, {"centre": encoder.centre.numpy().tolist()})
        return dataclasses.replace(self, folder=folder, shuffle_rows=2000)  # such records are large

    def _parse(self, records: tf.Tensor) -> Batch:
        batch = _parser(self.classes, self.topics, len(self.slots))(records)
        cells = Cells(batch.cells.ids, batch.cells.shares * self.slots.astype(np.float32))
        return batch._replace(weights=tf.gather(self.weights.astype(np.float32), batch.rows), cells=cells)


@functools.lru_cache(4)
def _parser(classes: int, topics: int, slots: int) -> Callable[[tf.Tensor], Batch]:
    """Returns the function from records to a batch without weights. It is traced once for all of a run's fits."""

    def parse(records: tf.Tensor) -> Batch:
        parsed, rows = tfrecords.parse(records), tf.size(records)
        flags = tf.math.unsorted_segment_sum(
            tf.one_hot(parsed["labels"].values, classes), parsed["labels"].value_rowids(), rows
        )
        return Batch(
            rows=parsed["row"],
            ids=tf.cast(parsed["ids"].values, tf.int32),
            lengths=parsed["ids"].row_lengths(),
            topics=tf.reshape(parsed["topics"].values, [rows, topics]),
            truth=flags + parsed["targets"].to_tensor(shape=[None, classes]),
            weights=None,
            states=tf.cast(tf.io.decode_raw(tf.strings.reduce_join(parsed["states"]), tf.float16), tf.float32),
            cells=Cells(*(tf.reshape(parsed[name].values, [rows, slots]) for name in ("values", "shares"))),
        )

    return tf.function(parse, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
