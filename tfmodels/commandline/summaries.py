"""What `train`, `evaluate`, `calibrate` and `versions` print at the end."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfmodels.commandline.console import aligned, headed, printable, program
from tfmodels.commandline.printing import PRINTING, flatten, goal_of
from tfmodels.data.wording import DISCOVERED, shortened
from tfmodels.exports.loading import read_metadata

_SECTIONS = ("classes", "months", "against", "drift", "targets")
_CLASSES_NAMED = 5


def training(metrics: Mapping[str, Any], run_dir: str, version: Path, *, sample: bool) -> str:
    """Returns a run's scores, the paths that it wrote, and what to run next."""
    metadata = read_metadata(version)
    kind = PRINTING[metadata["kind"]]
    lines = list(kind.summary(metrics, metadata))
    if sample and lines:
        lines.append(
            ("Note", "The sample is model-written and model-labelled: its scores are no evidence of accuracy.")
        )
    if metadata["columns"].get("discovered"):
        lines.append(("Note", DISCOVERED))
    if against := metrics.get("against"):
        for name, own in against.get("targets", {"": against}).items():
            lines.append(("Change", f"{name}: " * bool(name) + against_live({**own, "model": against["model"]})))
    stages = sorted(metrics.get("time", {}).items(), key=lambda stage: -stage[1])
    spent = ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages if seconds)
    model, text = shlex.quote(str(version.parent)), "'I lost my card'" if sample else "'a text of yours'"
    text = "--input FILE" if metadata["columns"].get("feature") else text
    lines += [
        ("Time", f"{metrics['seconds']:.0f} s" + (f": {spent}" if spent else "")),
        ("Model", str(version)),
        ("Report", os.path.join(run_dir, "report.html")),
    ]
    if "held" not in metrics:
        lines += [
            ("Next", f"{program('tfmodels')} {kind.command} {model} {text}"),
            ("", f"{program('tfmodels')} serve {model}"),
            ("", f"{program('tensorboard')} --logdir {shlex.quote(os.path.join(run_dir, 'tensorboard'))}"),
        ]
    return headed(lines)


def calibration(found: Mapping[str, Any], version: Path) -> str:
    """Returns what `calibrate` changed, and what that does to the texts it was given."""
    lines = []
    for name, own in found.get("targets", {"": found}).items():
        lines += [("Target", name)] * bool(name) + _calibration_lines(own)
    return headed([*lines, ("Model", str(version))])


def _calibration_lines(found: Mapping[str, Any]) -> list[tuple[str, str]]:
    before, after = found["before"], found["after"]
    lines = [
        (name.capitalize(), f"{after[name]:.3f} (was {before[name]:.3f})") for name in ("threshold", "temperature")
    ]
    if found["texts"]:
        stored = found["texts"] - found["recent_texts"]
        sources = {"given now": found["recent_texts"], "held out when it was last fitted": stored}
        texts = " and ".join(f"{count:,} {source}" for source, count in sources.items() if count)
        lines.append(
            ("Texts", texts + (f"; {found['out_of_scope']:,} are out of scope" if found["out_of_scope"] else ""))
        )
        lines.append(("Coverage", f"answers {after['coverage']:.1%} of them (was {before['coverage']:.1%})"))
    if found["out_of_scope"] and "in_scope_coverage" in after:
        rest = f"abstains on {after['out_of_scope_abstained']:.1%} of the others"
        lines.append(("", f"answers {after['in_scope_coverage']:.1%} of those in scope, and {rest}"))
    if "precision" in after:
        was = f" (was {before['precision']:.1%})" if "precision" in before else ""
        lines.append(("Precision", f"{after['precision']:.1%} of its answers are right{was}"))
        assured = f"at least {after['assured_precision']:.1%} on new texts like these"
        lines.append(("", f"{assured}, with {found['assurance']:.0%} confidence"))
    return lines


def versions(entries: Sequence[Mapping[str, Any]]) -> str:
    """Returns a line for each of an export folder's models, and under a held one the reasons."""
    rows = [["version", "state", "added (UTC)", "from", "scores", "threshold"]]
    notes: list[list[str]] = [[]]
    for entry in entries:
        shares = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in entry.get("scores", {}).items())
        threshold = ""
        if calibrated := entry["metadata"].get("calibration"):
            threshold = (
                f"{calibrated['abstain_below']:.3f}{goal_of(calibrated)}{', on traffic' * calibrated['on_traffic']}"
            )
        time = entry["time"][:16].replace("T", " ")
        rows.append([entry["name"], entry["state"], time, entry.get("origin", ""), shares, threshold])
        notes.append([f"    {printable(reason)}" for reason in entry.get("reasons", {}).values()])
    return "\n".join(line for row, under in zip(aligned(rows), notes, strict=True) for line in (row, *under))


