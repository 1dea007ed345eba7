"""Prints the accuracy of the presets and of their peers on the same splits, and what each costs on TREC.

It is resumable, and several copies can share the work. The costs mean something only on a quiet machine.
"""

import argparse
import dataclasses
import functools
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tools.benchmarks import measure_classifiers, peers, trials
from tools.benchmarks.trials import Trial

RUNS = {"mr": 2, "subj": 2, "cr": 5, "mpqa": 5, "trec": 3, "banking77": 1, "clinc150": 1}
"""How many of the ten folds are run, or how many seeds where a set has test rows."""

FEW_LABELS = {"banking77": 770, "trec": 200, "cr": 200}
FEW_LABEL_RUNS = 2
PRESETS = {"default": {}, "accurate": {"preset": "accurate"}}


def fit_peer(peer: peers.Peer, trial: Trial, folder: Path) -> dict[str, np.ndarray]:
    """Returns a peer's answers in the form of `trials.fit`."""
    corpus = trial.corpus()
    labels = sorted({name for (name,) in corpus.train.labels})
    with tempfile.TemporaryDirectory() as scratch:
        answers = np.array(peer(corpus, Path(scratch))(corpus.test.texts))
    truth = [labels.index(name) for (name,) in corpus.test.labels]
    return {"probabilities": answers[:, None] == labels, "truth": np.array(truth)}


def accuracy_table(
    columns: Mapping[str, list[Trial]], others: Mapping[str, peers.Peer], flags: argparse.Namespace
) -> None:
    """Prints each model's accuracy on each column's splits, and the default preset's paired lead over each peer."""
    right = {}
    for name in (*PRESETS, *others):
        fit = functools.partial(fit_peer, others[name]) if name in others else trials.fit
        for column, splits in columns.items():
            wanted = [dataclasses.replace(split, settings=PRESETS.get(name, {"peer": name})) for split in splits]
            if name in flags.fit:
                trials.run(wanted, flags.folder, fit)
            right[name, column] = trials.right_rows([[trial] for trial in wanted], flags.folder)
    rows = [[name, *(trials.accuracy(right[name, column]) for column in columns)] for name in (*PRESETS, *others)]
    for name in others:
        pairs = [(splits[0].dataset, right["default", each], right[name, each]) for each, splits in columns.items()]
        rows.append([f"default less {name}", *(trials.gain([pair]) for pair in pairs)])
    trials.print_table(["Accuracy, %", *columns], rows)


def cost_table(others: Mapping[str, peers.Peer], folder: Path) -> None:
    """Prints each model's training time, size and time for one text, on TREC."""
    costs, corpus = {}, Trial("trec", 0).corpus()
    for name in PRESETS:
        seconds = measure_classifiers.train(folder / name, ["--dataset", "trec", "--preset", name])["seconds"]
        costs[name] = {"seconds": seconds, **measure_classifiers.serving_cost(folder / name / "model", "trec")}
    for name, peer in others.items():
        with tempfile.TemporaryDirectory() as scratch:
            started = time.perf_counter()
            predict = peer(corpus, Path(scratch))
            costs[name] = {
                "seconds": time.perf_counter() - started,
                "export_mb": measure_classifiers.megabytes(Path(scratch, "model")),
                "one_text_ms": measure_classifiers.median_ms(predict, corpus.train.texts[:500]),
            }
    rows = [
        [name, f"{cost['seconds']:.1f} s", f"{cost['export_mb']:.0f} MB", f"{cost['one_text_ms']:.2g} ms"]
        for name, cost in costs.items()
    ]
    trials.print_table(["On TREC", "Training", "Size", "One text"], rows)


def main() -> None:
    """Fits what is missing, and prints the tables."""
    models, tables = (*PRESETS, "svm", "fasttext", "model2vec"), ("accuracy", "few-labels", "cost")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--sets", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--runs", type=int, help="folds or seeds for every set")
    parser.add_argument("--fit", nargs="*", choices=models, default=models, help="others show what has finished")
    parser.add_argument("--static-model", help="model2vec's vectors, in place of ones distilled from MiniLM")
    parser.add_argument("--folder", type=Path, default=Path("runs/trials"))
    flags = parser.parse_args()

    model2vec = functools.partial(peers.model2vec, vectors=flags.static_model or peers.distilled(flags.folder))
    others = {"svm": peers.svm, "fasttext": peers.fast_text, "model2vec": model2vec}
    if "accuracy" in flags.tables:
        columns = {name: [Trial(name, run) for run in range(flags.runs or RUNS[name])] for name in flags.sets}
        accuracy_table(columns, others, flags)
    if "few-labels" in flags.tables:
        columns = {
            f"{name}, {rows} rows": [Trial(name, run, labelled=rows) for run in range(flags.runs or FEW_LABEL_RUNS)]
            for name, rows in FEW_LABELS.items()
            if name in flags.sets
        }
        accuracy_table(columns, others, flags)
    if "cost" in flags.tables:
        cost_table(others, flags.folder / "cost")


if __name__ == "__main__":
    main()
