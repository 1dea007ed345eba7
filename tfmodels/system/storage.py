"""Files that are written whole or not at all, on any file system that tf.io.gfile knows; and the one lock."""

import contextlib
import fcntl
import io
import json
import logging
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tfmodels.errors import TfmodelsError

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def lock(folder: str | os.PathLike[str], *, wait: bool = True, announce: bool = False) -> Iterator[bool]:
    """Locks a local folder, and yields whether it could: some network file systems have no locks.

    Args:
        folder: An existing folder. A process that is killed loses its lock.
        wait: Whether to wait for the lock if another holds it.
        announce: Whether to say so.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        won = False
        with contextlib.suppress(OSError):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    raise
                if announce:
                    _log.info("Waiting for the other run in %s to finish.", folder)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            won = True
        yield won
    finally:
        os.close(descriptor)


def write_bytes(path: str, content: bytes | Iterable[bytes]) -> None:
    """Writes a file or its parts beside `path`, then renames it. If that fails, what was at `path` is as it was."""
    import tensorflow as tf  # here, so that those who only lock need not load it

    tf.io.gfile.makedirs(os.path.dirname(path))
    try:
        with tf.io.gfile.GFile(f"{path}.partial", "wb") as file:
            for part in [content] if isinstance(content, bytes) else content:
                file.write(part)
        tf.io.gfile.rename(f"{path}.partial", path, overwrite=True)
    finally:
        remove(f"{path}.partial")


def read_bytes(path: str) -> bytes:
    """Reads a file."""
    import tensorflow as tf

    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        raise TfmodelsError(f"{path} is missing. Delete its folder and run again.") from None


def remove(path: str) -> None:
    """Deletes a file or a folder, if it exists."""
    import tensorflow as tf

    if tf.io.gfile.isdir(path):
        tf.io.gfile.rmtree(path)
    elif tf.io.gfile.exists(path):
        tf.io.gfile.remove(path)


def write_json(path: str, content: Any) -> None:
    """Writes indented JSON."""
    write_bytes(path, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace"))


def read_json(path: str) -> Any:
    """Reads a JSON file."""
    content = read_bytes(path)
    try:
        return json.loads(content)
    except ValueError as error:
        raise TfmodelsError(f"{path} is damaged: {error}.") from None


def write_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    """Writes named arrays as an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_bytes(path, buffer.getvalue())


def read_arrays(path: str) -> dict[str, np.ndarray]:
    """Reads an .npz file, which may hold no pickle."""
    content = read_bytes(path)
    try:
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise TfmodelsError(f"{path} is damaged ({error}). Delete it and run again.") from None
