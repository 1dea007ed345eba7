"""Measures what the 8-bit word tables cost: it exports finished runs again with float32 tables, and compares.

python -m tools.benchmarks.size runs/measurements/trec/seed-*/run
"""

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf

from tfmodels import train
from tfmodels.text.tables import QuantizedTable


def keep_floats(self: QuantizedTable, table: np.ndarray) -> None:
    """Stands in for the table's constructor."""
    tf.Module.__init__(self)
    self._values, self._scales = tf.Variable(table), tf.Variable(np.ones((len(table), 1), np.float32))


def describe(run: Path) -> str:
    """Returns a run's test accuracy and the size of its export, as table cells."""
    export = Path(json.loads((run / "config.json").read_text())["export_dir"], "1")
    size = sum(path.stat().st_size for path in export.rglob("*") if path.is_file())
    return f"{json.loads((run / 'metrics.json').read_text())['test']['accuracy']:.1%}, {size / 1e6:.1f} MB"


def main() -> None:
    """Prints each run both ways."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="run folders that were given an --export-dir")
    print("| Run | 8 bits | float32 |\n|---|---|---|")
    for run in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as scratch, mock.patch.object(QuantizedTable, "__init__", keep_floats):
            copy = shutil.copytree(run, Path(scratch, "run"))
            with contextlib.redirect_stdout(sys.stderr):
                if train.main(["--resume", "--run-dir", str(copy), "--export-dir", str(Path(scratch, "model"))]):
                    sys.exit(f"{run} could not be exported again.")
            print(f"| {run} | {describe(run)} | {describe(copy)} |")


if __name__ == "__main__":
    main()
