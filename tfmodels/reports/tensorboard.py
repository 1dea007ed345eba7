"""Writing a run's curves, tables, hyperparameters and embeddings for TensorBoard."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import api as hparams

from tfmodels.system.storage import write_bytes

_PROJECTOR_POINTS = 3000


class Board:
    """One run's TensorBoard log. Use it as a context manager.

    Args:
        folder: Where to write.
        enabled: False writes nothing, as on workers other than the chief.
    """

    def __init__(self, folder: str, *, enabled: bool = True):
        self._folder, self._enabled = folder, enabled
        self._writer = tf.summary.create_file_writer(folder) if enabled else tf.summary.create_noop_writer()
        self._projector = projector.ProjectorConfig()

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        """Adds a point to each named curve."""
        with self._writer.as_default(step=step):
            for name, value in values.items():
                tf.summary.scalar(name, value)
        self._writer.flush()

    def lines(self, name: str, lines: Iterable[str]) -> None:
        """Shows lines of plain text, as a code block, in which TensorBoard reads no Markdown or HTML."""
        block = "\n".join("    " + " ".join(line.splitlines()) for line in lines)
        with self._writer.as_default(step=0):
            tf.summary.text(name, block.encode(errors="replace"))

    def hyperparameters(self, settings: Mapping[str, Any], results: Mapping[str, float]) -> None:
        """Adds the run to the HParams table."""
        plain = {name: value if isinstance(value, int | float) else str(value) for name, value in settings.items()}
        with self._writer.as_default():
            hparams.hparams(plain)
        self.scalars(results, step=0)

    def embeddings(self, name: str, vectors: np.ndarray, labels: Sequence[str]) -> None:
        """Adds the first few thousand `[points, width]` vectors to the projector, under a name fit for a file."""
        if not self._enabled:
            return
        vectors = np.asarray(vectors[:_PROJECTOR_POINTS], "<f4")
        names = "".join((" ".join(label.split()) or "(empty)") + "\n" for label in labels[:_PROJECTOR_POINTS])
        entry = self._projector.embeddings.add(
            tensor_name=name, tensor_path=f"{name}.bytes", metadata_path=f"{name}.tsv", tensor_shape=vectors.shape
        )
        write_bytes(os.path.join(self._folder, entry.tensor_path), vectors.tobytes())
        write_bytes(os.path.join(self._folder, entry.metadata_path), names.encode(errors="replace"))
        projector.visualize_embeddings(self._folder, self._projector)
