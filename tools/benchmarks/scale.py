"""Times `preprocess`, an epoch and `predict` on generated corpora of two sizes, and measures their peak memory.

Run it on a quiet machine: python -m tools.benchmarks.scale
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.text.hub import read_pieces
from tools.benchmarks.measure_classifiers import run_command

CLASSES = 20
MANY_CLASSES = ((2000, 10_000), (10_000, 40_000))


def write_corpus(path: Path, rows: int, classes: int = CLASSES) -> None:
    """Writes texts of 4 to 16 words by Zipf's law. A third of the words tell the class, and new codes never stop."""
    words = np.array([piece for piece in read_pieces(DEFAULT_VECTORS) if piece.isascii() and piece.isalpha()], object)
    random = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("text,label\n")
        for label, length in zip(random.integers(classes, size=rows), random.integers(4, 17, size=rows), strict=True):
            ranks = (len(words) ** random.random(length)).astype(int)
            chosen = words[(ranks + 997 * label * (random.random(length) < 1 / 3)) % len(words)]
            code = f" x{random.integers(10**7)}" if random.random() < 0.2 else ""
            file.write(f"{' '.join(chosen)}{code},class{label}\n")


def measure(rows: int, sweeps: int) -> dict[str, dict[str, float]]:
    """Returns the seconds and peak memory of each stage."""
    with tempfile.TemporaryDirectory() as scratch:
        data, run, model = (Path(scratch, name) for name in ("corpus.csv", "run", "model"))
        write_corpus(data, rows)
        flags = ("--data", data, "--run-dir", run, "--epochs", 1, "--set", f"topic_sweeps={sweeps}")
        costs = {"preprocess": run_command("preprocess", *flags)}
        whole = run_command("train", *flags, "--export-dir", model)
        (epoch,) = json.loads(str(np.load(run / "checkpoints/training.npz")["history"]))
        costs["an epoch (memory: all of train)"] = {**whole, "seconds": epoch["seconds"]}
        costs["predict"] = run_command("predict", model, "--input", data, "--format", "csv", output=subprocess.DEVNULL)
    return costs


def many_classes() -> None:
    """Prints what a whole `train` takes with thousands of classes."""
    print("| Classes | Rows | Time | Processor time | Peak memory |\n|---|---|---|---|---|")
    for classes, rows in MANY_CLASSES:
        with tempfile.TemporaryDirectory() as scratch:
            write_corpus(data := Path(scratch, "corpus.csv"), rows, classes)
            folders = ("--run-dir", Path(scratch, "run"), "--export-dir", Path(scratch, "model"))
            cost = run_command("train", "--data", data, *folders, "--epochs", 2)
        times = f"{cost['seconds']:.0f} s | {cost['processor_seconds']:.0f} s"
        print(f"| {classes:,} | {rows:,} | {times} | {cost['peak_gb']:.1f} GB |", flush=True)


def main() -> None:
    """Prints each stage at both sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="the smaller corpus; the other has ten times as many")
    parser.add_argument("--sweeps", type=int, default=20)
    parser.add_argument("--classes", action="store_true", help="measure many classes in place of many rows")
    flags = parser.parse_args()
    if flags.classes:
        many_classes()
        return
    small, large = (measure(rows, flags.sweeps) for rows in (flags.rows, 10 * flags.rows))
    print(f"| Stage | {flags.rows:,} texts | {10 * flags.rows:,} texts | Growth |\n|---|---|---|---|")
    for stage in small:
        cells = [f"{costs[stage]['seconds']:.0f} s, {costs[stage]['peak_gb']:.1f} GB" for costs in (small, large)]
        print(f"| {stage} | {' | '.join(cells)} | {large[stage]['seconds'] / small[stage]['seconds']:.1f} |")


if __name__ == "__main__":
    main()
