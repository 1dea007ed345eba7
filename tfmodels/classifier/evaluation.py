"""Scoring a classifier, exported or served, on labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tfmodels.data.corpus import Rows
from tfmodels.data.splits import shuffled
from tfmodels.exports.loading import ServedModel
from tfmodels.metrics import Answers, auroc, calibration_error, flagged, label_matrix, row_blocks, wilson_interval


@dataclass(frozen=True)
class Evaluation:
    """A model's answers to some rows.

    Attributes:
        classes: The model's labels, then those of the rows that it lacks, which it can only get wrong.
        answers: What it chose, beside the truth.
        top: `[rows]`, each row's most probable class.
        confidence: `[rows]`, the probability of that class.
        abstain: `[rows]` flags.
        truncated: How many texts were cut.
        multi_label: Whether the model selects any number of classes.
    """

    classes: Sequence[str]
    answers: Answers
    top: np.ndarray
    confidence: np.ndarray
    abstain: np.ndarray
    truncated: int
    multi_label: bool

    @property
    def top_is_true(self) -> np.ndarray:
        """`[rows]` flags: whether the most probable class is one of the row's labels."""
        return flagged(self.answers.truth, self.top)

    def scores(self) -> dict[str, Any]:
        """Returns the scores as metrics.json holds them. Accuracy counts every row, abstained on or not."""
        right, answered = self.top_is_true, ~self.abstain
        scores = {name: float(value) for name, value in self.answers.scores().items()}
        if not self.multi_label:
            del scores["micro_f1"]  # it is the accuracy
        uncovered = [name for name, rows in zip(self.classes, self.answers.truth.sum(axis=0), strict=True) if not rows]
        return {
            **scores,
            "accuracy_interval": wilson_interval(int(self.answers.correct.sum()), len(right)),
            "calibration_error": calibration_error(self.confidence, right),
            "coverage": float(answered.mean()),
            "precision_when_answering": float(right[answered].mean()) if answered.any() else None,
            "rows": len(right),
            "truncated": self.truncated,
            **({"classes_without_rows": uncovered} if uncovered else {}),
        }

    def by_class(self) -> dict[str, dict[str, float]]:
        """Returns each class's precision, recall, F1 and number of rows."""
        scores = self.answers.per_class()
        return {name: {key: column[n].item() for key, column in scores.items()} for n, name in enumerate(self.classes)}


def evaluate_rows(model: ServedModel, rows: Rows) -> Evaluation:
    """Runs the model on at least one labelled row."""
    return evaluate_outputs(answer(model, rows.texts), rows, model.metadata["labels"], model.metadata["multi_label"])


def answer(model: ServedModel, texts: Sequence[str]) -> dict[str, Any]:
    """Returns the outputs that `evaluate_outputs` takes, for at least one text. "selected" is sparse."""
    outputs = ["label", "confidence", "abstain", "truncated"]
    if not model.metadata["multi_label"]:
        return dict(model.run(texts, outputs=outputs))
    parts, selected = [], []
    for block in row_blocks(len(texts), len(model.metadata["labels"])):
        parts.append(model.run(texts[block], outputs=[*outputs, "selected"]))
        selected.append(sparse.csr_array(parts[-1].pop("selected")))
    joined = {name: np.concatenate([part[name] for part in parts]) for name in outputs}
    return {**joined, "selected": sparse.vstack(selected, format="csr")}


def evaluate_outputs(outputs: Mapping[str, Any], rows: Rows, labels: Sequence[str], multi_label: bool) -> Evaluation:
    """Sets a model's "label", "confidence", "abstain", "truncated" and any "selected" beside the rows' labels."""
    classes = [*labels, *sorted({name for names in rows.labels or () for name in names} - set(labels))]
    chosen = label_matrix([(label,) for label in outputs["label"]], classes)
    top = chosen.indices
    if multi_label:
        chosen = sparse.csr_array(outputs["selected"], copy=True)
        chosen.resize(len(rows), len(classes))
    answers = Answers(label_matrix(rows.labels or (), classes), chosen)
    cut = int(np.sum(outputs["truncated"]))
    return Evaluation(classes, answers, top, outputs["confidence"], outputs["abstain"], cut, multi_label)


def out_of_scope_scores(model: ServedModel, in_scope: Evaluation, texts: Sequence[str]) -> dict[str, float]:
    """Returns how well confidence tells texts of no class from the others (AUROC), and the share abstained on."""
    if not len(texts):
        return {}
    outputs = model.run(texts, outputs=["confidence", "abstain"])
    return {
        "out_of_scope_auroc": auroc(in_scope.confidence, outputs["confidence"]),
        "out_of_scope_abstained": float(outputs["abstain"].mean()),
    }


def baseline_scores(tasks: Sequence[tuple[Rows, Rows]], evaluation: Evaluation) -> tuple[Answers, dict[str, Any]]:
    """Returns the answers of TF-IDF and a linear SVM to the rows of an evaluation, and its name and scores.

    Args:
        tasks: Rows to learn from, and rows to answer. The latter make up the evaluation's, in order.
        evaluation: The model's answers.
    """
    from tfmodels.reports.baseline import MAX_ROWS, baseline_choices  # `evaluate` has no use for scikit-learn

    chosen = []
    for rows, new in tasks:
        train = rows.take(shuffled(rows, 0)[:MAX_ROWS])
        truth = label_matrix(train.labels or (), evaluation.classes)
        name, flags = baseline_choices(train.texts, truth, new.texts, multi_label=evaluation.multi_label)
        name += f", on {MAX_ROWS:,} of the training rows" if len(train) < len(rows) else ""
        chosen.append(flags)
    answers = Answers(evaluation.answers.truth, sparse.vstack(chosen))
    return answers, {"name": name, **{key: float(value) for key, value in answers.scores().items()}}
