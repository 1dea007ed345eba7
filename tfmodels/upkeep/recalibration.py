"""A copy of a classifier with the same weights, and a new temperature and threshold."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfmodels.classifier.calibration import (
    ASSURANCE,
    FEW_ROWS,
    Calibration,
    Goal,
    Logits,
    abstention_threshold,
    assured_precision,
    calibrate,
    constant_name,
)
from tfmodels.classifier.target import Target
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.renaming import match_spellings
from tfmodels.data.splits import related
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, inputs_of, read_metadata, verify_files
from tfmodels.exports.profile import SeenTexts, profile_files, read_profile
from tfmodels.exports.revising import amend, set_constants
from tfmodels.exports.targets import by_target, metadata_by_target
from tfmodels.exports.versions import copy_model
from tfmodels.scoring.metrics import CELLS_AT_ONCE, flagged, precision_by_coverage
from tfmodels.upkeep.comparison import pair_targets

_log = logging.getLogger(__name__)

_COOLING = 4  # Logits are read back from probabilities, which must not round to 0 or 1.
_FEWEST_FOR_TEMPERATURE = 20
_LEAST_COVERAGE = 0.001


class _Judged(NamedTuple):
    """For each of some texts: the confidence (0 if no threshold gets an answer), and whether the answer is right."""

    confidence: np.ndarray
    right: np.ndarray
    in_scope: np.ndarray

    def at(self, calibration: Calibration, *, labelled: bool) -> dict[str, Any]:
        """Returns a calibration's numbers, and what its threshold does to these texts."""
        found = {"threshold": calibration.abstain_below, "temperature": calibration.temperature}
        answered = (self.confidence >= calibration.abstain_below) & (self.confidence > 0)
        for name, flags in (("coverage", answered), ("in_scope_coverage", answered[self.in_scope])):
            found |= {name: float(flags.mean())} if len(flags) else {}
        if labelled and answered.any():
            found["precision"] = float(self.right[answered].mean())
            found["assured_precision"] = assured_precision(self.right[answered].sum(), answered.sum())
        if not self.in_scope.all():
            found["out_of_scope_abstained"] = float(1 - answered[~self.in_scope].mean())
        return found


def recalibrate(source: Path, folder: Path, traffic: Corpus, goal: Goal, only: Sequence[str] = ()) -> dict[str, Any]:
    """Writes a recalibrated copy of one version into a new folder. Returns what that changed.

    Args:
        source: The version.
        folder: Where to write.
        traffic: Recent texts: test rows, or else unlabelled ones, and any that are out of scope, as rows are too whose
            label the model lacks. Without rows, the held-out rows that the export has summed up stand in.
        goal: Without one, the model's last goal holds.
        only: The targets to calibrate, by their names in a signature; by default, all that `traffic` can judge.
    """
    metadata = read_metadata(source)
    if not (len(traffic.rows) or traffic.out_of_scope or goal.given):
        raise TfmodelsError("Nothing to calibrate from: give labelled rows, out-of-scope texts, or a threshold.")
    verify_files(source, metadata)
    copy_model(source, folder)
    own = metadata_by_target(metadata)
    if unknown := [name for name in only if name not in own and len(own) > 1]:
        raise TfmodelsError(f"The model has no target {listed(unknown)}; it has {listed(own)}.")
    labelled = pair_targets(own, traffic.by_target) if len(traffic.test) else {}
    chosen = [
        name for name in own if (name in labelled or not labelled) and (name in only or not only or len(own) == 1)
    ]
    found = {}
    for name in sorted(chosen, key=lambda name: len(own[name]["labels"])):  # A fine target abstains with its broad one.
        view = traffic.by_target[labelled[name]] if labelled else traffic
        found[name] = _recalibrate_target(source, folder, name, view, goal)
    return found[chosen[0]] | ({"targets": {name: found[name] for name in chosen}} if len(own) > 1 else {})


