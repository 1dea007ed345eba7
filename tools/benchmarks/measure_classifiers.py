"""Trains classifiers with the `train` command and prints their scores, time, memory, size and latency.

It is resumable: a finished run is read back from --folder. Times mean something only on a quiet machine.

    python -m tools.benchmarks.measure_classifiers trec --seeds 3
    python -m tools.benchmarks.measure_classifiers trec --seeds 3 --model toplstm     (other flags go to `train`)
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.exports.loading import ServedModel


def run_command(*arguments: object, output: object = sys.stderr, tree: Path | None = None) -> dict[str, float]:
    """Runs a tfmodels command in a process of its own, from `tree` if given. Returns its times and peak memory."""
    started = time.perf_counter()
    place = {"cwd": tree, "env": os.environ | {"PYTHONPATH": str(tree)}} if tree else {}
    process = subprocess.Popen([sys.executable, "-m", "tfmodels", *map(str, arguments)], stdout=output, **place)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tfmodels {arguments[0]} failed.")
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    processor = usage.ru_utime + usage.ru_stime
    return {"seconds": time.perf_counter() - started, "processor_seconds": processor, "peak_gb": gigabytes}


def train(folder: Path, flags: list[str]) -> dict[str, float]:
    """Returns the test scores, wall time and peak memory of one run, which is made unless it is in `folder`."""
    result = folder / "result.json"
    if not result.exists():
        cost = run_command("train", *flags, "--run-dir", folder / "run", "--export-dir", folder / "model")
        metrics = json.loads((folder / "run/metrics.json").read_text())
        baseline = {f"baseline_{name}": metrics["baseline"][name] for name in ("accuracy", "macro_f1")}
        result.write_text(json.dumps({**metrics["test"], **baseline, **cost}))
    return json.loads(result.read_text())


def megabytes(path: Path) -> float:
    """Returns the size of a file, or of a folder's files."""
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file()) / 1e6


def median_ms(answer: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    """Returns the median time of answering the texts one by one."""
    return 1e3 * statistics.median(seconds(answer, [text]) for text in texts)


def seconds(answer: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    """Times one call."""
    started = time.perf_counter()
    answer(texts)
    return time.perf_counter() - started


def times_as_fast(theirs: Sequence[float], ours: Sequence[float]) -> str:
    """Returns the median ratio of two sides' times in the same rounds, with its range, as a table's cell."""
    ratios = [slow / quick for slow, quick in zip(theirs, ours, strict=True)]
    return f"{statistics.median(ratios):.1f}" + f" ({min(ratios):.1f} to {max(ratios):.1f})" * (len(ratios) > 1)


def serving_cost(export: Path, dataset: str) -> dict[str, float]:
    """Returns an export's size, its median time for one raw text, and its texts a second in batches."""
    model, texts = ServedModel(export), load_corpus(Source(dataset=dataset)).train.texts[:2000]
    return {
        "export_mb": megabytes(model.folder),
        "one_text_ms": median_ms(model.run, texts[:500]),
        "texts_a_second": len(texts) / seconds(model.run, texts),
    }


def main() -> None:
    """Prints each figure's mean over the seeds, and its value for each."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("dataset")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path("runs/measurements"))
    flags, others = parser.parse_known_args()

    name = re.sub(r"\W+", "-", " ".join([flags.dataset, *others]))
    folders = [flags.folder / name / f"seed-{seed}" for seed in range(flags.seeds)]
    runs = [
        train(folder, ["--dataset", flags.dataset, f"--seed={seed}", *others]) for seed, folder in enumerate(folders)
    ]
    print(name)
    for key in (key for key, value in runs[0].items() if isinstance(value, float)):
        values = [run[key] for run in runs]
        print(f"  {key:<26}{statistics.mean(values):9.4f}   ({', '.join(f'{value:.4f}' for value in values)})")
    for key, value in serving_cost(folders[0] / "model", flags.dataset).items():
        print(f"  {key:<26}{value:9.2f}")


if __name__ == "__main__":
    main()
