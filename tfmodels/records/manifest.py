"""The file that marks a folder of records as whole, and says what they were made from."""

import os
from typing import Any

import tensorflow as tf

from tfmodels.errors import TfmodelsError
from tfmodels.storage import read_json, write_json

RECORDS_FORMAT = 1

_NAME = "manifest.json"


def write_manifest(folder: str, key: str, content: dict[str, Any]) -> None:
    """Marks the records as whole. Call it last; `key` identifies the data and settings that they came from."""
    write_json(os.path.join(folder, _NAME), {"format_version": RECORDS_FORMAT, "key": key, **content})


def read_manifest(folder: str) -> dict[str, Any]:
    """Returns the manifest of whole records."""
    path = os.path.join(folder, _NAME)
    if not tf.io.gfile.exists(path):
        raise TfmodelsError(f"{folder} holds no finished records. Workers must share one --run-dir with the chief.")
    manifest = read_json(path)
    if manifest["format_version"] > RECORDS_FORMAT:
        raise TfmodelsError(f"{folder} was written by a newer tfmodels. Upgrade, or use another --run-dir.")
    return manifest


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