def _recalibrate_target(source: Path, folder: Path, name: str, traffic: Corpus, goal: Goal) -> dict[str, Any]:
    metadata = read_metadata(folder)
    place, own = [*metadata_by_target(metadata)].index(name), metadata_by_target(metadata)[name]
    old, target = Calibration(**own["calibration"]), Target.of_export(own)
    _write(folder, place, Calibration(_COOLING * old.temperature, 0.0, old.select_from and (0.0,)), source)
    cooled = by_target(ServedModel(folder, optimize=False))[name]
    rows, labelled = _usable(traffic, cooled), bool(len(traffic.test)) or not len(traffic.rows)
    out_of_scope, goal = [text for text in traffic.out_of_scope if text], goal if goal.given else Goal(**old.goal)
    by_hand, recent = goal.threshold is not None, len(rows) + len(out_of_scope)
    new, before, after = _judge(cooled, old, rows, out_of_scope, refit=labelled and not by_hand)
    threshold = _choose(after, goal, target, labelled=labelled) if goal.threshold is None else goal.threshold
    new = dataclasses.replace(new, abstain_below=float(threshold))
    _write(folder, place, new, source)

    effects = after.at(new, labelled=labelled)
    coverage, kept_goal = effects.get("in_scope_coverage"), goal.given
    if by_hand:  # the same number would mean something else to another model
        kept_goal = {} if coverage is None else {"coverage": max(coverage, _LEAST_COVERAGE)}
    on_traffic = old.on_traffic or bool(recent and not by_hand)
    new = dataclasses.replace(new, coverage=coverage, goal=kept_goal, on_traffic=on_traffic)
    texts, answered = len(after.right), round(effects.get("coverage", 0) * len(after.right))
    profile = read_profile(cooled) | {"abstention": {"answered": answered, "abstained": texts - answered}}
    if place:
        metadata["other_targets"][name]["calibration"] = dataclasses.asdict(new)
        amend(folder, {"other_targets": metadata["other_targets"]}, {})
    else:
        amend(folder, {"calibration": dataclasses.asdict(new)}, profile_files(profile))
    found = {"goal": goal.given, "texts": texts, "recent_texts": recent, "out_of_scope": int((~after.in_scope).sum())}
    return found | {"assurance": ASSURANCE, "before": before.at(old, labelled=labelled), "after": effects}


def _write(folder: Path, place: int, calibration: Calibration, source: Path) -> None:
    names = ["temperature", "abstain_below", *(["select_from"] if calibration.select_from else [])]
    values = {constant_name(place, name): getattr(calibration, name) for name in names}
    if set_constants(folder, values) != values.keys():
        raise TfmodelsError(f"The threshold of {source} is built into it. Train it once more, and calibrate that.")


def _usable(traffic: Corpus, model: ServedModel) -> Rows:
    """Returns the rows that can show how the model does on new text."""
    rows, unlabeled = (traffic.test, len(traffic.unlabeled)) if len(traffic.test) else (traffic.unlabeled, 0)
    learned = SeenTexts.read(model)
    known = related(rows, learned.trained_on(rows.texts)) if learned else np.zeros(len(rows), bool)
    left_out = {"without text": len(traffic.numbers(Part.UNUSED)), "without a label": unlabeled}
    for reason, count in (left_out | {"that the model trained on, or their copies": int(known.sum())}).items():
        if count:
            _log.info("Leaving out %s %s.", counted(count, "row"), reason)
    if len(traffic.rows) and known.all():
        raise TfmodelsError("No row is left to calibrate on. Give labelled rows that the model did not train on.")
    rows = rows.take(np.flatnonzero(~known))
    return (
        match_spellings(rows, model.metadata["labels"]) if len(traffic.test) else dataclasses.replace(rows, labels=())
    )


class _ReadBack:
    """The logits of texts, recovered from a model's probabilities a few rows at a time."""

    def __init__(self, model: ServedModel, rows: Rows, temperature: float):
        self._model, self._inputs, self._temperature = model, inputs_of(model, rows), temperature
        self.unanswerable = np.zeros(len(rows), bool)

    def __len__(self) -> int:
        return len(self.unanswerable)

    def __getitem__(self, rows: slice) -> np.ndarray:
        inputs = {name: cells[rows] for name, cells in self._inputs.items()}
        outputs = self._model.run(inputs, outputs=["probabilities", "abstain"])
        self.unanswerable[rows] = outputs["abstain"]
        probabilities = outputs["probabilities"].astype(float).clip(1e-38, 1 - 1e-8)
        return self._temperature * Target.of_export(self._model.metadata).logits(probabilities)


