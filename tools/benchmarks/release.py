"""Times `train` and its exports beside those of the last release, in turns. Run it on a quiet machine.

    python -m tools.benchmarks.release --cases sample trec complaints issues accurate --rounds 3

Finished runs are read back from --folder. Each side answers in a process of its own, and only the C++ session's
call is timed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from tools.benchmarks.measure_classifiers import megabytes, run_command, times_as_fast
from tools.benchmarks.trials import named, print_table

RELEASE = "ec7c87f"
CHECKOUT = Path(__file__).parents[2]
CASES = {
    "sample": ("sample", []),
    "untaught": ("sample", ["--set", "distill=false"]),
    "few": ("banking77_10", []),
    "trec": ("trec", []),
    "complaints": ("complaints", []),
    "issues": ("issues", []),
    "accurate": ("trec", ["--preset", "accurate"]),
}
SESSIONS = {
    "one thread": {},
    "one thread, oneDNN on": {"TF_ENABLE_ONEDNN_OPTS": "1"},
    "a server's default threads": {"DEFAULT_THREADS": "1"},
}
TIMER = """
import json, os, statistics, sys, time
from tfmodels.exports import loading, session
if os.environ.get("DEFAULT_THREADS"):
    session._CONFIG = b""
model, texts, library = loading.ServedModel(sys.argv[1]), json.load(sys.stdin), session._library()
run, times = library.TF_SessionRun, []

def timed(*arguments):
    started = time.perf_counter(), time.process_time()
    run(*arguments)
    times.append((time.perf_counter() - started[0], time.process_time() - started[1]))

def median(batches):
    model.run(batches[0])
    times.clear()
    for batch in batches:
        model.run(batch)
    return [1e3 * statistics.median(each) for each in zip(*times)]

library.TF_SessionRun = timed
batches = [texts[start : start + 128] for start in range(0, len(texts) - 127, 128)] * 3
print(json.dumps([median([[text] for text in texts]), median(batches) if batches else None]))
"""


def trained(tree: Path, folder: Path, flags: list[object]) -> dict[str, float]:
    """Returns the cost and the accuracy of one side's run, which is made unless it is in `folder`."""
    if not (result := folder / "result.json").exists():
        cost = run_command("train", *flags, "--run-dir", folder / "run", "--export-dir", folder / "model", tree=tree)
        result.write_text(json.dumps(cost))
    accuracy = json.loads((folder / "run/metrics.json").read_text())["test"]["accuracy"]
    return {**json.loads(result.read_text()), "accuracy": accuracy}


def answered(tree: Path, model: Path, texts: list[str], environment: dict[str, str]) -> list[list[float] | None]:
    """Returns the median milliseconds, on the clock and of the processor, for one text and for a batch of 128."""
    command = [sys.executable, "-c", TIMER, str(model)]
    options = {"cwd": tree, "env": os.environ | environment | {"PYTHONPATH": str(tree)}, "text": True}
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), **options))


def cells(before: list[float], after: list[float], unit: str) -> list[str]:
    """Returns both sides' medians, and the median ratio with its range over the rounds."""
    return [*(f"{statistics.median(side):.3g} {unit}" for side in (before, after)), times_as_fast(before, after)]


def main() -> None:
    """Prints a table of training, and one of answering."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rounds", type=int, default=3, help="of training; each has a seed of its own")
    parser.add_argument("--answer-rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path("runs/release"))
    flags = parser.parse_args()
    folder = flags.folder.absolute()
    trees = {"release": folder / "source", "checkout": CHECKOUT}
    if not trees["release"].exists():
        trees["release"].mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "tfmodels"], cwd=CHECKOUT)
        subprocess.run(["tar", "-x"], input=archive, cwd=trees["release"], check=True)
        for side, tree in trees.items():  # so that no timed run compiles Numba's kernels or fetches vectors
            trained(tree, folder / f"warm-{side}", ["--epochs", 1])

    training, answering = [], []
    for case in flags.cases:
        dataset, extra = CASES[case]
        given = ["--dataset", dataset, *extra]
        rounds = [
            [trained(tree, folder / f"{case}-{side}-{seed}", [*given, "--seed", seed]) for side, tree in trees.items()]
            for seed in range(flags.rounds)
        ]
        sides = list(zip(*rounds, strict=True))
        models = [folder / f"{case}-{side}-0/model" for side in trees]
        means = [
            " and ".join(form.format(statistics.mean(run[name] for run in side)) for side in sides)
            for name, form in (("seconds", "{:.0f} s"), ("accuracy", "{:.1%}"))
        ]
        sizes = " and ".join(f"{megabytes(model):.0f} MB" for model in models)
        training.append(
            [case, *cells(*([run["processor_seconds"] for run in side] for side in sides), "s"), *means, sizes]
        )

        texts = list(named(dataset).test.texts)
        texts = [text for text in texts if 130 <= len(text.split()) <= 170] if dataset == "complaints" else texts
        texts = texts[: 60 if extra else 256]
        for session, environment in SESSIONS.items():
            if case not in ("trec", "complaints", "accurate") or (environment and case != "trec"):
                continue
            times = [
                [answered(tree, model, texts, environment) for tree, model in zip(trees.values(), models, strict=True)]
                for _ in range(flags.answer_rounds)
            ]
            for place, work in enumerate(("one text", "128 texts")):
                if times[0][0][place]:
                    clock, processor = ([[each[side][place][n] for each in times] for side in (0, 1)] for n in (0, 1))
                    used = " and ".join(f"{statistics.median(side):.3g} ms" for side in processor)
                    answering.append([f"{case}, {work}, {session}", *cells(*clock, "ms"), used])
    print_table(["Processor time", "Release", "Now", "Times as fast", "Clock", "Accuracy", "Export"], training)
    print_table(["Answering", "Release", "Now", "Times as fast", "Processor time"], answering)


if __name__ == "__main__":
    main()
