"""Times a whole `train` of two epochs on generated corpora of several sizes, and measures its peak memory.

Run it on a quiet machine: python -m tools.benchmarks.scale [short] [long] [classes]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.text.pieces import read_pieces
from tools.benchmarks.measure_classifiers import run_command


class Shape(NamedTuple):
    """A generated corpus: its rows, the most words in a text, and its classes."""

    rows: int
    words: int
    classes: int = 20


SHAPES = {
    "short": (Shape(100_000, 16), Shape(1_000_000, 16)),
    "long": (Shape(30_000, 320), Shape(300_000, 320)),
    "classes": (Shape(10_000, 16, 2000), Shape(40_000, 16, 10_000)),
}


def write_corpus(path: Path, shape: Shape) -> None:
    """Writes texts whose words follow Zipf's law. About three of each tell its class, and new codes never stop."""
    words = np.array([word for word in read_pieces(DEFAULT_VECTORS).names if word.isascii() and word.isalpha()], object)
    random = np.random.default_rng(0)
    labels = random.integers(shape.classes, size=shape.rows)
    with path.open("w") as file:
        file.write("text,label\n")
        for label, length in zip(labels, random.integers(shape.words // 4, shape.words + 1, shape.rows), strict=True):
            ranks = (len(words) ** random.random(length)).astype(int)
            chosen = words[(ranks + 997 * label * (random.random(length) < 5 / shape.words)) % len(words)]
            code = f" x{random.integers(10**7)}" if random.random() < 0.2 else ""
            file.write(f"{' '.join(chosen)}{code},class{label}\n")


def measure(shape: Shape) -> str:
    """Returns a row of the table."""
    with tempfile.TemporaryDirectory() as scratch:
        data, run, model = (Path(scratch, name) for name in ("corpus.csv", "run", "model"))
        write_corpus(data, shape)
        cost = run_command("train", "--data", data, "--run-dir", run, "--export-dir", model, "--epochs=2")
        metrics, size = json.loads((run / "metrics.json").read_text()), data.stat().st_size / 1e6
    cells = f"{shape.rows:,}", f"{shape.words // 4} to {shape.words}", f"{shape.classes:,}", f"{size:.0f} MB"
    times = f"{cost['seconds']:.0f} s", f"{cost['processor_seconds']:.0f} s", f"{cost['peak_gb']:.2f} GB"
    scores = (f"{100 * metrics[name]['accuracy']:.1f}" for name in ("test", "baseline"))
    return f"| {' | '.join([*cells, *times, *scores])} |"


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(SHAPES), help=f"any of {', '.join(SHAPES)}")
    shapes = [shape for part in parser.parse_args().parts for shape in SHAPES[part]]
    print("| Rows | Words | Classes | File | On the clock | Processor time | Peak memory | Accuracy, % | Baseline |")
    print("|---" * 9 + "|")
    for shape in shapes:
        print(measure(shape), flush=True)


if __name__ == "__main__":
    main()
