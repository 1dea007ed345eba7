"""Prints the accuracy of the presets and of their peers on the same splits.

It is resumable, and several copies can share the work.
"""

import argparse
import dataclasses
import functools
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfmodels.scoring.metrics import auroc, calibration_error
from tfmodels.system.storage import read_arrays
from tools.benchmarks import peers, trials
from tools.benchmarks.trials import Trial

RUNS = {"mr": 2, "subj": 2, "cr": 5, "mpqa": 5, "trec": 3, "banking77": 1, "clinc150": 1}
"""How many of the ten folds are run, or how many seeds where a set has test rows."""

TICKETS = {
    "complaints": [Trial("complaints", seed) for seed in range(3)],
    "issues": [Trial("issues", seed) for seed in range(3)],
}
FEW_LABELS = {
    **{
        f"complaints, {rows} rows": [Trial("complaints", draw, labelled=rows, balanced=False) for draw in range(3)]
        for rows in (64, 200)
    },
    **{name: [Trial(name, seed) for seed in range(3)] for name in ("curekart", "sofmattress", "banking77_10")},
    "banking77_10, with texts": [Trial("banking77_10", 0, unlabeled=True)],
}
LANGUAGES = {
    **{name: [Trial(name, seed) for seed in range(3)] for name in (*trials.FOLDERS, "tnews_zh")},
    "arabic, with texts": [Trial("arabic", seed, unlabeled=True) for seed in range(3)],
}
PRESETS = {"default": {}, "accurate": {"preset": "accurate"}}


def fit_peer(peer: peers.Peer, trial: Trial, folder: Path) -> dict[str, np.ndarray]:
    """Returns a peer's answers in the form of `trials.fit`."""
    corpus = trial.corpus()
    labels = sorted({name for (name,) in corpus.train.labels})
    with tempfile.TemporaryDirectory() as scratch:
        answers = np.array(peer(corpus, Path(scratch))(corpus.test.texts))
    return {"probabilities": answers[:, None] == labels, "truth": trials.true_classes(corpus, labels)}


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


def confidence_table(folder: Path) -> None:
    """Prints how honest the default's confidence is, and how well it tells out-of-scope texts from the others."""
    rows = []
    for name in ("trec", "banking77", "clinc150", "curekart", "sofmattress"):
        paths = [path for seed in range(3) if (path := Trial(name, seed).path(folder)).exists()]
        errors, areas = [], []
        for answers in map(read_arrays, map(str, paths)):
            confidence = answers["probabilities"].max(axis=1)
            errors.append(calibration_error(confidence, answers["probabilities"].argmax(axis=1) == answers["truth"]))
            areas += [auroc(confidence, answers["out_of_scope"])] if len(answers["out_of_scope"]) else []
        rows.append([name, *(f"{np.mean(values):.3f}" if values else "" for values in (errors, areas))])
    trials.print_table(["Default preset", "Calibration error", "Out-of-scope AUROC"], rows)


def main() -> None:
    """Fits what is missing, and prints the tables."""
    models = (*PRESETS, "svm", "svm-stop-words", "fasttext", "model2vec", "svm-characters")
    tables = ("short", "tickets", "few-labels", "languages")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--sets", nargs="+", help="only the columns of these named sets")
    parser.add_argument("--runs", type=int, help="at most this many folds, seeds or draws")
    parser.add_argument("--fit", nargs="*", choices=models, default=models, help="others show what has finished")
    parser.add_argument("--static-model", help="model2vec's vectors, in place of ones distilled from MiniLM")
    parser.add_argument("--folder", type=Path, default=Path("runs/trials"))
    flags = parser.parse_args()

    others = {
        "svm": peers.svm,
        "svm-stop-words": functools.partial(peers.svm, stop_words=True),
        "fasttext": peers.fast_text,
        "model2vec": functools.partial(
            peers.model2vec, vectors=lambda: flags.static_model or peers.distilled(flags.folder)
        ),
    }
    short = {name: [Trial(name, run) for run in range(runs)] for name, runs in RUNS.items()}
    for table in flags.tables:
        columns = dict(zip(tables, (short, TICKETS, FEW_LABELS, LANGUAGES), strict=True))[table].items()
        wanted = {name: runs[: flags.runs] for name, runs in columns if not flags.sets or runs[0].dataset in flags.sets}
        accuracy_table(wanted, {"svm-characters": peers.characters} if table == "languages" else others, flags)
    confidence_table(flags.folder)


if __name__ == "__main__":
    main()
