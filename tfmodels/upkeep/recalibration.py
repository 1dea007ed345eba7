"""A copy of a classifier with the same weights, and a new temperature and threshold."""

import dataclasses
import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special

from tfmodels.classifier.calibration import (
    ASSURANCE,
    Calibration,
    Logits,
    abstention_threshold,
    assured_precision,
    calibrate,
)
from tfmodels.data.corpus import Rows
from tfmodels.data.labels import match_spellings
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, read_metadata, verify_files
from tfmodels.exports.revising import amend, set_constants
from tfmodels.exports.versions import add_version, require_kind
from tfmodels.metrics import CELLS_AT_ONCE, flagged, label_matrix, precision_by_coverage
from tfmodels.settings import ClassifierSettings
from tfmodels.upkeep.learned import Learned
from tfmodels.upkeep.profile import PROFILE_FILE, abstention, profile_bytes, read_profile

_log = logging.getLogger(__name__)

_COOLING = 4  # Logits are read back from probabilities, which must not round to 0 or 1.
_FEWEST_FOR_TEMPERATURE = 20
_FEW_ROWS = 100


@dataclass(frozen=True)
class Goal:
    """What the threshold is to achieve. At most one is set."""

    target_precision: float | None = None
    coverage: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if len(self.given) > 1:
            raise TfmodelsError(f"Give only one of {' and '.join(self.given)}: each fixes the others.")
        ClassifierSettings(target_precision=self.target_precision, coverage=self.coverage)
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise TfmodelsError(f"threshold must be from 0 to 1; received {self.threshold}.")

    @property
    def given(self) -> dict[str, float]:
        """The one that is set, if any, by name."""
        return {name: float(value) for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class _Judged:
    """For each of some texts: the confidence (0 if no threshold gets an answer), and whether the answer is right."""

    confidence: np.ndarray
    right: np.ndarray
    in_scope: np.ndarray

    def at(self, threshold: float, *, labelled: bool) -> dict[str, Any]:
        """Returns what a threshold does to these texts."""
        answered = (self.confidence >= threshold) & (self.confidence > 0)
        found = {"coverage": float(answered.mean())}
        if labelled and answered.any():
            found["precision"] = float(self.right[answered].mean())
            found["assured_precision"] = assured_precision(self.right[answered].sum(), answered.sum())
        if self.in_scope.any() and not self.in_scope.all():
            found["in_scope_coverage"] = float(answered[self.in_scope].mean())
            found["out_of_scope_abstained"] = float(1 - answered[~self.in_scope].mean())
        return found


def publish_recalibrated(
    source: Path, export_dir: str | Path, rows: Rows, out_of_scope: Sequence[str], goal: Goal
) -> tuple[Path, dict[str, Any]]:
    """Makes what `recalibrate` writes the next version of `export_dir`. Returns that version, and the findings."""
    require_kind(export_dir, "classifier")
    with tempfile.TemporaryDirectory() as scratch:
        found = recalibrate(source, Path(scratch, "model"), rows, out_of_scope, goal)
        # The graph was checked when it was first published, and only numbers in it have changed.
        return add_version(Path(scratch, "model"), export_dir, "classifier", _check_that_it_answers), found


def recalibrate(source: Path, target: Path, rows: Rows, out_of_scope: Sequence[str], goal: Goal) -> dict[str, Any]:
    """Writes a recalibrated copy of one version into the new folder `target`. Returns what that changed.

    Args:
        source: The version.
        target: Where to write.
        rows: Recent texts. Without any, the held-out rows that the export has summed up stand in for them.
        out_of_scope: Texts that belong to no class, as do rows with a label that the model lacks.
        goal: Without one, the model's last target for precision or coverage holds.
    """
    metadata = read_metadata(source)
    if not (len(rows) or len(out_of_scope) or goal.given):
        raise TfmodelsError("Nothing to calibrate from: give labelled rows, out-of-scope texts, or a threshold.")
    verify_files(source, metadata)
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    old = Calibration(**metadata["calibration"])
    _write(target, Calibration(_COOLING * old.temperature, 0.0, (0.0,) if metadata["multi_label"] else None), source)
    probe = ServedModel(target)
    rows, out_of_scope = _usable(rows, probe), [text for text in out_of_scope if text]
    new, before, after = _judge(probe, old, rows, out_of_scope, refit=goal.threshold is None)

    labelled, recent = rows.labels is not None or not len(rows), len(rows) + len(out_of_scope)
    if not goal.given:
        last = metadata.get("calibrated_for", metadata["settings"])
        goal = Goal(last.get("target_precision"), last.get("coverage"))
    if goal.threshold is None:
        threshold = _choose(after, goal, labelled=labelled, multi_label=metadata["multi_label"])
    else:
        threshold = goal.threshold
    new = dataclasses.replace(new, abstain_below=float(threshold))
    _write(target, new, source)

    found: dict[str, Any] = {"goal": goal.given, "texts": len(after.right), "recent_texts": recent}
    found |= {"out_of_scope": int((~after.in_scope).sum()), "assurance": ASSURANCE}
    for name, calibration, judged in (("before", old, before), ("after", new, after)):
        effects = judged.at(calibration.abstain_below, labelled=labelled) if len(judged.right) else {}
        found[name] = {"threshold": calibration.abstain_below, "temperature": calibration.temperature, **effects}
    counts = read_profile(probe) or {}
    counts["abstention"] = abstention(found["after"].get("coverage", 0), found["texts"])
    stored = {"calibration": dataclasses.asdict(new), "calibrated_for": goal.given}
    amend(target, stored, {PROFILE_FILE: profile_bytes(counts)})
    return found


def _write(folder: Path, calibration: Calibration, source: Path) -> None:
    names = ["temperature", "abstain_below", *(["select_from"] if calibration.select_from else [])]
    values = {f"calibration_{name}": getattr(calibration, name) for name in names}
    if set_constants(folder, values) != values.keys():
        raise TfmodelsError(
            f"The model in {source} was exported by an older tfmodels, which built the threshold into it for good. "
            "Train it once more; from then on it can be calibrated."
        )


def _usable(rows: Rows, model: ServedModel) -> Rows:
    """Returns the rows that can show how the model does on new text."""
    if not len(rows):
        return rows
    rows, learned = match_spellings(rows, model.metadata["labels"]), Learned.read(model)
    reasons = {"without text": np.array([not text for text in rows.texts])}
    if rows.labels is not None and not model.metadata["multi_label"]:
        reasons["without a label"] = np.array([not names for names in rows.labels])
    if learned:
        reasons["that the model trained on"] = learned.trained_on(rows.texts)
    kept = np.ones(len(rows), bool)
    for reason, flags in reasons.items():
        if count := int((flags & kept).sum()):
            _log.info("Leaving out %s %s.", counted(count, "row"), reason)
        kept &= ~flags
    if not kept.any():
        raise TfmodelsError("No row is left to calibrate on. Give labelled rows that the model did not train on.")
    return rows.take(np.flatnonzero(kept))


class _ReadBack:
    """The logits of texts, recovered from a model's probabilities a few rows at a time."""

    def __init__(self, model: ServedModel, texts: Sequence[str], temperature: float):
        self._model, self._texts, self._temperature = model, texts, temperature
        self.unanswerable = np.zeros(len(texts), bool)

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, rows: slice) -> np.ndarray:
        outputs = self._model.run(self._texts[rows], outputs=["probabilities", "abstain"])
        self.unanswerable[rows] = outputs["abstain"]
        probabilities = outputs["probabilities"].astype(float).clip(1e-38, 1 - 1e-8)
        invert = scipy.special.logit if self._model.metadata["multi_label"] else np.log
        return self._temperature * invert(probabilities)


