"""What `train`, `evaluate` and `calibrate` print at the end."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfmodels.commandline.console import printable
from tfmodels.exports.loading import read_metadata
from tfmodels.kinds import kind_of
from tfmodels.reports.lines import flatten

_SECTIONS = ("classes", "against", "drift")
_CLASSES_NAMED = 5


def training(metrics: Mapping[str, Any], run_dir: str, version: Path, *, sample: bool) -> str:
    """Returns a run's scores, the paths that it wrote, and what to run next."""
    metadata = read_metadata(version)
    kind = kind_of(metadata)
    lines = [(name, printable(line)) for name, line in kind.printing.summary(metrics, metadata)]
    if sample and lines:
        lines.append(
            ("Note", "The sample is model-written and model-labelled: its scores are no evidence of accuracy.")
        )
    if against := metrics.get("against"):
        lines.append(("Change", printable(_against_last(against))))
    stages = sorted(metrics.get("time", {}).items(), key=lambda stage: -stage[1])
    spent = ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages if seconds)
    model, text = shlex.quote(str(version.parent)), "I lost my card" if sample else "a text of yours"
    lines += [
        ("Time", f"{metrics['seconds']:.0f} s" + (f": {spent}" if spent else "")),
        ("Model", str(version)),
        ("Report", os.path.join(run_dir, "report.html")),
        ("Next", f"{_command('tfmodels')} {kind.command} {model} '{text}'"),
        ("", f"{_command('tfmodels')} serve {model}"),
        ("", f"{_command('tensorboard')} --logdir {shlex.quote(os.path.join(run_dir, 'tensorboard'))}"),
    ]
    return _headed(lines)


def calibration(found: Mapping[str, Any], version: Path) -> str:
    """Returns what `calibrate` changed, and what that does to the texts it was given."""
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
    return _headed([*lines, ("Model", str(version))])


def scores(results: Mapping[str, Any]) -> str:
    """Returns scores as a table, followed by each class's, the comparison and the drift."""
    flat = dict(flatten({name: value for name, value in results.items() if name not in _SECTIONS}))
    width = max(map(len, flat), default=0)
    lines = [f"{name:<{width}}  {printable(value)}" for name, value in flat.items()]
    if classes := results.get("classes"):
        width = max(len("class"), *(len(printable(name)) for name in classes))
        lines += ["", f"{'class':<{width}}     rows  precision  recall     f1"]
        for name, row in classes.items():
            numbers = f"{row['rows']:7,}  {row['precision']:9.3f}  {row['recall']:6.3f}  {row['f1']:5.3f}"
            lines.append(f"{printable(name):<{width}}  {numbers}")
    if against := results.get("against"):
        lines += ["", *map(printable, _comparison(against))]
    if drift := results.get("drift"):
        lines += ["", *map(printable, _drift(drift))]
    return "\n".join(lines)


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


def _against_last(against: Mapping[str, Any]) -> str:
    version = f"version {Path(against['model']).name}"
    if "reason" in against:
        return f"not compared with {version}. {against['reason']}"
    accuracy, coverage = against["accuracy"], against["coverage"]
    return (
        f"accuracy {100 * accuracy['difference']:+.1f} points ({_interval(accuracy)}) and coverage "
        f"{100 * coverage['difference']:+.1f} against {version}, on {against['rows']:,} rows that neither learned from"
    )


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


def _headed(lines: Sequence[tuple[str, str]]) -> str:
    width = max(11, *(len(name) + 2 for name, _ in lines))
    return "\n".join(f"{name:<{width}}{value}" for name, value in lines)


def _command(name: str) -> str:
    """Returns how to start a program of this environment, which need not be on the PATH."""
    program = Path(sys.executable).with_name(name)
    if shutil.which(name) == str(program) or not program.exists():
        return name
    return shlex.quote(os.path.relpath(program) if program.is_relative_to(Path.cwd()) else str(program))
