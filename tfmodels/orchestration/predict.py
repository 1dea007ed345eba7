"""Running models that may lie in an object store: from local copies, and in bulk as a Beam transform."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared
from tfx.dsl.io import fileio
from tfx.utils import io_utils

from tfmodels.exports.loading import GRAPH_FILE, METADATA_FILE, ServedModel, resolve_version

_BATCH_ROWS = 256


@contextlib.contextmanager
def local_copy(folder: str) -> Iterator[Path]:
    """Yields the folder if it is local, and else a temporary copy."""
    if "://" not in folder:
        yield Path(folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        io_utils.copy_dir(folder, os.path.join(scratch, "copy"))
        yield Path(scratch, "copy")


@contextlib.contextmanager
def local_export_dir(export_dir: str) -> Iterator[Path]:
    """Yields an export folder if it is local, and else a copy with its newest version and the others' metadata."""
    if "://" not in export_dir:
        yield Path(export_dir)
        return
    names = [name.rstrip("/") for name in fileio.listdir(export_dir)] if fileio.exists(export_dir) else []
    whole = [name for name in names if name.isdigit() and fileio.exists(f"{export_dir}/{name}/{GRAPH_FILE}")]
    with tempfile.TemporaryDirectory() as scratch:
        for name in whole:
            wanted = () if name == max(whole, key=int) else [METADATA_FILE]
            io_utils.copy_dir(f"{export_dir}/{name}", f"{scratch}/{name}", allow_regex_patterns=wanted)
        yield Path(scratch)


class Predict(beam.PTransform):
    """Turns each element into a pair: the element, and a dict of the model's outputs for it as plain Python values.

    Each worker process loads the model once.

    Args:
        model: An export folder or one version of it, which the workers can read. Under gs://, name a version.
        text: Returns an element's text, or for a model with features a dict of its inputs. By default, the element.
        signature: The signature to run.
        outputs: The names of the outputs to compute; all by default.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        text: Callable[[Any], Any] | None = None,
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
        columns = {name: values.tolist() for name, values in outputs.items()}
        for place, element in enumerate(batch):
            yield element, {name: column[place] for name, column in columns.items()}
