"""The gate: whether a model may become the newest version of an export folder, which servers load at once."""

import dataclasses
import logging
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfmodels.data.wording import listed
from tfmodels.errors import HeldError
from tfmodels.exports import versions
from tfmodels.exports.loading import ServedModel, read_metadata
from tfmodels.system.storage import lock
from tfmodels.upkeep.objections import OBJECTIONS, Evidence, Reasons

_log = logging.getLogger(__name__)

# Calibrating or indexing a held model can mend these reasons. Its revised copies keep any others.
_MENDABLE = ("traffic", "goal", "coverage", "rows", "removed")


@dataclass(frozen=True)
class Verdict:
    """What became of a model.

    Attributes:
        version: Where it lies: a numbered version, or a held model.
        live: The version that it was judged against, if the folder had one.
        reasons: A sentence for each reason to hold it, by the reason's name.
        comparison: The scores of both on the same rows, or else the "reason" why there are none.
    """

    version: Path
    live: Path | None = None
    reasons: Reasons = dataclasses.field(default_factory=dict)
    comparison: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def require_live(self) -> Path:
        """Returns the new version. If it was held, raises `HeldError` with the reasons and the way to release it."""
        if not self.reasons:
            return self.version
        lines = [f"The new model is held{f', and {self.live} stays live' if self.live else ''}."]
        lines += [f"- {reason}" for reason in self.reasons.values()]
        path = shlex.quote(str(self.version))
        if "traffic" in self.reasons:
            lines.append(
                f"To calibrate it on recent labelled rows and publish that: tfmodels calibrate {path} --data FILE"
            )
        error = HeldError("\n".join([*lines, f"To publish it as it is: tfmodels promote {path}"]))
        error.model = self.version
        raise error


def live_goal(export_dir: str | os.PathLike[str]) -> dict[str, float]:
    """Returns the target precision or the coverage of a folder's live version, if that is a classifier with one."""
    live = versions.live_version(export_dir)
    return read_metadata(live).get("calibration", {}).get("goal", {}) if live else {}


def submit(
    staged: Path,
    origin: str,
    evidence: Evidence | None = None,
    *,
    parent: Path | None = None,
    scores: Mapping[str, Any] | None = None,
    refusals: Reasons | None = None,
) -> Verdict:
    """Makes a model the next version of its export folder, or holds it there.

    Args:
        staged: The model, at a path from `versions.staging`.
        origin: What made it, in words for the folder's history.
        evidence: Rows on which to compare it with the live version.
        parent: The version or held model that it is a revised copy of.
        scores: Its scores, for the history. By default, its parent's.
        refusals: The caller's own reasons to hold it.
    """
    if parent is None:
        from tfmodels.exports.check import check_model  # which loads TensorFlow

        check_model(staged)
    new, export_dir = ServedModel(staged, optimize=False), staged.parents[1]
    if parent:  # A revised copy has a graph that was checked before, with other numbers in it.
        new.try_out()
    inherited = versions.read_history(parent.parent).get(parent.name, {}) if parent else {}
    entry = {"origin": origin, "scores": scores or inherited.get("scores", {})}
    if parent:
        entry["parent"] = versions.describe(parent, export_dir)
    with lock(export_dir):  # so that the version it is judged against is the one that it would replace
        reasons, comparison = dict(refusals or {}), dict[str, Any]()
        if live := versions.live_version(export_dir):
            objections, comparison = judge(new, ServedModel(live, optimize=False), evidence)
            if parent:
                reasons |= _unmended(inherited, comparison) | _outdated(parent, inherited, live)
            reasons |= objections
            if "reason" in comparison and (parent is None or read_metadata(parent) != read_metadata(live)):
                _log.warning("Not compared with version %s. %s", live.name, comparison["reason"])
            if new.kind == "bhsg":
                from tfmodels.retrieval.removals import inherit_removals

                inherit_removals(staged, live)
        if reasons:
            entry |= {"reasons": reasons, "live": live and live.name}
        return Verdict(versions.add_version(staged, entry, held=bool(reasons)), live, reasons, comparison)


def judge(new: ServedModel, live: ServedModel, evidence: Evidence | None) -> tuple[Reasons, dict[str, Any]]:
    """Returns the reasons why one model must not replace another, and how the two compare."""
    reasons, comparison = OBJECTIONS[new.kind](new, live, evidence)
    if broken := _broken_calls(new.metadata["signatures"], live.metadata["signatures"]):
        reasons = {"signatures": f"Callers would break: it lacks {listed(broken)}, or has another form.", **reasons}
    return reasons, comparison and {"model": str(live.folder), **comparison}


def judge_held(held: Path, evidence: Evidence | None, refusals: Reasons) -> Verdict:
    """Returns what the gate would say today of a model that it has held, and changes nothing."""
    if (live := versions.live_version(held.parent)) is None:
        return Verdict(held, reasons=refusals)
    reasons, comparison = judge(ServedModel(held, optimize=False), ServedModel(live, optimize=False), evidence)
    reasons |= _outdated(held, versions.read_history(held.parent)[held.name], live)
    return Verdict(held, live, refusals | reasons, comparison)


def _unmended(entry: Mapping[str, Any], comparison: Mapping[str, Any]) -> Reasons:
    """Returns the reasons for which a held model's revised copy stays held. A precision must be measured again."""
    mended = (*_MENDABLE, *comparison.keys() & {"precision_when_answering"})
    return {name: reason for name, reason in entry.get("reasons", {}).items() if name not in mended}


def _outdated(model: Path, entry: Mapping[str, Any], live: Path) -> Reasons:
    """Returns a reason if a version or a held model is from before the live one, which it would bury."""
    is_current = entry.get("live") == live.name or read_metadata(model) == read_metadata(live)
    if is_current or model.resolve().parent != live.resolve().parent:
        return {}
    return {"outdated": f"{model} is out of date, and would bury the later version {live.name}."}


def _broken_calls(new: Mapping[str, Any], old: Mapping[str, Any]) -> list[str]:
    """Returns the signatures, and their outputs as SIGNATURE.OUTPUT, that callers could no longer use as they do."""

    def types(tensors: Mapping[str, Any]) -> dict[str, str]:
        return {name: tensor["dtype"] for name, tensor in tensors.items()}

    broken = []
    for name, signature in old.items():
        if name not in new or types(new[name]["inputs"]) != types(signature["inputs"]):
            broken.append(name)
        else:
            lost = types(signature["outputs"]).items() - types(new[name]["outputs"]).items()
            broken += sorted(f"{name}.{output}" for output, _ in lost)
    return broken