def scores(results: Mapping[str, Any]) -> str:
    """Returns scores as a table, followed by each class's and each month's, the comparison and the drift."""
    lines: list[str] = []
    for name, own in results.get("targets", {"": results}).items():
        lines += [""] * bool(lines) + [f"Target {name}"] * bool(name) + _target_scores(own)
    if drift := results.get("drift"):
        lines += ["", *map(printable, _drift(drift))]
    return "\n".join(lines)


def _target_scores(results: Mapping[str, Any]) -> list[str]:
    lines = aligned(list(flatten({name: value for name, value in results.items() if name not in _SECTIONS})))
    if classes := results.get("classes"):
        numbers = "{rows:7,}  {precision:9.3f}  {recall:6.3f}  {f1:5.3f}"
        rows = [(name, numbers.format_map(row)) for name, row in classes.items()]
        lines += ["", *aligned([("class", "   rows  precision  recall     f1"), *rows])]
    if months := results.get("months"):
        shares = [name for name in ("accuracy", "coverage") if name in next(iter(months.values()))]
        table = [["month", "   rows", *shares, "largest classes" if "accuracy" in shares else "commonest answers"]]
        for name, month in months.items():
            mix = (f"{shortened(label, 24)} {share:.0%}" for label, share in list(month["classes"].items())[:3])
            table.append([name, f"{month['rows']:7,}", *(f"{month[share]:8.1%}" for share in shares), ", ".join(mix)])
        lines += ["", *aligned(table)]
    if against := results.get("against"):
        lines += ["", *map(printable, _comparison(against))]
    return lines


def _comparison(against: Mapping[str, Any]) -> Iterator[str]:
    left_out = f" ({against['rows_left_out']:,} left out)" if against["rows_left_out"] else ""
    yield f"Against {against['model']}, on {against['rows']:,} rows that neither learned from{left_out}"
    yield f"{'':<24}     old     new  points  95% interval"
    for name, score in against.items():
        if isinstance(score, Mapping) and name not in ("gained", "lost"):
            numbers = f"{score['old']:6.1%}  {score['new']:6.1%}  {100 * score['difference']:+6.1f}"
            yield f"{name.replace('_', ' '):<24}  {numbers}  {_interval(score)}".rstrip()
    for side in ("gained", "lost"):
        classes = [f"{name} ({f1['old']:.2f} to {f1['new']:.2f})" for name, f1 in against[side].items()]
        more = f" and {len(classes) - _CLASSES_NAMED:,} more" if len(classes) > _CLASSES_NAMED else ""
        yield f"{side + ' in F1':<24}  {', '.join(classes[:_CLASSES_NAMED]) or 'none'}{more}"


def against_live(against: Mapping[str, Any]) -> str:
    """Returns how the gate found a new model to compare with the live version."""
    version = f"version {Path(against['model']).name}"
    if "reason" in against:
        return f"not compared with {version}. {against['reason']}"
    changes = [
        f"{name.replace('_', ' ')} {100 * score['difference']:+.1f} ({_interval(score)})"
        for name, score in against.items()
        if name != "targets" and isinstance(score, Mapping) and "interval" in score and not name.endswith("_f1")
    ]
    return f"in points against {version}, on {against['rows']:,} rows that neither learned from: {', '.join(changes)}"


def _interval(score: Mapping[str, Any]) -> str:
    return " to ".join(f"{100 * end:+.1f}" for end in score.get("interval", ()))


def _drift(drift: Mapping[str, Any]) -> Iterator[str]:
    yield f"Drift of {drift['rows']:,} rows from the training data"
    rates = {"abstention": "abstained", "unknown_words": "unknown"}
    for name, measure in drift["measures"].items():
        if measure["distance"] is None:
            continue
        if name in rates:
            change = f"{measure['before'][rates[name]]:.1%} to {measure['after'][rates[name]]:.1%}"
        else:
            change = f"{measure['distance']:.1%} of the mix moved"
        heading = {"labels": "predicted labels", "topics": "topic mix"}.get(name, name.replace("_", " "))
        yield f"{heading:<24}  {change:<24}  {'drift' if measure['drifted'] else 'no evident drift'}"
    yield from drift["findings"]
