"""Small files beside the records, written whole or not at all, on any file system that tf.io.gfile knows."""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError


def write_bytes(path: str, content: bytes) -> None:
    """Writes a file beside `path`, then renames it."""
    tf.io.gfile.makedirs(os.path.dirname(path))
    with tf.io.gfile.GFile(f"{path}.partial", "wb") as file:
        file.write(content)
    tf.io.gfile.rename(f"{path}.partial", path, overwrite=True)


def read_bytes(path: str) -> bytes:
    """Reads a file."""
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        raise TfmodelsError(f"{path} is missing. Delete its folder and run again.") from None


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