def _judge(
    cooled: ServedModel, old: Calibration, rows: Rows, out_of_scope: Sequence[str], *, refit: bool
) -> tuple[Calibration, _Judged, _Judged]:
    """Returns the calibration with its new temperature, and the answers under the old one and under that."""
    target, names = Target.of_export(cooled.metadata), [*rows.labels, *[()] * len(out_of_scope)]
    truth = target.flags(names)
    foreign = (truth.sum(axis=1) == 0) & np.array(list(map(bool, names)), bool)
    if foreign.any():
        lacking = listed(rows.take(np.flatnonzero(foreign)).classes)
        if foreign.sum() == len(rows):
            raise TfmodelsError(f"The model has none of the rows' labels: {lacking}. Is --label-column right?")
        _log.info("Out of scope, as the model lacks their labels: %s (%s).", counted(foreign.sum(), "row"), lacking)
    in_scope = ~foreign & (np.arange(len(names)) < len(rows))

    reader = _ReadBack(cooled, Corpus.of("", rows, Rows(out_of_scope)).rows, _COOLING * old.temperature)
    logits: Logits = reader[:] if len(reader) * len(target.classes) <= 10 * CELLS_AT_ONCE else reader
    new = old
    if refit and in_scope.sum() >= _FEWEST_FOR_TEMPERATURE:
        new = calibrate(logits, target, truth, np.ones(len(names)))
        if old.select_from:  # the thresholds that select the same classes at the new temperature
            same = target.probabilities(target.logits(np.array(old.select_from)) * old.temperature / new.temperature)
            new = dataclasses.replace(new, select_from=tuple(same.tolist()))
    standing_in = _stored_rows({} if len(rows) else old.held_out or {})

    def judged(calibration: Calibration) -> _Judged:
        outputs = dataclasses.replace(calibration, abstain_below=0.0).answer(logits, target)
        right = flagged(truth, target.flags(list(zip(outputs["label"]))).indices)
        silent = outputs["abstain"] | reader.unanswerable
        own = (np.where(silent, 0, outputs["confidence"]), right & ~silent, in_scope)
        return _Judged(*map(np.concatenate, zip(own, standing_in, strict=True)))

    return new, judged(old), judged(new)


def _stored_rows(held_out: Mapping[str, list[Any]]) -> _Judged:
    confidence, rows, right = (held_out.get(name, []) for name in ("confidence", "rows", "right"))
    flags = np.array([row < hits for size, hits in zip(rows, right, strict=True) for row in range(size)], bool)
    return _Judged(np.repeat(confidence, np.array(rows, int)), flags, np.ones(len(flags), bool))


def _choose(judged: _Judged, goal: Goal, target: Target, *, labelled: bool) -> float:
    if not judged.in_scope.any():
        raise TfmodelsError("This model was trained without validation rows. Give it labelled rows, or a threshold.")
    if not labelled and goal.coverage is None:
        raise TfmodelsError("The rows have no labels, so they can only set a coverage. Name the labels' column.")
    if len(judged.right) < FEW_ROWS:
        warn(f"The threshold rests on only {counted(len(judged.right), 'text')}, so it will be rough.")
    _, coverage, precision = precision_by_coverage(judged.confidence, judged.right)
    if goal.target_precision is not None and precision.max() < goal.target_precision:
        raise TfmodelsError(
            f"No threshold reaches a precision of {goal.target_precision} on these texts (the best is "
            f"{precision.max():.3f}), so the model is left as it was. Lower the target, or train on more data."
        )
    wanted = goal.coverage or target.default_coverage
    if not goal.given and not judged.in_scope.all():  # then as far as answering gains more right answers than wrong
        wanted = coverage[(coverage * (2 * precision - 1)).argmax()]
    return abstention_threshold(judged.confidence, judged.right, goal.target_precision, wanted)
