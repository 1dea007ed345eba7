"""TopCNN and TopLSTM as a scikit-learn classifier."""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.errors import TfmodelsError, warn
from tfmodels.estimators.base import ExportedEstimator, as_texts
from tfmodels.estimators.tables import add_labels, is_table, read_as_fitted, read_new
from tfmodels.estimators.targets import Targets, read_weights
from tfmodels.exports.batching import is_missing
from tfmodels.exports.loading import METADATA_FILE, ServedModel, inputs_of
from tfmodels.exports.targets import metadata_by_target
from tfmodels.system.quiet import load_tensorflow


class Details(dict[str, np.ndarray]):
    """A model's outputs by name, of which `pandas.DataFrame` can make a table."""

    def keys(self) -> Any:
        """Returns the names of those with one value for each text. pandas goes by this, and would refuse a matrix."""
        return {name: None for name, values in self.items() if values.ndim == 1}.keys()


@dataclass(kw_only=True, eq=False, repr=False)
class TopicClassifier(ClassifierMixin, ExportedEstimator):
    """A text classifier that reads words together with their topics.

    `X` is a list of texts, or a DataFrame of the text, any date of creation, and features. `y` may be a DataFrame too,
    with a column for each target. `predict` then gives a column for each, and `predict_proba` and `classes_` a list.

    Otherwise `y` holds one label for each text, of any one type. For multi-label data it holds a list or set of labels
    for each text, or is a 0/1 matrix; `predict` answers in the same form. An argument of None takes the preset's value.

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
        text_columns: Which columns of a DataFrame hold the text, if that is not evident.
        settings: Any other settings, by name.
        random_state: The seed.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        metrics_: The scores on the validation rows that `fit` set aside.
        calibration_: After `calibrate`, the threshold, coverage and precision "before" and "after" it.
    """

    _SETTING_NAMES: ClassVar = {"n_topics": "topics", "random_state": "seed"}
    _other_targets = cast(Sequence[Targets], ())  # Annotated, it would be an argument.

    model: str = "topcnn"
    preset: str = "default"
    topic_level: str | None = None
    n_topics: int | None = None
    topic_embedding: str | None = None
    vectors: str | None = None
    epochs: int | None = None
    class_weight: str | Mapping[Any, float] | None = None
    target_precision: float | None = None
    coverage: float | None = None
    text_columns: Sequence[str] | None = None
    settings: Mapping[str, Any] | None = None
    random_state: Any = 0

    def fit(
        self, X: Iterable[str], y: Any, sample_weight: Sequence[float] | None = None, *, unlabeled: Iterable[str] = ()
    ) -> Self:
        """Trains on texts and their labels. `unlabeled` texts go to the topic model, and to a teacher if any."""
        if self.model not in ("topcnn", "toplstm"):
            raise TfmodelsError(f"model must be topcnn or toplstm; received {self.model!r}.")
        by_class = self.class_weight if isinstance(self.class_weight, Mapping) else None
        settings = self._make_settings(class_weight=self.class_weight if by_class is None else None)

        corpus, targets = add_labels(read_new(X, self.text_columns), y, complete=True)
        first, *others = targets.values()
        rows = replace(corpus.rows, weights=read_weights(sample_weight, by_class, first, corpus.rows.labels) or ())
        extra = Rows(as_texts(unlabeled, "unlabeled"))
        parts = np.append(corpus.parts, [Part.UNLABELED if text.strip() else Part.UNUSED for text in extra.texts])
        self._fit(replace(corpus, name="y", rows=Corpus.of("", rows, extra).rows, parts=parts.astype(int)), settings)
        self.__dict__.pop("calibration_", None)
        # The export remembers the labels' type, so that `load` answers as this estimator does.
        metadata = self._model.metadata
        for own, each in zip((metadata, *metadata.get("other_targets", {}).values()), (first, *others), strict=True):
            own["python_labels"] = each.to_json()
        self._files[METADATA_FILE] = json.dumps(metadata, indent=1).encode()
        self._use([first, *others])
        return self

    def predict(self, X: Any) -> Any:
        """Returns each text's label, even where the model abstains; for multi-label data, its selected labels."""
        names = {prefix: "label" if each.form == "single" else "selected" for prefix, each in self._by_prefix().items()}
        found, answers = self._run(X, outputs=[prefix + name for prefix, name in names.items()]), []
        for prefix, each in self._by_prefix().items():
            answers.append(
                found[f"{prefix}label"] if each.form == "single" else each.from_flags(found[f"{prefix}selected"])
            )
        return np.stack([np.fromiter(column, object) for column in answers], axis=1) if answers[1:] else answers[0]

    def predict_proba(self, X: Any) -> Any:
        """Returns `[texts, classes]` calibrated probabilities."""
        names = [f"{prefix}probabilities" for prefix in self._by_prefix()]
        found = self._run(X, outputs=names)
        return [found[name] for name in names] if names[1:] else found[names[0]]

    def predict_details(self, X: Any) -> Any:
        """Returns the served outputs as `Details`; for a DataFrame of several columns, as one with the same index."""
        details = Details(self._run(X))
        return type(X)(details, index=X.index) if is_table(X) else details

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
        from tfmodels.classifier.calibration import Goal
        from tfmodels.upkeep.objections import Evidence
        from tfmodels.upkeep.recalibration import recalibrate

        check_is_fitted(self)
        goal, traffic = (
            Goal(target_precision, coverage, threshold),
            Corpus.of("X", read_as_fitted(X, self._model.metadata)),
        )
        traffic = add_labels(traffic, y, complete=False)[0]
        traffic = traffic.moved(traffic.numbers(Part.TRAIN), Part.TEST)
        traffic = replace(traffic, out_of_scope=as_texts(out_of_scope, "out_of_scope"))
        with tempfile.TemporaryDirectory() as scratch:
            source, target = self._unpack(Path(scratch, "old")), Path(scratch, "new")
            self.calibration_ = recalibrate(source, target, traffic, goal)
            self._adopt(ServedModel(target))
        if len(traffic.test):
            self._evidence = Evidence(traffic, traffic.numbers(Part.TEST))
        elif self._evidence and (outputs := self._evidence.outputs):  # they were answered under the old threshold
            own = metadata_by_target(self._model.metadata)
            abstain = {
                name: each["confidence"] < own[name]["calibration"]["abstain_below"] for name, each in outputs.items()
            }
            self._evidence = replace(
                self._evidence, outputs={n: {**outputs[n], "abstain": abstain[n]} for n in outputs}
            )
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
        load_tensorflow()
        from tfmodels.upkeep.review import review

        corpus, by_target = add_labels(read_new(X, self.text_columns), y, complete=False)
        if len(by_target) > 1:
            raise TfmodelsError("review takes one column of labels at a time.")
        (targets,) = by_target.values()
        encoder = None if (self.settings or {}).get("vectors", self.vectors) == "none" else "auto"
        found = review(corpus, find, top, encoder)
        values, suggested = dict(zip(targets.names, targets.classes.tolist(), strict=True)), []
        for names in found.suggested:
            labels = [values[name] for name in names]
            suggested.append(next(iter(labels), None) if targets.form == "single" else labels)
        return {"row": found.rows, "suggested": np.fromiter(suggested, object), "confidence": found.confidence}

    def score(self, X: Iterable[str], y: Any, sample_weight: Sequence[float] | None = None) -> float:
        """Returns the share of texts whose label, or whole set of labels, is right."""
        predicted = self.predict(X)
        if self._other_targets:
            pairs = (zip(*rows, strict=True) for rows in zip(predicted, np.asarray(y, object), strict=True))
            right = [
                all(is_missing(b) or (set(a) == set(b) if isinstance(a, list) else a == b) for a, b in row)
                for row in pairs
            ]
            return float(np.average(right, weights=sample_weight))
        if self._targets.form != "lists":
            return super().score(X, y, sample_weight)
        return float(np.average([set(a) == set(b) for a, b in zip(predicted, y, strict=True)], weights=sample_weight))

    def _run(self, X: Iterable[str], signature: str = "serving_default", outputs: Any = None) -> dict[str, np.ndarray]:
        """Returns a signature's outputs with labels of the user's type, and columns in the order of `classes_`."""
        model = self._model
        results = model.run(inputs_of(model, read_as_fitted(X, model.metadata)), signature, outputs)
        served = [own["labels"] for own in metadata_by_target(model.metadata).values()]
        pairs = dict(zip(self._by_prefix(), zip(self._by_prefix().values(), served, strict=True), strict=True))
        for prefix, (targets, labels) in (pairs | {"": (self._targets, served[0])}).items():
            targets.translate(results, prefix, labels)
        return results

    def _by_prefix(self) -> dict[str, Targets]:
        """Returns the targets by what the names of their outputs begin with."""
        served = metadata_by_target(self._model.metadata)
        names = [f"{name}_" for name in served] if self._other_targets else [""]
        return dict(zip(names, [self._targets, *self._other_targets], strict=True))

    def _use(self, targets: Sequence[Targets]) -> None:
        self._targets, *self._other_targets = targets
        self.classes_: Any = [each.classes for each in targets] if self._other_targets else self._targets.classes

    @classmethod
    def _from_model(cls, model: ServedModel) -> Self:
        estimator, described = super()._from_model(model), model.metadata
        each = [described, *described.get("other_targets", {}).values()]
        plain = [{"classes": own["labels"], "form": "lists" if own["multi_label"] else "single"} for own in each]
        estimator._use(
            [Targets.from_json(own.get("python_labels", other)) for own, other in zip(each, plain, strict=True)]
        )
        return estimator

    def _inherit(self, goal: Mapping[str, Any]) -> None:
        if goal and not self._model.metadata["calibration"]["goal"]:
            warn(f"As in the live version, the threshold is now set for {goal}. Give fit or calibrate another goal.")
            self.calibrate(**goal)
