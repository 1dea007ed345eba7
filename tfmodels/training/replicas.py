"""Handing batches to a strategy's replicas, from one plain tf.data iterator on each worker.

TensorFlow's distributed iterator takes a second to trace. In 2.21 it also makes malloc return every large block to the
system at once, for the rest of the process, which then spends a third of its time on page faults.
"""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf


def input_context(strategy: tf.distribute.Strategy) -> tf.distribute.InputContext:
    """Returns this worker's place among those that read the records."""
    placed = strategy.experimental_distribute_values_from_function(lambda place: place.replica_id_in_sync_group)
    ids, replicas = strategy.experimental_local_results(placed), strategy.num_replicas_in_sync
    return tf.distribute.InputContext(replicas // len(ids), int(ids[0]) // len(ids), replicas)


def next_batches(strategy: tf.distribute.Strategy, batches: Iterator[Any]) -> Any:
    """Returns the next batch for each of this worker's replicas, in order, as `strategy.run` takes them."""
    return strategy.experimental_distribute_values_from_function(lambda _: next(batches))
