"""Choosing the tf.distribute strategy, and a worker's place in it."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator

import tensorflow as tf

from tfmodels.errors import TfmodelsError

_log = logging.getLogger(__name__)


def make_strategy(devices: int | None = None) -> tf.distribute.Strategy:
    """Returns the strategy for the cluster in TF_CONFIG, or a local one. Call it before any other TensorFlow work."""
    if devices is not None and devices < 1:
        raise TfmodelsError(f"--devices must be at least 1; received {devices}.")
    if _describes_cluster(os.environ.get("TF_CONFIG", "")):
        if devices is not None:
            raise TfmodelsError("--devices cannot be used with TF_CONFIG: each worker trains on its GPUs or its CPU.")
        _log.info("Waiting for the other workers in TF_CONFIG.")
        return tf.distribute.MultiWorkerMirroredStrategy()
    return local_strategy(devices)


def local_strategy(devices: int | None = None) -> tf.distribute.Strategy:
    """Returns MirroredStrategy on `devices` logical CPU devices, on all GPUs, or on the CPU."""
    if devices is None and tf.config.list_physical_devices("GPU"):
        return tf.distribute.MirroredStrategy()
    if devices is not None and devices > 1:
        cpu = tf.config.list_physical_devices("CPU")[0]
        if len(tf.config.get_logical_device_configuration(cpu) or ()) < devices:
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
    return tf.distribute.MirroredStrategy(
        [f"CPU:{index}" for index in range(devices or 1)], tf.distribute.ReductionToOneDevice()
    )


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that writes records, checkpoints, logs and the export."""
    return bool(strategy.extended.should_checkpoint)


def agree(strategy: tf.distribute.Strategy, value: float) -> float:
    """Returns the workers' mean of a value that each computed, so that all take the same decision on it."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return value
    return float(strategy.reduce("MEAN", strategy.run(lambda: tf.constant(value, tf.float64)), axis=None))


def wait_for_workers(strategy: tf.distribute.Strategy) -> None:
    """Returns once every worker has called it, so that all can read what the chief has written."""
    agree(strategy, 0.0)


@contextlib.contextmanager
def chief_first(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Has the chief run the block before the other workers do, so that they find what it wrote and reuse it."""
    if not is_chief(strategy):
        wait_for_workers(strategy)
    yield
    if is_chief(strategy):
        wait_for_workers(strategy)


@contextlib.contextmanager
def explain_lost_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Turns the errors that follow another worker's death into one that says what to do."""
    errors = tf.errors
    try:
        yield
    except (errors.UnavailableError, errors.AbortedError, errors.CancelledError, errors.DeadlineExceededError) as error:
        if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
            raise
        raise TfmodelsError("Another worker has stopped. Start all of them again with --resume.") from error


def _describes_cluster(tf_config: str) -> bool:
    try:
        config = json.loads(tf_config or "{}")
        if not config.get("cluster"):
            return False
        config["cluster"][config["task"]["type"]][config["task"]["index"]]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TfmodelsError(
            'TF_CONFIG must be JSON like {"cluster": {"worker": ["a:2222", "b:2222"]}, '
            f'"task": {{"type": "worker", "index": 0}}}}; received {tf_config!r}.'
        ) from None
    return sum(map(len, config["cluster"].values())) > 1