def _judge(
    probe: ServedModel, old: Calibration, rows: Rows, out_of_scope: Sequence[str], *, refit: bool
) -> tuple[Calibration, _Judged, _Judged]:
    """Returns the calibration with its new temperature, and the answers under the old one and under that."""
    labels, multi_label = probe.metadata["labels"], probe.metadata["multi_label"]
    names = [*(rows.labels or [()] * len(rows)), *[()] * len(out_of_scope)]
    truth = label_matrix(names, labels)
    foreign = (truth.sum(axis=1) == 0) & np.array(list(map(bool, names)), bool)
    if foreign.any():
        lacking = listed(sorted({name for row in np.flatnonzero(foreign) for name in names[row]}))
        if foreign.sum() == len(rows):
            raise TfmodelsError(f"The model has none of the rows' labels: {lacking}. Is --label-column right?")
        _log.info("Out of scope, as the model lacks their labels: %s (%s).", counted(foreign.sum(), "row"), lacking)
    in_scope = ~foreign & (np.arange(len(names)) < len(rows))

    reader = _ReadBack(probe, [*rows.texts, *out_of_scope], _COOLING * old.temperature)
    logits: Logits = reader[:] if len(reader) * len(labels) <= 10 * CELLS_AT_ONCE else reader
    new = old
    if refit and rows.labels is not None and in_scope.sum() >= _FEWEST_FOR_TEMPERATURE:
        fitted = calibrate(logits, truth, np.ones(len(names)), ClassifierSettings(), multi_label=multi_label)
        new = dataclasses.replace(fitted, select_from=_same_selection(old, fitted.temperature))
    standing_in = _stored_rows(old.held_out if not len(rows) else None)

    def judged(calibration: Calibration) -> _Judged:
        outputs = dataclasses.replace(calibration, abstain_below=0.0).answer(logits, labels, multi_label)
        right = flagged(truth, label_matrix([(label,) for label in outputs["label"]], labels).indices)
        silent = outputs["abstain"] | reader.unanswerable
        own = (np.where(silent, 0, outputs["confidence"]), right & ~silent, in_scope)
        return _Judged(*map(np.concatenate, zip(own, vars(standing_in).values(), strict=True)))

    return new, judged(old), judged(new)


