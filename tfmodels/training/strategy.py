"""Choosing the tf.distribute strategy, a worker's place in it, and the batches of its replicas."""

import contextlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
import threadpoolctl

from tfmodels.errors import TfmodelsError, warn
from tfmodels.system import forking
from tfmodels.system.quiet import quietly

_log = logging.getLogger(__name__)


def make_strategy(devices: int | None = None, *, small_steps: bool = False) -> tf.distribute.Strategy:
    """Returns the strategy for the cluster in TF_CONFIG, or a local one. Call it before any other TensorFlow work.

    With `small_steps`, each local op and NumPy get one thread, since more would only spin while they wait for work.
    """
    if devices is not None and devices < 1:
        raise TfmodelsError(f"--devices must be at least 1; received {devices}.")
    if _describes_cluster(os.environ.get("TF_CONFIG", "")):
        if devices is not None:
            raise TfmodelsError("--devices cannot be used with TF_CONFIG: each worker trains on its GPUs or its CPU.")
        _log.info("Waiting for the other workers in TF_CONFIG.")
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    else:
        strategy = local_strategy(devices, **{"TF_NUM_INTRAOP_THREADS": "1"} if small_steps else {})
    if small_steps:
        threadpoolctl.threadpool_limits(1, "blas")
    _log.info("Training on %s.", _describe_devices(strategy))
    # TensorFlow's own complaint is among the messages that are hidden.
    wants_gpus = devices is None and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    if wants_gpus and shutil.which("nvidia-smi") and not tf.config.list_physical_devices("GPU"):
        warn(
            "This machine has an NVIDIA driver, but TensorFlow can use no GPU. In the tfmodels checkout, "
            '`pip install ".[gpu]"` installs CUDA; --verbose shows what is missing.'
        )
    return strategy


def local_strategy(devices: int | None = None, **variables: str) -> tf.distribute.Strategy:
    """Returns MirroredStrategy on `devices` logical CPU devices, on all GPUs, or on the CPU.

    If this starts TensorFlow's threads, they heed the environment `variables`, unless the user has set those.
    """
    forking.require_own_runtime()
    if devices is not None and devices > 1:
        cpu = tf.config.list_physical_devices("CPU")[0]
        if len(tf.config.get_logical_device_configuration(cpu) or ()) < devices:
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
    if not forking.pools_are_shared():
        with quietly(**forking.OWN_POOLS, **variables):  # so that the fitted model can answer in a forked child
            tf.config.list_logical_devices()
    if devices is None and tf.config.list_logical_devices("GPU"):
        return tf.distribute.MirroredStrategy()
    # The reduction is left to TensorFlow, so that logical devices meet the same collective ops as GPUs do.
    return tf.distribute.MirroredStrategy([f"CPU:{index}" for index in range(devices or 1)])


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


def _describe_devices(strategy: tf.distribute.Strategy) -> str:
    own = [tf.DeviceSpec.from_string(device) for device in strategy.extended.worker_devices]
    if own[0].device_type == "GPU":
        details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
        names = ", ".join(sorted({each.get("device_name", "unnamed") for each in details}))
        words = f"{len(own)} GPU{'s' if len(own) > 1 else ''} ({names})"
    else:
        words = "the CPU" if len(own) == 1 else f"{len(own)} logical CPU devices"
    in_all = strategy.num_replicas_in_sync
    return words if in_all == len(own) else f"{words}, with {in_all} devices in the cluster"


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


def input_context(strategy: tf.distribute.Strategy) -> tf.distribute.InputContext:
    """Returns this worker's place among those that read the records."""
    placed = strategy.experimental_distribute_values_from_function(lambda place: place.replica_id_in_sync_group)
    ids, replicas = strategy.experimental_local_results(placed), strategy.num_replicas_in_sync
    return tf.distribute.InputContext(replicas // len(ids), int(ids[0]) // len(ids), replicas)


def next_batches(strategy: tf.distribute.Strategy, batches: Iterator[Any]) -> Any:
    """Returns the next batch for each of this worker's replicas, in order, as `strategy.run` takes them."""
    return strategy.experimental_distribute_values_from_function(lambda _: next(batches))
