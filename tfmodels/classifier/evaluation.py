"""Scoring a classifier, exported or served, on labelled rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tfmodels.classifier.target import Target
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.dates import format_date
from tfmodels.data.splits import Fold
from tfmodels.exports.loading import ServedModel, inputs_of
from tfmodels.scoring.metrics import (
    CELLS_AT_ONCE,
    Answers,
    auroc,
    calibration_error,
    flagged,
    label_matrix,
    row_blocks,
    wilson_interval,
)
from tfmodels.system.progress import with_progress

_ROWS_AT_ONCE = 10_000
_BASELINE_CHARACTERS = 100_000_000


@dataclass(frozen=True)
class Evaluation:
    """A model's answers to some rows.

    Attributes:
        rows: The rows.
        classes: The model's labels, then those of the rows that it lacks, which it can only get wrong.
        answers: What it chose, beside the truth.
        top: `[rows]`, each row's most probable class, or -1 where the model gives no label.
        confidence: `[rows]`, the probability of that class.
        abstain: `[rows]` flags.
        truncated: How many texts were cut.
        target: What the model is asked.
    """

    rows: Rows
    classes: Sequence[str]
    answers: Answers
    top: np.ndarray
    confidence: np.ndarray
    abstain: np.ndarray
    truncated: int
    target: Target

    @property
    def top_is_true(self) -> np.ndarray:
        """`[rows]` flags: whether the most probable class is one of the row's labels."""
        return flagged(self.answers.truth, self.top)

    def scores(self) -> dict[str, Any]:
        """Returns the scores as metrics.json holds them. Accuracy counts every row, abstained on or not."""
        right, answered = self.top_is_true, ~self.abstain
        scores = {
            name: float(value) for name, value in self.answers.scores().items() if name in self.target.score_names
        }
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
    return evaluate_outputs(answer(model, rows), rows, Target.of_export(model.metadata))


def evaluate_held_out(outputs: Mapping[str, Any], numbers: np.ndarray, corpus: Corpus, target: Target) -> Evaluation:
    """Scores the outputs for some rows, by their numbers, where one target's view of the corpus has a label."""
    places = np.flatnonzero(corpus.parts[numbers] <= Part.TEST)
    return evaluate_outputs(take_outputs(outputs, places), corpus.rows.take(numbers[places]), target)


def take_outputs(outputs: Mapping[str, Any], places: np.ndarray) -> dict[str, Any]:
    """Returns some rows of each output."""
    return {name: values[places] for name, values in outputs.items()}


def answer(model: ServedModel, rows: Rows) -> dict[str, Any]:
    """Returns the outputs that `evaluate_outputs` takes, for at least one row. "selected" is sparse."""
    outputs, inputs = ["label", "confidence", "abstain", "truncated"], inputs_of(model, rows)
    flags, parts, selected = ["selected"] * model.metadata["multi_label"], [], []
    width = max(len(flags) * len(model.metadata["labels"]), CELLS_AT_ONCE // _ROWS_AT_ONCE)
    for block in with_progress(list(row_blocks(len(rows), width)), "Scoring", "block"):
        parts.append(model.run({name: cells[block] for name, cells in inputs.items()}, outputs=outputs + flags))
        selected += [sparse.csr_array(parts[-1].pop(name)) for name in flags]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in outputs}
    return joined | {name: sparse.vstack(selected, format="csr") for name in flags}


def evaluate_outputs(outputs: Mapping[str, Any], rows: Rows, target: Target) -> Evaluation:
    """Sets a model's "label", "confidence", "abstain", "truncated" and any "selected" beside the rows' labels."""
    classes = [*target.classes, *sorted(set(rows.classes) - set(target.classes))]
    chosen = label_matrix([(label,) for label in outputs["label"]], classes)
    top = np.where(np.diff(chosen.indptr), chosen @ np.arange(len(classes)), -1)
    if "selected" in outputs:
        chosen = sparse.csr_array(outputs["selected"], copy=True)
        chosen.resize(len(rows), len(classes))
    answers = Answers(label_matrix(rows.labels, classes), chosen)
    cut = int(np.sum(outputs["truncated"]))
    return Evaluation(rows, classes, answers, top, outputs["confidence"], outputs["abstain"], cut, target)


def out_of_scope_scores(model: ServedModel, in_scope: Evaluation, texts: Sequence[str]) -> dict[str, float]:
    """Returns how well confidence tells texts of no class from the others (AUROC), and the share abstained on."""
    if not len(texts):
        return {}
    outputs = model.run(inputs_of(model, Rows(texts)), outputs=["confidence", "abstain"])
    return {
        "out_of_scope_auroc": auroc(in_scope.confidence, outputs["confidence"]),
        "out_of_scope_abstained": float(outputs["abstain"].mean()),
    }


def by_month(dates: Sequence[float], labels: Sequence[Sequence[str]], **flags: np.ndarray) -> dict[str, dict[str, Any]]:
    """Returns each month's "rows", and the shares of them that have each of the `flags` and "classes"."""
    months: dict[str, list[int]] = defaultdict(list)
    for row, date in enumerate(dates):
        if not math.isnan(date):
            months[format_date(date, "%Y-%m")].append(row)
    found: dict[str, dict[str, Any]] = {}
    for month, own in sorted(months.items()):
        counts = Counter(name for row in own for name in labels[row])
        found[month] = {"rows": len(own), **{name: float(each[own].mean()) for name, each in flags.items()}}
        found[month]["classes"] = {name: count / len(own) for name, count in counts.most_common()}
    return found


def baseline_scores(
    rows: Rows, columns: sparse.csr_matrix | None, folds: Sequence[Fold], evaluation: Evaluation
) -> tuple[Answers, dict[str, Any]]:
    """Returns the answers of TF-IDF and a linear SVM to the rows of an evaluation, and its name and scores.

    Args:
        rows: The table.
        columns: Its one-hot features, if the model has any.
        folds: Which of its rows to learn from, in a random order. Those held out make up the evaluation's.
        evaluation: The model's answers.
    """
    from tfmodels.linear.svm import MOST_ROWS
    from tfmodels.scoring.baseline import baseline_choices  # `evaluate` has no use for scikit-learn or Numba

    chosen = []
    for fold in folds:
        sizes = np.cumsum(list(map(len, rows.take(fold.learned[:MOST_ROWS]).texts)))
        learned = fold.learned[: len(sizes[sizes < _BASELINE_CHARACTERS])]
        train, new = rows.take(learned), rows.take(fold.held_out).texts
        beside = None if columns is None else (columns[learned], columns[fold.held_out])
        truth = label_matrix(train.labels, evaluation.classes)
        name, flags = baseline_choices(train.texts, truth, new, beside, multi_label=evaluation.target.multi_label)
        name += f", on {len(train):,} of the training rows" if len(train) < len(fold.learned) else ""
        chosen.append(flags)
    answers = Answers(evaluation.answers.truth, sparse.vstack(chosen))
    scores = {key: float(value) for key, value in answers.scores().items()}
    return answers, {"name": name, **scores, "commonest_class": commonest_share(evaluation.rows.labels)}


def commonest_share(labels: Sequence[Sequence[str]]) -> float:
    """Returns the accuracy of always giving the answer that is most often right."""
    return max(Counter(map(frozenset, labels)).values()) / len(labels)
