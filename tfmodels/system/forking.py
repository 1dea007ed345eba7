"""What a forked process may do with TensorFlow. It inherits the thread pools without their threads, and would hang."""

import functools
import gc
import os
import sys
import weakref

from tfmodels.errors import TfmodelsError

OWN_POOLS = {"TF_OVERRIDE_GLOBAL_THREADPOOL": "1"}
"""Gives each session its own threads, if TensorFlow finds it in the environment as it makes its first device."""

_watched: weakref.WeakSet[object] = weakref.WeakSet()
# Deleting a session waits for its threads, so an inherited one is kept for good.
_inherited: set[object] = set()


@functools.cache
def pools_are_shared() -> bool:
    """Whether the program started TensorFlow before tfmodels could, without `OWN_POOLS`. Ask before starting it."""
    return _eager_runtime() is not None


def watch(session: object) -> None:
    """Notes something that owns threads, so that a forked child knows it as inherited and never deletes it."""
    _watched.add(session)


def is_inherited(session: object) -> bool:
    """Whether something that is watched was made before this process was forked."""
    return session in _inherited


def require_own_runtime(session: object = None) -> None:
    """Raises `TfmodelsError` if this session, or by default TensorFlow's eager runtime, was started before a fork."""
    if is_inherited(session or _eager_runtime()):
        raise TfmodelsError(
            "This process was forked from one in which TensorFlow was already running, and it would hang. Start it "
            'with spawn instead: multiprocessing.get_context("spawn"), or joblib\'s default backend.'
        )


def _eager_runtime() -> object:
    """Returns TensorFlow's eager context once it has started its threads. There is no public way to ask."""
    module = sys.modules.get("tensorflow.python.eager.context")
    context = getattr(module, "_context", None)
    return context if getattr(context, "_initialized", False) else None


def _inherit() -> None:
    _inherited.update(filter(None, [*_watched, _eager_runtime()]))
    if _inherited:
        gc.freeze()  # The parent's garbage may hold a tf.data iterator, and closing one waits for its threads too.


os.register_at_fork(after_in_child=_inherit)
