"""Two classifiers side by side, on the rows that neither learned from."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfmodels.classifier.evaluation import answer, evaluate_outputs, take_outputs
from tfmodels.classifier.target import Target
from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.named import TABLES
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts, answer_keys, new_to_all
from tfmodels.scoring.metrics import Answers, label_matrix, paired_differences, paired_means, paired_shares


class Side(NamedTuple):
    """One model's answers, with `[rows]` flags: whether it answered, was right, and has one of the row's classes."""

    answers: Answers
    answered: np.ndarray
    right: np.ndarray
    in_scope: np.ndarray


@dataclass(frozen=True)
class Comparison:
    """The answers of a new and an old model, in the same columns.

    Attributes:
        rows: The rows that both answered.
        left_out: How many more were given, which one of the two had learned from.
        classes: The names of the columns.
        target: The new model's, with its classes normalised.
    """

    new: Side
    old: Side
    rows: Rows
    left_out: int
    classes: Sequence[str]
    target: Target

    def summary(self) -> dict[str, Any]:
        """Returns each score of both with the 95% interval of the difference, and the classes whose F1 changed."""
        new, old = self.new, self.old
        differences, scores = paired_differences(new.answers, old.answers), (old.answers.scores(), new.answers.scores())
        found: dict[str, Any] = {"rows": len(self.rows), "rows_left_out": self.left_out}
        found |= {name: change(scores[0][name], scores[1][name], differences[name]) for name in self.target.score_names}
        found["coverage"] = change(old.answered.mean(), new.answered.mean(), paired_shares(new.answered, old.answered))
        if old.answered.any() and new.answered.any():
            paired = paired_means(new.right, old.right, (new.answered, old.answered))
            precisions = (side.right[side.answered].mean() for side in (old, new))
            found["precision_when_answering"] = change(next(precisions), next(precisions), paired)
        return found | _by_class(old.answers.per_class(), new.answers.per_class(), self.classes)

    def coverages_in_scope(self) -> tuple[Any, Any]:
        """Returns the shares that the new and the old model answer of the rows whose class the new one has, or None."""
        known = self.new.in_scope
        return (self.new.answered[known].mean(), self.old.answered[known].mean()) if known.any() else (None, None)


def read_as_trained(metadata: Mapping[str, Any], corpus: Corpus, source: Source | None) -> Rows | None:
    """Returns a corpus's texts and features by a model's own columns, if those are other ones that its files have."""
    own = metadata["columns"]
    if (
        reads_other_text(metadata, corpus) or {*own.get("feature", ())} - {*corpus.columns.get("feature", ())}
    ) and source:
        with contextlib.suppress(TfmodelsError):
            files = dataclasses.replace(source.files, text_columns=own["text"], feature_columns=own.get("feature"))
            if source.data not in (None, "-") or (source.dataset or "").lower() in TABLES:
                return load_corpus(dataclasses.replace(source, files=files, unlabeled=None), labels="ignored").rows
    return None


def reads_other_text(metadata: Mapping[str, Any], corpus: Corpus) -> bool:
    """Returns whether a model's text came from other columns than a corpus's."""
    own, read = (list(map(normalize, columns.get("text", ()))) for columns in (metadata["columns"], corpus.columns))
    return bool(own) and own != read


def pair_targets(new: Iterable[str], old: Iterable[str]) -> dict[str, str]:
    """Returns the old target for each new one that has one: that of its name, or for the first the first."""
    ours, theirs = list(new), list(old)
    firsts = {} if theirs[0] in ours else {ours[0]: theirs[0]}
    return firsts | {name: name for name in ours if name in theirs}


def compare(
    new: ServedModel,
    old: ServedModel,
    corpus: Corpus,
    numbers: np.ndarray,
    old_table: Rows | None = None,
    outputs: Mapping[str, Any] | None = None,
) -> Comparison:
    """Compares two classifiers on those of some labelled rows that neither learned from.

    Args:
        new: One model.
        old: The other.
        corpus: The table, with the labels of the target in question.
        numbers: The rows. Those that lack a label are passed over.
        old_table: The table from `read_as_trained` for the old model.
        outputs: What the new model answered for the rows, from before it learned from them.
    """
    labelled = np.flatnonzero(corpus.parts[numbers] <= Part.TEST)
    numbers, outputs = numbers[labelled], outputs and take_outputs(outputs, labelled)
    rows = corpus.rows.take(numbers)
    old_rows = old_table.take(numbers) if old_table else rows
    if (old_learned := SeenTexts.read(old)) is None:
        warn(f"{old.folder} does not record which rows it learned from. Any among these flatter it.")
    fair = new_to_all(rows, [None if outputs else SeenTexts.read(new)]) & new_to_all(old_rows, [old_learned])
    if not len(places := np.flatnonzero(fair)):
        raise TfmodelsError("There is no labelled row that neither model learned from.")
    rows = rows.take(places)
    ours = take_outputs(outputs, places) if outputs else answer(new, rows)
    theirs = answer(old, old_rows.take(places))
    # A class takes its commonest spelling, which can change as the data grows.
    spelled = {normalize(name): name for name in (*rows.classes, *old.metadata["labels"], *new.metadata["labels"])}
    targets = [
        Target.of([*map(normalize, each.metadata["labels"])], each.metadata["multi_label"]) for each in (new, old)
    ]
    plain = Rows(rows.texts, [tuple(map(normalize, names)) for names in rows.labels])
    sides = _side(ours, plain, targets[0], [*spelled]), _side(theirs, plain, targets[1], [*spelled])
    return Comparison(*sides, rows, len(numbers) - len(rows), [*spelled.values()], targets[0])


def compare_backtests(new: ServedModel, old: ServedModel, corpus: Corpus) -> dict[str, Any]:
    """Returns the "rows" of one target's corpus that both models' backtests answered, and the "accuracy" of both.

    That is the one fair comparison of two models that have learned from the same rows. Without such rows it is empty.
    """
    ours, theirs = (seen.backtest if (seen := SeenTexts.read(model)) else {} for model in (new, old))
    if not (keys := sorted(ours.keys() & theirs.keys() & {*answer_keys(corpus.test, corpus.columns.get("label", []))})):
        return {}
    right, was_right = (np.array([each[key] for key in keys]) for each in (ours, theirs))
    return {"rows": len(keys), "accuracy": change(was_right.mean(), right.mean(), paired_shares(right, was_right))}


def change(old: Any, new: Any, paired: Sequence[float] = ()) -> dict[str, Any]:
    """Returns a score of both models, with the interval from its `paired` difference if there is one."""
    interval = {"interval": list(paired[1:])} if paired else {}
    return {"old": float(old), "new": float(new), "difference": float(new - old), **interval}


def _side(outputs: Mapping[str, Any], rows: Rows, target: Target, classes: Sequence[str]) -> Side:
    own = evaluate_outputs({**outputs, "label": list(map(normalize, outputs["label"]))}, rows, target)
    chosen = own.answers.chosen @ label_matrix([(name,) for name in own.classes], classes)
    in_scope = target.flags(rows.labels).sum(axis=1) > 0
    return Side(Answers(label_matrix(rows.labels, classes), chosen), ~own.abstain, own.top_is_true, in_scope)


def _by_class(old: Mapping[str, np.ndarray], new: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, Any]:
    gain = np.where(new["rows"] > 0, new["f1"] - old["f1"], 0)

    def ranked(rise: np.ndarray) -> dict[str, Any]:
        # Weighed by their rows, or a class of one row would always lead.
        order = np.argsort(-rise * np.sqrt(new["rows"]), kind="stable")[: (rise > 0).sum()]
        return {names[at]: {**change(old["f1"][at], new["f1"][at]), "rows": int(new["rows"][at])} for at in order}

    return {"gained": ranked(gain), "lost": ranked(-gain)}
