"""TopCNN and TopLSTM as a scikit-learn classifier."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError
from tfmodels.estimators.base import ExportedEstimator, as_texts, is_missing, settings_from
from tfmodels.estimators.targets import Targets, read_targets, read_weights
from tfmodels.exports.loading import METADATA_FILE, ServedModel
from tfmodels.settings import DEFAULT_VECTORS, completed

_SETTING_NAMES = {"n_topics": "topics", "random_state": "seed"}


class TopicClassifier(ClassifierMixin, ExportedEstimator):
    """A text classifier that reads words together with their topics.

    `y` holds one label for each text, of any one type. For multi-label data it holds a list or set of labels for each
    text, or is a 0/1 matrix; `predict` answers in the same form. An argument left as None takes the preset's value.

    Args:
        model: "topcnn" or "toplstm".
        preset: "default", "paper" or "accurate".
        topic_level: "none", "word", "sentence", "both" or "ensemble".
        n_topics: The number of topics.
        topic_embedding: "random", "additive", "topical" or "joint".
        vectors: "auto", a hub id, a folder, a file of word vectors, or "none".
        epochs: The most epochs to train for.
        class_weight: "balanced", or a weight for each label.
        target_precision: Abstain so that this share of the answers is right on validation rows.
        coverage: Abstain so that this share of validation rows is answered.
        settings: Any other settings, by name.
        random_state: The seed.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        metrics_: The scores on the validation rows that `fit` set aside.
        calibration_: After `calibrate`, the threshold, coverage and precision "before" and "after" it.
    """

    def __init__(
        self,
        *,
        model: str = "topcnn",
        preset: str = "default",
        topic_level: str | None = None,
        n_topics: int | None = None,
        topic_embedding: str | None = None,
        vectors: str | None = None,
        epochs: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        target_precision: float | None = None,
        coverage: float | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ):
        self.model = model
        self.preset = preset
        self.topic_level = topic_level
        self.n_topics = n_topics
        self.topic_embedding = topic_embedding
        self.vectors = vectors
        self.epochs = epochs
        self.class_weight = class_weight
        self.target_precision = target_precision
        self.coverage = coverage
        self.settings = settings
        self.random_state = random_state

    def fit(
        self, X: Iterable[str], y: Any, sample_weight: Sequence[float] | None = None, *, unlabeled: Iterable[str] = ()
    ) -> Self:
        """Trains on texts and their labels. `unlabeled` texts go to the topic model, and to a teacher if any."""
        if self.model not in ("topcnn", "toplstm"):
            raise TfmodelsError(f"model must be topcnn or toplstm; received {self.model!r}.")
        named = {_SETTING_NAMES.get(name, name): value for name, value in self.get_params(deep=False).items()}
        by_class = named.pop("class_weight") if isinstance(self.class_weight, Mapping) else None
        settings = settings_from(named, named.pop("settings"), named.pop("seed"))

        texts = as_texts(X)
        targets, labels = read_targets(y, len(texts))
        rows = Rows(texts, labels, weights=read_weights(sample_weight, by_class, targets, labels))
        extra = as_texts(unlabeled, "unlabeled")
        self._fit(Corpus("y", rows, unlabeled=extra, multi_label=targets.form != "single"), settings)
        self.__dict__.pop("calibration_", None)
        # The export remembers the labels' type, so that `load` answers as this estimator does.
        metadata = {**self._model.metadata, "python_labels": targets.to_json()}
        self._files[METADATA_FILE] = json.dumps(metadata, indent=1).encode()
        self._use(targets)
        return self

    def predict(self, X: Iterable[str]) -> Any:
        """Returns each text's label, even where the model abstains; for multi-label data, its selected labels."""
        name = "selected" if self._model.metadata["multi_label"] else "label"
        answers = self._run(X, outputs=[name])[name]
        return answers if name == "label" else self._targets.from_flags(answers)

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """Returns `[texts, classes]` calibrated probabilities."""
        return self._run(X, outputs=["probabilities"])["probabilities"]

    def predict_details(self, X: Iterable[str]) -> dict[str, np.ndarray]:
        """Returns the served outputs: label, confidence, abstain, probabilities, labels and truncated."""
        return self._run(X)

    def explain(self, X: Iterable[str]) -> dict[str, np.ndarray]:
        """Returns each text's label, tokens, their weights for that label, and topics. Rows end in "" and 0."""
        return self._run(X, "explain")

    def calibrate(
        self,
        X: Iterable[str] = (),
        y: Any = None,
        *,
        out_of_scope: Iterable[str] = (),
        target_precision: float | None = None,
        coverage: float | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Sets a new temperature and threshold, as the `calibrate` command does, and says in `calibration_` how.

        Args:
            X: Recent texts that the model was not fitted on.
            y: Their labels. One that the model lacks marks a text as out of scope, and a missing one is left out.
            out_of_scope: Texts that belong to no class.
            target_precision: The share of answers that must be right on new texts like these.
            coverage: The share of the texts to answer.
            threshold: The confidence below which to abstain.
        """
        from tfmodels.upkeep.recalibration import Goal, recalibrate

        check_is_fitted(self)
        goal, rows = Goal(target_precision, coverage, threshold), _partly_labelled(X, y)[1]
        with tempfile.TemporaryDirectory() as scratch:
            source, target = self._unpack(os.path.join(scratch, "old")), Path(scratch, "new")
            self.calibration_ = recalibrate(source, target, rows, as_texts(out_of_scope, "out_of_scope"), goal)
            self._adopt(ServedModel(target))
        return self

    def review(
        self, X: Iterable[str], y: Any = None, *, find: str = "wrong", top: int | None = None
    ) -> dict[str, np.ndarray]:
        """Returns the `row`, `suggested` label and `confidence` of the texts to look at. It needs no `fit`.

        Args:
            X: The texts.
            y: Their labels, with None for those that have none yet.
            find: "wrong" for labels that are probably wrong, or "next" for the texts most worth labelling.
            top: How many; by default, up to 100.
        """
        from tfmodels.upkeep.review.rows import review

        targets, rows = _partly_labelled(X, y)
        encoder = None if (self.settings or {}).get("vectors", self.vectors) == "none" else DEFAULT_VECTORS
        found = review(rows, find, top, multi_label=targets.form != "single", encoder=encoder)
        values, suggested = dict(zip(targets.names, targets.classes.tolist(), strict=True)), []
        for names in found.suggested:
            labels = [values[name] for name in names]
            suggested.append(next(iter(labels), None) if targets.form == "single" else labels)
        return {"row": found.rows, "suggested": np.fromiter(suggested, object), "confidence": found.confidence}

    def score(self, X: Iterable[str], y: Any, sample_weight: Sequence[float] | None = None) -> float:
        """Returns the share of texts whose label, or whole set of labels, is right."""
        predicted = self.predict(X)
        if self._targets.form != "lists":
            return super().score(X, y, sample_weight)
        return float(np.average([set(a) == set(b) for a, b in zip(predicted, y, strict=True)], weights=sample_weight))

    def _run(self, X: Iterable[str], signature: str = "serving_default", outputs: Any = None) -> dict[str, np.ndarray]:
        """Returns a signature's outputs with labels of the user's type, and columns in the order of `classes_`."""
        results = self._model.run(as_texts(X), signature, outputs)
        if "label" in results:
            places = {name: place for place, name in enumerate(self._targets.names)}
            results["label"] = self.classes_[np.array([places[name] for name in results["label"]], int)]
        if "labels" in results:
            results["labels"] = np.tile(self.classes_, (len(results["labels"]), 1))
        served = self._model.metadata["labels"]
        columns = [served.index(name) if name in served else -1 for name in self._targets.names]
        for name in results.keys() & {"probabilities", "selected"}:  # a matrix's all-zero class is never served
            results[name] = np.pad(results[name], [(0, 0), (0, 1)])[:, columns]
        return results

    def _use(self, targets: Targets) -> None:
        self._targets, self.classes_ = targets, targets.classes

    @classmethod
    def _from_model(cls, model: ServedModel) -> Self:
        estimator, metadata = super()._from_model(model), model.metadata
        plain = {"classes": metadata["labels"], "form": "lists" if metadata["multi_label"] else "single"}
        estimator._use(Targets.from_json(metadata.get("python_labels", plain)))
        others = completed(metadata["settings"])
        names = estimator.get_params(deep=False).keys() - {"settings"}
        arguments = {name: others.pop(_SETTING_NAMES.get(name, name)) for name in names}
        return estimator.set_params(**arguments, settings=others)


def _partly_labelled(X: Iterable[str], y: Any) -> tuple[Targets, Rows]:
    """Returns the classes in `y`, and rows in which a missing or empty label is no label."""
    texts = as_texts(X)
    if y is None:
        return Targets(np.zeros(0, object), "single"), Rows(texts)
    if isinstance(y, str | bytes) or not isinstance(y, Iterable) or hasattr(y, "toarray") or getattr(y, "ndim", 1) > 1:
        targets, labels = read_targets(y, len(texts))
        return targets, Rows(texts, labels)
    if len(values := list(y)) != len(texts):
        raise TfmodelsError(f"X has {len(texts):,} texts but y has {len(values):,} labels.")
    given = {row: value for row, value in enumerate(values) if not (is_missing(value) or str(value) == "")}
    targets, labels = read_targets(list(given.values()), len(given))
    by_row = dict(zip(given, labels, strict=True))
    return targets, Rows(texts, [by_row.get(row, ()) for row in range(len(texts))])
