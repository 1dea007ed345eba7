"""Reads and replaces the variables of a written model, leaving its graph as it is."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfmodels.exports.loading import read_metadata
from tfmodels.exports.revising import amend

_PREFIX = "variables/variables"


def variable_key(*attributes: str) -> str:
    """Returns the key of the variable that these attributes lead to, from the exported module."""
    return "/".join([*attributes, ".ATTRIBUTES", "VARIABLE_VALUE"])


def read_variables(folder: str | os.PathLike[str], keys: Iterable[str]) -> dict[str, np.ndarray]:
    """Returns some of a version's variables."""
    reader = tf.train.load_checkpoint(str(Path(folder, _PREFIX)))
    return {key: reader.get_tensor(key) for key in keys}


def replace_variables(folder: Path, values: Mapping[str, np.ndarray]) -> None:
    """Gives new values to variables of a model that is not yet published. Their shapes must be open in its graph."""
    types = tf.train.load_checkpoint(str(folder / _PREFIX)).get_variable_to_dtype_map()
    values = {**read_variables(folder, types.keys() - values.keys()), **values}
    with tempfile.TemporaryDirectory() as scratch, tf.device("CPU"):
        tensors = [tf.constant(value, types[key]) for key, value in values.items()]
        prefix = Path(scratch, _PREFIX)
        prefix.parent.mkdir()
        tf.raw_ops.SaveV2(
            prefix=str(prefix), tensor_names=[*values], shape_and_slices=[""] * len(values), tensors=tensors
        )
        del tensors
        files = {str(path.relative_to(scratch)): path.read_bytes() for path in prefix.parent.iterdir()}
    # A model written beside a GPU has a file for each device, which would keep the old values.
    listed = read_metadata(folder)["files"]
    stale = [name for name in listed if name.startswith(_PREFIX) and name not in files]
    amend(folder, {"files": {name: entry for name, entry in listed.items() if name not in stale}}, files)
    for name in stale:
        (folder / name).unlink()
