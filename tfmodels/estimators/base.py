"""What the estimators share: reading their inputs, and holding, pickling, exporting and loading a model."""

import numbers
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

import tfmodels
from tfmodels.data.corpus import Corpus
from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations, versions
from tfmodels.exports.batching import is_missing
from tfmodels.exports.loading import ServedModel
from tfmodels.runs.kinds import kind_of
from tfmodels.settings import Settings, make_settings
from tfmodels.system.quiet import load_tensorflow


class ExportedEstimator(BaseEstimator):
    """An estimator whose fitted state is a SavedModel, so that it answers exactly as its export will.

    A subclass is a dataclass of its arguments, since scikit-learn wants an `__init__` that only stores them.
    """

    _SETTING_NAMES: ClassVar[Mapping[str, str]] = {}  # for the arguments that are named otherwise
    _evidence: Any = None  # Rows for the gate. They are the user's texts, so no pickle holds them.
    _parent: Path | None = None  # the version that it was loaded from, or has been exported as since
    _scores: Mapping[str, float] | None = None

    def export(self, folder: str | os.PathLike[str]) -> Path:
        """Publishes the model as the next numbered version in `folder`, and returns that version's path.

        Raises:
            HeldError: The gate has held it back, because it would break callers or is clearly worse than the live one.
        """
        load_tensorflow()
        from tfmodels.upkeep import gate

        with versions.staging(folder, self._model.kind) as staged:
            self._inherit(gate.live_goal(folder))
            parent = self._parent if self._parent and self._parent.exists() else None
            verdict = gate.submit(self._unpack(staged), "Python", self._evidence, parent=parent, scores=self._scores)
        self._parent = self._parent and verdict.version
        return verdict.require_live()

    def _inherit(self, goal: Mapping[str, Any]) -> None:
        """Takes over the live version's target precision or coverage, if this kind of model has one."""

    def _make_settings(self, **fixed: Any) -> Settings:
        """Returns the settings for the arguments, with `fixed` ones over them. One that is None takes the preset's."""
        named = {self._SETTING_NAMES.get(each.name, each.name): getattr(self, each.name) for each in fields(self)}
        named.pop("text_columns", None)  # which describes the data
        if not isinstance(named["seed"], numbers.Integral):
            named["seed"] = check_random_state(named["seed"]).randint(2**31 - 1)
        others = named.pop("settings") or {}
        given = {name: value for name, value in (named | fixed).items() if value is not None}
        return make_settings({**given, **others})

    def _fit(self, corpus: Corpus, settings: Settings) -> None:
        """Trains in a temporary run folder, adopts the model, and sets `metrics_`."""
        load_tensorflow()
        from tfmodels.runs import jobs

        with tempfile.TemporaryDirectory() as scratch:
            self.metrics_, self._evidence = jobs.fit_quietly(corpus, settings, Path(scratch, "model"))
            self._scores, self._parent = jobs.headline(self.metrics_), None
            self._adopt(ServedModel(Path(scratch, "model")))

    @classmethod
    def _from_model(cls, model: ServedModel) -> Self:
        """Returns the fitted estimator of an export, with the arguments that would train it again."""
        estimator, others = cls(), dict(model.metadata["settings"])
        names = estimator.get_params(deep=False).keys() - {"settings", "text_columns"}
        estimator.set_params(
            **{name: others.pop(cls._SETTING_NAMES.get(name, name)) for name in names}, settings=others
        )
        estimator._adopt(model)
        estimator._parent, estimator.metrics_ = model.folder.absolute(), model.metadata["metrics"]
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

    def _unpack(self, folder: str | Path) -> Path:
        for name, content in self._files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return Path(folder)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_files")

    def __getstate__(self) -> dict[str, Any]:
        return (
            super().__getstate__() | dict.fromkeys(("_loaded", "_evidence", "_parent")) | migrations.stamp("estimator")
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.upgrade("estimator", state, "The pickled estimator")
        super().__setstate__({name: value for name, value in state.items() if name != "format_version"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array, tags.input_tags.string = False, True, True
        return tags


def load(folder: str | os.PathLike[str]) -> Any:
    """Returns the fitted `TopicClassifier`, `BHSG` or `BitermTopicModel` of an export.

    `folder` is an export folder, whose newest version is used, or one version of it.
    """
    model = ServedModel(folder)
    return getattr(tfmodels, kind_of(model.metadata).estimator)._from_model(model)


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
