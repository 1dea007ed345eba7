"""What the estimators share: reading their inputs, and holding, pickling and exporting a fitted model."""

import numbers
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.corpus import Corpus
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.quiet import load_tensorflow
from tfmodels.settings import Settings, make_settings


class ExportedEstimator(BaseEstimator):
    """An estimator whose fitted state is a SavedModel, so that it answers exactly as its export will."""

    def export(self, folder: str | os.PathLike[str]) -> Path:
        """Checks the model and publishes it as the next numbered version in `folder`. Returns that version's path."""
        load_tensorflow()
        from tfmodels.exports.writing import publish

        check_is_fitted(self)
        with tempfile.TemporaryDirectory() as scratch:
            return publish(self._unpack(scratch), folder)

    def _fit(self, corpus: Corpus, settings: Settings) -> None:
        """Trains in a temporary run folder, adopts the model, and sets `metrics_`."""
        load_tensorflow()
        from tfmodels.runs import jobs

        with tempfile.TemporaryDirectory() as scratch:
            self.metrics_ = jobs.fit_quietly(corpus, settings, Path(scratch, "model"))
            self._adopt(ServedModel(Path(scratch, "model")))

    @classmethod
    def _from_model(cls, model: ServedModel) -> Self:
        """Returns the fitted estimator of an export. A subclass restores its arguments from the metadata."""
        estimator = cls()
        estimator._adopt(model)
        return estimator

    def _adopt(self, model: ServedModel) -> None:
        """Makes `model` the fitted state. A subclass sets its learned attributes here."""
        paths = (path for path in model.folder.rglob("*") if path.is_file())
        self._files = {path.relative_to(model.folder).as_posix(): path.read_bytes() for path in paths}
        self._loaded: ServedModel | None = model

    @property
    def _model(self) -> ServedModel:
        check_is_fitted(self)
        if self._loaded is None or self._loaded.inherited:
            with tempfile.TemporaryDirectory() as scratch:
                self._loaded = ServedModel(self._unpack(scratch))
        return self._loaded

    def _unpack(self, folder: str) -> Path:
        for name, content in self._files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return Path(folder)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_files")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_loaded": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array, tags.input_tags.string = False, True, True
        return tags


def settings_from(named: Mapping[str, Any], others: Mapping[str, Any] | None, random_state: Any) -> Settings:
    """Returns the settings for an estimator's arguments. A named one that is None takes the preset's value."""
    if not isinstance(random_state, numbers.Integral):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    given = {name: value for name, value in named.items() if value is not None}
    return make_settings({**given, "seed": random_state, **(others or {})})


def as_texts(texts: Iterable[Any], name: str = "X") -> list[str]:
    """Returns a list, array, Series or one-column table as a list of strings. A missing value is an empty text."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise TfmodelsError(f"{name} must be a list of texts; received one {type(texts).__name__}. Put it in a list.")
    if len(shape := getattr(texts, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise TfmodelsError(f"{name} must be one column of texts; received shape {shape}.")
        texts = np.asarray(texts, dtype=object)[:, 0]
    result = []
    for position, text in enumerate(texts):
        if not (isinstance(text, str | bytes) or is_missing(text)):
            raise TfmodelsError(f"{name} must hold strings; item {position} is of type {type(text).__name__}.")
        result.append(
            text.decode(errors="replace") if isinstance(text, bytes) else "" if is_missing(text) else str(text)
        )
    return result


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, numbers.Real) and value != value)
