"""What `train` and `evaluate` print at the end."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfmodels.commandline.console import printable
from tfmodels.exports.loading import read_metadata
from tfmodels.kinds import kind_of
from tfmodels.reports.lines import flatten


def training(metrics: Mapping[str, Any], run_dir: str, version: Path, *, sample: bool) -> str:
    """Returns a run's scores, the paths that it wrote, and what to run next."""
    metadata = read_metadata(version)
    kind = kind_of(metadata)
    lines = [(name, printable(line)) for name, line in kind.printing.summary(metrics, metadata)]
    if sample and lines:
        lines.append(
            ("Note", "The sample is model-written and model-labelled: its scores are no evidence of accuracy.")
        )
    model, text = shlex.quote(str(version.parent)), "I lost my card" if sample else "a text of yours"
    lines += [
        ("Time", f"{metrics['seconds']:.0f} s"),
        ("Model", str(version)),
        ("Report", os.path.join(run_dir, "report.html")),
        ("Next", f"{_command('tfmodels')} {kind.command} {model} '{text}'"),
        ("", f"{_command('tfmodels')} serve {model}"),
        ("", f"{_command('tensorboard')} --logdir {shlex.quote(os.path.join(run_dir, 'tensorboard'))}"),
    ]
    return "\n".join(f"{name:<11}{value}" for name, value in lines)


def scores(results: Mapping[str, Any]) -> str:
    """Returns scores as a table, followed by each class's."""
    flat = dict(flatten({name: value for name, value in results.items() if name != "classes"}))
    width = max(map(len, flat), default=0)
    lines = [f"{name:<{width}}  {value}" for name, value in flat.items()]
    if classes := results.get("classes"):
        width = max(len("class"), *(len(printable(name)) for name in classes))
        lines += ["", f"{'class':<{width}}     rows  precision  recall     f1"]
        for name, row in classes.items():
            numbers = f"{row['rows']:7,}  {row['precision']:9.3f}  {row['recall']:6.3f}  {row['f1']:5.3f}"
            lines.append(f"{printable(name):<{width}}  {numbers}")
    return "\n".join(lines)


def _command(name: str) -> str:
    """Returns how to start a program of this environment, which need not be on the PATH."""
    program = Path(sys.executable).with_name(name)
    if shutil.which(name) == str(program) or not program.exists():
        return name
    return shlex.quote(os.path.relpath(program) if program.is_relative_to(Path.cwd()) else str(program))