def _same_selection(old: Calibration, temperature: float) -> tuple[float, ...] | None:
    """Returns the thresholds that select the same classes at another temperature."""
    if old.select_from is None:
        return None
    return tuple(scipy.special.expit(scipy.special.logit(old.select_from) * old.temperature / temperature).tolist())


def _stored_rows(held_out: Mapping[str, list[Any]] | None) -> _Judged:
    confidence, rows, right = ((held_out or {}).get(name, []) for name in ("confidence", "rows", "right"))
    flags = np.array([row < hits for size, hits in zip(rows, right, strict=True) for row in range(size)], bool)
    return _Judged(np.repeat(confidence, np.array(rows, int)), flags, np.ones(len(flags), bool))


def _choose(judged: _Judged, goal: Goal, *, labelled: bool, multi_label: bool) -> float:
    if not judged.in_scope.any():
        raise TfmodelsError("This model was trained without validation rows. Give it labelled rows, or a threshold.")
    if not labelled and goal.coverage is None:
        raise TfmodelsError("The rows have no labels, so they can only set a coverage. Name the labels' column.")
    if len(judged.right) < _FEW_ROWS:
        warn(f"The threshold rests on only {counted(len(judged.right), 'text')}, so it will be rough.")
    _, coverage, precision = precision_by_coverage(judged.confidence, judged.right)
    if goal.target_precision is not None and precision.max() < goal.target_precision:
        raise TfmodelsError(
            f"No threshold reaches a precision of {goal.target_precision} on these texts (the best is "
            f"{precision.max():.3f}), so the model is left as it was. Lower the target, or train on more data."
        )
    if not goal.given and not judged.in_scope.all():  # then as far as answering gains more right answers than wrong
        goal = Goal(coverage=coverage[(coverage * (2 * precision - 1)).argmax()])
    if not goal.given and multi_label:  # as in training: it abstains when it selects no class
        return 0.0
    return abstention_threshold(judged.confidence, judged.right, goal.target_precision, goal.coverage)


def _check_that_it_answers(folder: Path) -> None:
    ServedModel(folder).run(["hello"])
