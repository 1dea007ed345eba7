"""Bulk scoring with an exported model, as a Beam transform."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.utils.shared import Shared

from tfmodels.exports.loading import ServedModel, resolve_version
from tfmodels.orchestration.artifacts import local_copy

_BATCH_ROWS = 256


class Predict(beam.PTransform):
    """Turns each element into a pair: the element, and a dict of the model's outputs for it as plain Python values.

    Each worker process loads the model once.

    Args:
        model: An export folder or one version of it, which the workers can read. Under gs://, name a version.
        text: Returns an element's text. By default the elements are the texts.
        signature: The signature to run.
        outputs: The names of the outputs to compute; all by default.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        text: Callable[[Any], str | bytes] | None = None,
        signature: str = "serving_default",
        outputs: Sequence[str] | None = None,
    ):
        super().__init__()
        # The version is chosen here, so that all workers use one even if another is pushed while they run.
        folder = os.fspath(model) if "://" in os.fspath(model) else str(resolve_version(model).absolute())
        self._answer = _Answer(folder, text, signature, outputs)

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        """Applies the transform."""
        batches = elements | beam.BatchElements(min_batch_size=_BATCH_ROWS, max_batch_size=_BATCH_ROWS)
        return batches | beam.ParDo(self._answer)


class _Answer(beam.DoFn):
    def __init__(self, folder: str, text: Callable | None, signature: str, outputs: Sequence[str] | None):
        self._folder, self._text, self._signature, self._outputs = folder, text, signature, outputs
        self._shared = Shared()

    def setup(self) -> None:
        self._model = self._shared.acquire(self._load)

    def _load(self) -> ServedModel:
        with local_copy(self._folder) as folder:
            return ServedModel(folder)

    def process(self, batch: Any) -> Iterator[Any]:
        texts = batch if self._text is None else map(self._text, batch)
        outputs = self._model.run(texts, self._signature, self._outputs)
        columns = {name: np.asarray(values).tolist() for name, values in outputs.items()}
        for place, element in enumerate(batch):
            yield element, {name: column[place] for name, column in columns.items()}
