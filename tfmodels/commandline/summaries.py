"""What `train` and `evaluate` print at the end."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfmodels.commandline.console import printable


def training(metrics: Mapping[str, Any], run_dir: str, version: Path, kind: str, *, sample: bool) -> str:
    """Returns a run's scores, the paths that it wrote, and what to run next."""
    lines = list(_classifier_lines(metrics) if kind == "classifier" else _plain_lines(metrics))
    if sample and lines:
        lines.append(
            ("Note", "The sample is model-written and model-labelled: its scores are no evidence of accuracy.")
        )
    model, text = shlex.quote(str(version.parent)), "I lost my card" if sample else "a text of yours"
    lines += [
        ("Time", f"{metrics['seconds']:.0f} s"),
        ("Model", str(version)),
        ("Report", os.path.join(run_dir, "report.html")),
        ("Next", f"{_command('tfmodels')} {'search' if kind == 'bhsg' else 'predict'} {model} '{text}'"),
        ("", f"{_command('tfmodels')} serve {model}"),
        ("", f"{_command('tensorboard')} --logdir {shlex.quote(os.path.join(run_dir, 'tensorboard'))}"),
    ]
    return "\n".join(f"{name:<11}{value}" for name, value in lines)


def scores(results: Mapping[str, Any]) -> str:
    """Returns scores as a table, followed by each class's."""
    flat = dict(_flatten({name: value for name, value in results.items() if name != "classes"}))
    width = max(map(len, flat), default=0)
    lines = [f"{name:<{width}}  {value}" for name, value in flat.items()]
    if classes := results.get("classes"):
        width = max(len("class"), *(len(printable(name)) for name in classes))
        lines += ["", f"{'class':<{width}}     rows  precision  recall     f1"]
        for name, row in classes.items():
            numbers = f"{row['rows']:7,}  {row['precision']:9.3f}  {row['recall']:6.3f}  {row['f1']:5.3f}"
            lines.append(f"{printable(name):<{width}}  {numbers}")
    return "\n".join(lines)


def _classifier_lines(metrics: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    split = "test" if "test" in metrics else "validation"
    if (found := metrics.get(split)) is None:
        return
    if "folds" in metrics:
        spread = f"± {found['accuracy_deviation']:.1%} over {len(metrics['folds'])} folds"
    else:
        spread = "(95% interval {:.1%} to {:.1%})".format(*found["accuracy_interval"])
    yield (
        split.capitalize(),
        f"accuracy {found['accuracy']:.1%} {spread}, macro-F1 {found['macro_f1']:.1%}, on {found['rows']:,} rows",
    )
    if (precision := found.get("precision_when_answering")) is not None:
        yield "", f"answers {found['coverage']:.1%} of them, and is right in {precision:.1%} of those"
    if "baseline" in metrics and "folds" not in metrics:
        base = metrics["baseline"]
        yield "Baseline", f"accuracy {base['accuracy']:.1%}, macro-F1 {base['macro_f1']:.1%}: {base['name']}"


def _plain_lines(metrics: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for part, values in metrics.items():
        if isinstance(values, Mapping):
            yield part.capitalize(), ", ".join(f"{name} {value}" for name, value in _flatten(values))


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name} ")
        elif value is not None:
            parts = value if isinstance(value, list | tuple) else [value]
            yield name, " to ".join(f"{part:.4f}" if isinstance(part, float) else str(part) for part in parts)


def _command(name: str) -> str:
    """Returns how to start a program of this environment, which need not be on the PATH."""
    program = Path(sys.executable).with_name(name)
    if shutil.which(name) == str(program) or not program.exists():
        return name
    return shlex.quote(os.path.relpath(program) if program.is_relative_to(Path.cwd()) else str(program))
