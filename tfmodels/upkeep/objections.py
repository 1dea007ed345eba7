"""Why a model of each kind should not replace the live one: it would break callers, or it is clearly worse."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.source import Source
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts
from tfmodels.exports.targets import by_target
from tfmodels.scoring.metrics import paired_means, wilson_interval
from tfmodels.upkeep.comparison import (
    Comparison,
    change,
    compare,
    compare_backtests,
    pair_targets,
    read_as_trained,
    reads_other_text,
)

Reasons = dict[str, str]
Findings = tuple[Reasons, dict[str, Any]]

_MARGIN = 0.01
"""A score is clearly worse if the whole 95% interval of the difference lies this far below zero."""

_VALIDATION_MARGIN = 0.05  # wider, since each model has validation rows of its own
_COLLAPSE, _COLLAPSE_FOR_NEW_GOAL = 1 / 2, 1 / 4


@dataclass(frozen=True)
class Evidence:
    """Rows on which a new model can be compared with the live one.

    Attributes:
        corpus: The table that they are in.
        rows: Their numbers.
        outputs: What a classifier answered for them before it learned from them, if it has; by target.
        source: Their files, so that the live version can read those by its own columns.
    """

    corpus: Corpus
    rows: np.ndarray
    outputs: Mapping[str, Any] | None = None
    source: Source | None = None


def _classifier(new: ServedModel, live: ServedModel, evidence: Evidence | None) -> Findings:
    ours, theirs, reasons, found = by_target(new), by_target(live), dict[str, str](), dict[str, Any]()
    old_table = read_as_trained(live.metadata, evidence.corpus, evidence.source) if evidence else None
    if evidence and old_table and reads_other_text(live.metadata, evidence.corpus):
        columns = [" + ".join(map(repr, each.metadata["columns"]["text"])) for each in (live, new)]
        reasons["columns"] = "Callers send the text of {}, and it has learned to read {}.".format(*columns)
    if theirs.keys() & ours and (first := next(iter(theirs))) != next(iter(ours)):
        reasons["targets"] = (
            f"Callers would break: `label` is now {next(iter(ours))}, and was {first}. Swap the --target flags."
        )
    labelled = pair_targets(ours, evidence.corpus.by_target) if evidence else {}
    for name, old in pair_targets(ours, theirs).items():
        own = None
        if evidence and name in labelled:
            outputs = evidence.outputs and evidence.outputs[name]
            own = Evidence(evidence.corpus.by_target[labelled[name]], evidence.rows, outputs)
        objections, found[name] = _one_target(ours[name], theirs[old], own, old_table)
        for kind, reason in objections.items():
            reasons[kind] = " ".join(filter(None, [reasons.get(kind), f"{name}:" * (len(ours) > 1), reason]))
    return reasons, next(iter(found.values())) | ({"targets": found} if len(found) > 1 else {})


def _one_target(new: ServedModel, live: ServedModel, evidence: Evidence | None, old_table: Rows | None) -> Findings:
    ours, theirs, reasons, comparison = new.metadata, live.metadata, {}, None
    if lost := sorted(set(theirs["labels"]) - set(ours["labels"])):
        reasons["classes"] = f"Callers would break: it has lost the classes {listed(lost)}."
    if ours["multi_label"] != theirs["multi_label"]:
        reasons["form"] = "Callers would break: only one of the two is multi-label."
    reasons |= _lost_calibration(ours["calibration"], theirs["calibration"])
    try:
        if not evidence or not len(evidence.rows):
            raise TfmodelsError("There are no labelled rows to compare them on.")
        if SeenTexts.read(live) is None:
            raise TfmodelsError("It does not record which rows it learned from. Use evaluate --against on fresh ones.")
        if len({*map(normalize, ours["labels"])} & {*map(normalize, theirs["labels"])}) < len(theirs["labels"]) / 2:
            raise TfmodelsError("The new model lacks most of its classes.")
        comparison = compare(new, live, evidence.corpus, evidence.rows, old_table, evidence.outputs)
        found = comparison.summary()
    except TfmodelsError as error:
        found = {"reason": str(error)}
    is_backtest = evidence is not None and Part.TEST in evidence.corpus.learned_later
    if evidence and is_backtest and (backtests := compare_backtests(new, live, evidence.corpus)):
        reasons |= _clearly_worse(backtests, "accuracy")
        found = found if comparison else backtests
    reasons |= _poor_validation(ours["validation"], theirs["validation"], found)
    reasons |= _changed_meaning(comparison, theirs["validation"], is_backtest) if comparison else {}
    return reasons | dict(_worse_answers(ours["calibration"], theirs["calibration"], comparison, found)), found


def _lost_calibration(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Reasons:
    if theirs["on_traffic"] and not ours["on_traffic"]:
        return {"traffic": "The live version was calibrated on your own traffic, and this one has not been yet."}
    if theirs["goal"] and not ours["goal"]:
        ((name, value),) = theirs["goal"].items()
        return {
            "goal": f"The live version's threshold is set for a {name.replace('_', ' ')} of {value:g}; this is not."
        }
    return {}


def _poor_validation(ours: Mapping[str, Any], theirs: Mapping[str, Any], found: Mapping[str, Any]) -> Reasons:
    """Catches broken labels, on which the live version does no better than the new one."""
    if not ours:
        return {}
    low, high = _interval(ours)
    guesses = low <= ours["commonest_class"]
    beats_live = "accuracy" in found and found["accuracy"]["interval"][0] > 0
    data_got_harder = beats_live and not guesses
    if theirs and high < _interval(theirs)[0] - _VALIDATION_MARGIN and not data_got_harder:
        beside = f"the live version had {theirs['accuracy']:.1%} on its own"
    elif not theirs and guesses:
        beside = f"always guessing the commonest class gets {ours['commonest_class']:.1%}"
    else:
        return {}
    return {
        "accuracy": f"It gets {ours['accuracy']:.1%} of its validation rows right, where {beside}. Check the labels."
    }


def _changed_meaning(comparison: Comparison, validation: Mapping[str, Any] | None, is_backtest: bool) -> Reasons:
    """Catches classes whose names were swapped, on which the new model seems a great gain.

    A backtest does as badly on them as the live version, but the export has learned them.
    """
    ours, right = (side.answers.correct[comparison.old.in_scope] for side in (comparison.new, comparison.old))
    if not validation or not len(right):
        return {}
    if (
        wilson_interval(right.sum(), len(right))[1]
        >= min(_interval(validation)[0], 1 if is_backtest else ours.mean()) / 2
    ):
        return {}
    return {
        "meaning": f"The labels seem to have changed their meaning: the live version agrees with {right.mean():.1%} of "
        f"them, and had {validation['accuracy']:.1%} on its own validation rows."
    }


def _interval(validation: Mapping[str, Any]) -> tuple[float, float]:
    return wilson_interval(validation["accuracy"] * validation["rows"], validation["rows"])


def _worse_answers(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], comparison: Comparison | None, found: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """Yields the reasons that the two calibrations give, with the comparison if there is one."""
    same_goal, coverages = ours["goal"] == theirs["goal"], (ours["coverage"], theirs["coverage"])
    if comparison:
        yield from _clearly_worse(found, "accuracy")
        # A lower precision is no fault where another goal was asked for, or where it still meets its target.
        precision, target = found.get("precision_when_answering"), ours["goal"].get("target_precision", np.inf)
        if precision and same_goal and precision["new"] < target:
            yield from _clearly_worse(found, "precision_when_answering")
        coverages = comparison.coverages_in_scope()
    if None not in coverages and coverages[0] < coverages[1] * (_COLLAPSE if same_goal else _COLLAPSE_FOR_NEW_GOAL):
        yield "coverage", "It answers {:.1%} of the texts, where the live version answers {:.1%}.".format(*coverages)


def _clearly_worse(found: Mapping[str, Any], name: str, reason: str = "") -> Iterator[tuple[str, str]]:
    if (score := found[name])["interval"][1] < -_MARGIN:
        numbers = f"{score['new']:.1%}, where the live version has {score['old']:.1%}"
        yield reason or name, f"Its {name.replace('_', ' ')} is {numbers}, on {counted(found['rows'], 'row')}."


def _bhsg(new: ServedModel, live: ServedModel, evidence: Evidence | None) -> Findings:
    from tfmodels.retrieval.removals import compare_rows

    reasons = _other_width(new, live, "dimensions")
    columns: Sequence[Sequence[str]] = [model.metadata["index"]["columns"] for model in (live, new)]
    if lost := [name for name in columns[0] if name not in columns[1]]:
        reasons["kept"] = f"Callers would break: its index lacks the columns {listed(lost)}."
    count, returned = compare_rows(new.folder, live.folder)
    if count:
        reasons["rows"] = f"{counted(count, 'indexed row')} would vanish. Add them to the file, or with `index`."
    if returned:
        reasons["removed"] = (
            f"It would bring back {counted(len(returned), 'removed row')}: {listed(returned)}. Delete them from the "
            "file, or with `index --remove`."
        )
    if evidence is None:
        return reasons, {}
    from tfmodels.bhsg.evaluation import row_scores

    try:
        measure, rows, (ours, theirs) = row_scores(evidence.corpus, [new, live])
    except TfmodelsError as error:
        return reasons, {"reason": str(error)}
    found = {"rows": len(rows), measure: change(theirs.mean(), ours.mean(), paired_means(ours, theirs))}
    return reasons | dict(_clearly_worse(found, measure, "accuracy")), found


def _btm(new: ServedModel, live: ServedModel, evidence: Evidence | None) -> Findings:
    return _other_width(new, live, "topics"), {"reason": "Topic models have no score in common."}


def _other_width(new: ServedModel, live: ServedModel, setting: str) -> Reasons:
    ours, theirs = (model.metadata["settings"][setting] for model in (new, live))
    reason = f"Callers would break: it answers with {ours:,} {setting}, and the live version with {theirs:,}."
    return {} if ours == theirs else {"width": reason}


OBJECTIONS: dict[str, Callable[[ServedModel, ServedModel, Evidence | None], Findings]] = {
    "classifier": _classifier,
    "bhsg": _bhsg,
    "btm": _btm,
}
