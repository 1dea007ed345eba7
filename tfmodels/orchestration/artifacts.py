"""Moving models between artifacts, which may be in an object store, and the local disk, where they are run."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from tfx.types import Artifact
from tfx.utils import io_utils, path_utils


def saved_model(model: Artifact) -> str:
    """Returns the folder of the SavedModel in a Trainer's output."""
    return path_utils.serving_model_dir(model.uri)


@contextlib.contextmanager
def local_copy(folder: str) -> Iterator[Path]:
    """Yields the folder if it is local, and else a temporary copy."""
    if "://" not in folder:
        yield Path(folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        io_utils.copy_dir(folder, os.path.join(scratch, "copy"))
        yield Path(scratch, "copy")


def split_file(examples: Artifact, split: str, name: str) -> str:
    """Returns the path of a file in one split of an Examples artifact, whose folder it makes."""
    folder = os.path.join(examples.uri, f"Split-{split}")
    tf.io.gfile.makedirs(folder)
    return os.path.join(folder, name)
