"""The state of a training loop, saved so that a stopped run can go on to the same result."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.system.storage import read_arrays, write_arrays
from tfmodels.training.strategy import is_chief, wait_for_workers


class Checkpoint:
    """One file that holds a loop's variables and its own arrays and counters, so they never disagree.

    Args:
        folder: The run's checkpoint folder.
        name: Which of the run's loops this is.
        variables: The tf.Variables to save and restore, in a fixed order.
        strategy: Every worker restores; only the chief writes.
    """

    def __init__(self, folder: str, name: str, variables: Sequence[tf.Variable], strategy: tf.distribute.Strategy):
        self._path = os.path.join(folder, f"{name}.npz")
        self._variables = {f"variable_{index}": variable for index, variable in enumerate(variables)}
        self._strategy = strategy

    def save(self, state: Mapping[str, Any]) -> None:
        """Replaces the file with the variables' values and `state`, whose values are numbers or arrays."""
        if is_chief(self._strategy):
            write_arrays(self._path, {**{name: value.numpy() for name, value in self._variables.items()}, **state})

    def restore(self) -> dict[str, np.ndarray] | None:
        """Assigns the variables and returns the saved state, or returns None if nothing was saved."""
        wait_for_workers(self._strategy)
        state = read_arrays(self._path) if tf.io.gfile.exists(self._path) else None
        wait_for_workers(self._strategy)
        if state is not None:
            for name, variable in self._variables.items():
                variable.assign(state.pop(name))
        return state
