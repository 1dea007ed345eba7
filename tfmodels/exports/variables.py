"""Reads and replaces the variables of a written model, leaving its graph as it is."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfmodels.exports.loading import describe_file, read_metadata
from tfmodels.exports.revising import write_metadata

_PREFIX = "variables/variables"


def variable_key(*attributes: str) -> str:
    """Returns the key of the variable that these attributes lead to, from the exported module."""
    return "/".join([*attributes, ".ATTRIBUTES", "VARIABLE_VALUE"])


def list_variables(folder: str | os.PathLike[str]) -> dict[str, tf.DType]:
    """Returns the type of each of a version's variables, by its key."""
    return tf.train.load_checkpoint(str(Path(folder, _PREFIX))).get_variable_to_dtype_map()


def read_variables(folder: str | os.PathLike[str], keys: Iterable[str]) -> dict[str, np.ndarray]:
    """Returns some of a version's variables."""
    reader = tf.train.load_checkpoint(str(Path(folder, _PREFIX)))
    return {key: reader.get_tensor(key) for key in keys}


def replace_variables(folder: Path, values: Mapping[str, np.ndarray]) -> None:
    """Gives new values to those of some variables that an unpublished model has. Their shapes must be open."""
    types = list_variables(folder)
    values = read_variables(folder, types.keys() - values.keys()) | {key: values[key] for key in values if key in types}
    # A model written beside a GPU has a file for each device, which would keep the old values.
    metadata = read_metadata(folder)
    for path in (folder / _PREFIX).parent.iterdir():
        path.unlink()
    with tf.device("CPU"):
        tensors = [tf.constant(value, types[key]) for key, value in values.items()]
        tf.raw_ops.SaveV2(
            prefix=str(folder / _PREFIX), tensor_names=[*values], shape_and_slices=[""] * len(values), tensors=tensors
        )
    files = {name: entry for name, entry in metadata["files"].items() if not name.startswith(_PREFIX)}
    files |= {str(path.relative_to(folder)): describe_file(path) for path in (folder / _PREFIX).parent.iterdir()}
    write_metadata(folder, metadata | {"files": files})
