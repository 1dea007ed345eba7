"""Two classifiers side by side, on the rows that neither learned from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfmodels.classifier.evaluation import answer, evaluate_outputs
from tfmodels.data.corpus import Rows
from tfmodels.data.splits import normalize
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, list_versions
from tfmodels.metrics import Answers, label_matrix, paired_differences, paired_shares
from tfmodels.upkeep.learned import Learned, new_to_both


def compare(model: ServedModel, old: ServedModel, rows: Rows) -> dict[str, Any]:
    """Returns each score of both with the 95% interval of the difference, and the classes whose F1 rose or fell."""
    if old.kind != model.kind:
        raise TfmodelsError(f"{old.folder} is a {old.kind} model, and cannot be compared with a classifier.")
    learned = [Learned.read(each) for each in (model, old)]
    for each, noted in zip((model, old), learned, strict=True):
        if noted is None:
            warn(f"{each.folder} is too old to tell which rows it learned from. Any among these flatter it.")
    fair = rows.take(np.flatnonzero(new_to_both(rows, *learned)))
    if not len(fair):
        raise TfmodelsError("There is no labelled row that neither model learned from.")
    # A class takes its commonest spelling, which can change as the data grows.
    truth = [tuple(map(normalize, names)) for names in fair.labels or ()]
    spelled = {normalize(name): name for names in (*(fair.labels or ()), *_labels(old, model)) for name in names}
    (ours, our_answered, our_right), (theirs, their_answered, their_right) = (
        _answer(each, fair.texts, truth, list(spelled)) for each in (model, old)
    )
    differences, scores = paired_differences(ours, theirs), (theirs.scores(), ours.scores())
    names = ["accuracy", "macro_f1", *(["micro_f1"] if model.metadata["multi_label"] else [])]
    found: dict[str, Any] = {"model": str(old.folder), "rows": len(fair), "rows_left_out": len(rows) - len(fair)}
    found |= {name: _change(scores[0][name], scores[1][name], differences[name]) for name in names}
    found["coverage"] = _change(their_answered.mean(), our_answered.mean(), paired_shares(our_answered, their_answered))
    if their_answered.any() and our_answered.any():
        found["precision_when_answering"] = _change(their_right[their_answered].mean(), our_right[our_answered].mean())
    return found | _by_class(theirs.per_class(), ours.per_class(), list(spelled.values()))


def compare_with_last(version: Path, rows: Rows) -> dict[str, Any] | None:
    """Compares a version with the one before it, if any. What stands in the way is returned as "reason"."""
    earlier = [folder for number, folder in list_versions(version.parent).items() if number < int(version.name)]
    if not earlier:
        return None
    try:
        if not len(rows):
            raise TfmodelsError("This run has no test rows.")
        if Learned.read(old := ServedModel(earlier[-1])) is None:
            raise TfmodelsError("It does not record which rows it learned from. Use evaluate --against on fresh ones.")
        return compare(ServedModel(version), old, rows.take(row for row, text in enumerate(rows.texts) if text))
    except TfmodelsError as error:  # the new version is published already
        return {"model": str(earlier[-1]), "reason": str(error)}


def _labels(*models: ServedModel) -> list[list[str]]:
    return [model.metadata["labels"] for model in models]


def _answer(
    model: ServedModel, texts: Sequence[str], truth: Sequence[tuple[str, ...]], classes: Sequence[str]
) -> tuple[Answers, np.ndarray, np.ndarray]:
    """Returns the answers in the columns of `classes`, with flags for the answered rows and the right first choices."""
    outputs, labels = answer(model, texts), list(map(normalize, model.metadata["labels"]))
    outputs["label"] = list(map(normalize, outputs["label"]))
    own = evaluate_outputs(outputs, Rows(texts, truth), labels, model.metadata["multi_label"])
    chosen = own.answers.chosen @ label_matrix([(name,) for name in own.classes], classes)
    return Answers(label_matrix(truth, classes), chosen), ~own.abstain, own.top_is_true


def _change(old: Any, new: Any, paired: Sequence[float] = ()) -> dict[str, Any]:
    interval = {"interval": list(paired[1:])} if paired else {}
    return {"old": float(old), "new": float(new), "difference": float(new - old), **interval}


def _by_class(old: Mapping[str, np.ndarray], new: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, Any]:
    gain = np.where(new["rows"] > 0, new["f1"] - old["f1"], 0)

    def ranked(change: np.ndarray) -> dict[str, Any]:
        # Weighed by their rows, or a class of one row would always lead.
        order = np.argsort(-change * np.sqrt(new["rows"]), kind="stable")[: (change > 0).sum()]
        return {names[at]: {**_change(old["f1"][at], new["f1"][at]), "rows": int(new["rows"][at])} for at in order}

    return {"gained": ranked(gain), "lost": ranked(-gain)}
