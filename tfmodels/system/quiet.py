"""The one way to load TensorFlow without its start-up messages. The environment and stderr end as they began."""

import contextlib
import functools
import importlib
import logging
import os
import re
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Iterator
from typing import cast

# TensorFlow reads these once, as it loads.
_WHILE_LOADING = {"TF_CPP_MIN_LOG_LEVEL": "3", "GRPC_VERBOSITY": "NONE"}
_SET_BY_TENSORFLOW = (  # as it is imported
    "ENABLE_RUNTIME_UPTIME_TELEMETRY",
    "HDF5_PLUGIN_PATH",
    "TF2_BEHAVIOR",
    "TPU_ML_PLATFORM",
    "TPU_ML_PLATFORM_VERSION",
)
_MESSAGE = re.compile(rb"(?m)^(?:[IWE]\d{4} |[\d-]{10} [\d:.]+: [IWE] |WARNING: All log messages before absl).*\n")
_ONE_AT_A_TIME = threading.RLock()


@contextlib.contextmanager
def quietly(**variables: str) -> Iterator[None]:
    """Hides what TensorFlow prints while it loads inside this, unless TF_CPP_MIN_LOG_LEVEL is 0.

    Args:
        **variables: Further environment variables for it to find, if they are not set already.
    """
    with _ONE_AT_A_TIME, contextlib.ExitStack() as stack:
        if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0" and sys.__stderr__ is not None:
            variables = _WHILE_LOADING | variables
            stack.enter_context(_filtered_stderr())
            # Google's clients announce the end of their support for a Python. `catch_warnings` would also undo the
            # filters that the imported packages add.
            warnings.filterwarnings("ignore", category=FutureWarning, module=r"google\.")
            stack.callback(_remove_filter, warnings.filters[0])
        added = {name: value for name, value in variables.items() if name not in os.environ}
        # Only these are put back: any other change is the work of another thread.
        for name in (*added, *_SET_BY_TENSORFLOW):
            stack.callback(_restore_variable, name, os.environ.get(name))
        os.environ.update(added)
        yield


@functools.cache
def load_tensorflow() -> None:
    """Imports TensorFlow, and has it look for GPUs, which it complains about where there are none."""
    with quietly(KERAS_BACKEND="tensorflow"):
        importlib.import_module("tensorflow").config.list_physical_devices()
    logging.getLogger("tensorflow").addFilter(_is_not_our_retracing)


def _is_not_our_retracing(record: logging.LogRecord) -> bool:
    """Each fit traces its own functions once, which TensorFlow takes for retracing after five fits."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    ours = (name.startswith("tfmodels.") and name != __name__ for name in modules)
    return "triggered tf.function retracing" not in str(record.msg) or not any(ours)


def _remove_filter(entry: object) -> None:
    cast(list, warnings.filters)[:] = [each for each in warnings.filters if each is not entry]


def _restore_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


@contextlib.contextmanager
def _filtered_stderr() -> Iterator[None]:
    """Holds stderr back, and then prints all of it but the messages that come before TensorFlow heeds its log level."""
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            held.seek(0)
            os.write(2, _MESSAGE.sub(b"", held.read()))
