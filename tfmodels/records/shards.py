"""Writing a split as sharded TFRecords, and reading it back with tf.data."""

import contextlib
import os
from collections.abc import Iterable

import tensorflow as tf

SHARDS = 8


def write_shards(folder: str, split: str, records: Iterable[bytes]) -> None:
    """Deals records in turn to the files `folder/SPLIT-0000N-of-00008.tfrecord`."""
    tf.io.gfile.makedirs(folder)
    paths = [os.path.join(folder, f"{split}-{shard:05d}-of-{SHARDS:05d}.tfrecord") for shard in range(SHARDS)]
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(tf.io.TFRecordWriter(path)) for path in paths]
        for position, record in enumerate(records):
            writers[position % SHARDS].write(record)


def shard_paths(folder: str, split: str) -> list[str]:
    """Returns a split's files, in order."""
    return [os.path.join(folder, name) for name in sorted(tf.io.gfile.listdir(folder)) if name.startswith(f"{split}-")]


def read_shards(folder: str, split: str, *, worker: int = 0, workers: int = 1) -> tf.data.Dataset:
    """Returns one worker's share of a split's serialized records. A single worker gets them in written order."""
    paths = shard_paths(folder, split)
    by_file = len(paths) % workers == 0
    paths = paths[worker::workers] if by_file else paths
    records = tf.data.Dataset.from_tensor_slices(paths).interleave(tf.data.TFRecordDataset, cycle_length=len(paths))
    return records if by_file else records.shard(workers, worker)


def read_ahead(batches: tf.data.Dataset, count: int) -> tf.data.Dataset:
    """Returns a training loop's batches, of which `count` are prepared while it works."""
    options = tf.data.Options()
    # There is nothing to tune, and closing an iterator can wait up to a minute for the tuner's thread to wake.
    options.autotune.enabled = False
    return batches.prefetch(count).with_options(options)


def shuffle(records: tf.data.Dataset, buffer_size: int, seed: tf.Tensor) -> tf.data.Dataset:
    """Shuffles records by a seed alone. `Dataset.shuffle` mixes in the program's global seed, if it set one.

    Args:
        records: The records.
        buffer_size: How many to hold at once.
        seed: The run's seed plus 2**32 times a pass's number, as int64. No two of these share an order.
    """
    spec = records.element_spec
    shuffled = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(records),
        buffer_size=buffer_size,
        # The offset and the factor give seed 0 the orders that its stored checkpoints were trained in.
        seed=87654321 + seed % 2**32,
        seed2=2 * (seed // 2**32),
        reshuffle_each_iteration=False,
        output_types=[spec.dtype],
        output_shapes=[spec.shape],
    )
    return tf.data.experimental.from_variant(shuffled, spec)
