"""TFRecords: what a record holds, its shards, and the manifest that marks a folder of them as whole."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.system.progress import with_progress
from tfmodels.system.storage import read_json, write_json
from tfmodels.text.documents import Documents, StoredDocuments

SHARDS = 8
FEATURES = {
    "row": tf.io.FixedLenFeature([], tf.int64),
    "ids": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
    "labels": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
    "topics": tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int32),
    "values": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
    "shares": tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int32),
    "targets": tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int32),
    "states": tf.io.FixedLenFeature([], tf.string, default_value=""),
}

_NAME = "manifest.json"
_ROWS_AT_ONCE = 4096


def serialize(
    row: int,
    ids: np.ndarray,
    labels: Sequence[int] = (),
    topics: np.ndarray | None = None,
    values: Sequence[int] = (),
    shares: Sequence[float] = (),
    *,
    opening: int | None = None,
) -> bytes:
    """Returns the record of one row: its number, its words' and classes' ids, its topics p(z|s), and its `Cells`.

    The ids after the `opening` go under "rest", which a network does not parse.
    """
    example = tf.train.Example()
    features = example.features.feature
    features["row"].int64_list.value.append(row)
    features["ids"].int64_list.value.extend(ids[:opening].tolist())
    if opening is not None and len(ids) > opening:
        features["rest"].int64_list.value.extend(ids[opening:].tolist())
    if len(labels):
        features["labels"].int64_list.value.extend(labels)
    if len(values):
        features["values"].int64_list.value.extend(values)
        features["shares"].float_list.value.extend(shares)
    if topics is not None:
        features["topics"].float_list.value.extend(topics.tolist())
    return example.SerializeToString(deterministic=True)


def add_states(record: bytes, states: np.ndarray) -> bytes:
    """Returns a record with its tokens' `[tokens, width]` contextual vectors, stored as float16."""
    example = tf.train.Example.FromString(record)
    example.features.feature["states"].bytes_list.value.append(states.astype("<f2").tobytes())
    return example.SerializeToString(deterministic=True)


def add_targets(record: bytes, targets: np.ndarray) -> bytes:
    """Returns an unlabelled record with a teacher's probability for each class."""
    example = tf.train.Example.FromString(record)
    example.features.feature["targets"].float_list.value.extend(targets.tolist())
    return example.SerializeToString(deterministic=True)


def row_numbers(records: tf.Tensor) -> tf.Tensor:
    """Returns the numbers of the rows in a batch of records."""
    return tf.io.parse_example(records, {"row": FEATURES["row"]})["row"]


def parse(records: tf.Tensor) -> dict[str, tf.Tensor | tf.RaggedTensor]:
    """Parses a batch of records into `[batch]` and ragged `[batch, None]` tensors, named as in `FEATURES`."""
    return tf.io.parse_example(records, FEATURES)


def read_documents(folder: str, splits: Iterable[str], count: int) -> StoredDocuments:
    """Returns the words of `count` rows, by their numbers. A row that is in none of the splits has none."""
    wanted, numbers = {"row": FEATURES["row"], "ids": FEATURES["ids"], "rest": FEATURES["ids"]}, [np.zeros(0, int)]

    def blocks() -> Iterator[Documents]:
        batches = (batch for split in splits for batch in read_shards(folder, split).batch(_ROWS_AT_ONCE))
        for batch in with_progress(batches, "Reading records", "batch"):
            parsed = tf.io.parse_example(batch, wanted)
            numbers.append(parsed["row"].numpy())
            ids = tf.concat([parsed["ids"], parsed["rest"]], axis=1)
            yield Documents.from_lengths(ids.values.numpy(), ids.row_lengths().numpy())

    return StoredDocuments.of(blocks()).placed(np.concatenate(numbers), count)


def shard_paths(folder: str, split: str) -> list[str]:
    """Returns the files `folder/SPLIT-0000N-of-00008.tfrecord`."""
    return [os.path.join(folder, f"{split}-{shard:05d}-of-{SHARDS:05d}.tfrecord") for shard in range(SHARDS)]


def write_shards(folder: str, split: str, records: Iterable[bytes]) -> None:
    """Deals records in turn to a split's files."""
    tf.io.gfile.makedirs(folder)
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(tf.io.TFRecordWriter(path)) for path in shard_paths(folder, split)]
        for position, record in enumerate(records):
            writers[position % SHARDS].write(record)


def read_shards(folder: str, split: str, *, worker: int = 0, workers: int = 1) -> tf.data.Dataset:
    """Returns one worker's share of a split's serialized records. A single worker gets them in written order."""
    paths = [os.path.join(folder, name) for name in sorted(tf.io.gfile.listdir(folder)) if name.startswith(f"{split}-")]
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
        seed=seed % 2**32,
        seed2=seed // 2**32,
        reshuffle_each_iteration=False,
        output_types=[spec.dtype],
        output_shapes=[spec.shape],
    )
    return tf.data.experimental.from_variant(shuffled, spec)


def make_key(*causes: Any) -> str:
    """Returns a hash of all that some stored work depends on, given as JSON values."""
    return hashlib.sha256(json.dumps(causes).encode()).hexdigest()


def write_manifest(folder: str, key: str, content: dict[str, Any]) -> None:
    """Marks the records as whole. Call it last; `key` identifies the data and settings that they came from."""
    write_json(os.path.join(folder, _NAME), {**migrations.stamp("records"), "key": key, **content})


def read_manifest(folder: str) -> dict[str, Any]:
    """Returns the manifest of whole records."""
    path = os.path.join(folder, _NAME)
    if not tf.io.gfile.exists(path):
        raise TfmodelsError(f"{folder} holds no finished records. Workers must share one --run-dir with the chief.")
    return migrations.upgrade("records", read_json(path), folder)


def reuse_or_clear(folder: str, key: str) -> bool:
    """Returns whether the folder holds whole records made under `key`. If not, it is emptied for new ones."""
    path = os.path.join(folder, _NAME)
    if tf.io.gfile.exists(path):
        if read_manifest(folder)["key"] == key:
            return True
        tf.io.gfile.remove(path)  # first, so that half-deleted records never look whole
    if tf.io.gfile.exists(folder):
        tf.io.gfile.rmtree(folder)
    return False
