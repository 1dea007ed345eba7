"""What a record holds: one text, as a tf.Example."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

FEATURES = {
    "row": tf.io.FixedLenFeature([], tf.int64),
    "ids": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
    "labels": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
    "topics": tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int32),
    "targets": tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int32),
    "weight": tf.io.FixedLenFeature([], tf.float32, default_value=1.0),
    "states": tf.io.FixedLenFeature([], tf.string, default_value=""),
}


def serialize(
    row: int, ids: np.ndarray, labels: Sequence[int] = (), topics: np.ndarray | None = None, weight: float = 1.0
) -> bytes:
    """Returns the record of one text.

    Args:
        row: Its position in its split.
        ids: Its words' ids.
        labels: Its classes' ids.
        topics: Its topic distribution p(z|s).
        weight: Its sample weight.
    """
    example = tf.train.Example()
    features = example.features.feature
    features["row"].int64_list.value.append(row)
    features["ids"].int64_list.value.extend(ids.tolist())
    if len(labels):
        features["labels"].int64_list.value.extend(labels)
    if topics is not None:
        features["topics"].float_list.value.extend(topics.tolist())
    if weight != 1:
        features["weight"].float_list.value.append(weight)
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


def row_number(record: bytes) -> int:
    """Returns a record's position in its split."""
    return tf.train.Example.FromString(record).features.feature["row"].int64_list.value[0]


def parse(records: tf.Tensor) -> dict[str, tf.Tensor | tf.RaggedTensor]:
    """Parses a batch of records into `[batch]` and ragged `[batch, None]` tensors, named as in `FEATURES`."""
    return tf.io.parse_example(records, FEATURES)
