"""Rebuilds the results of Zhao and Mao (2017), and measures what the topics add. Prints the tables of docs/topcnn.md.

It is resumable, and several copies can share the work: finished fits are read back from --folder.

    python -m tools.reproduce.topcnn table                Table II, with the paper preset
    python -m tools.reproduce.topcnn choices              what that preset's open choices do, on validation rows
    python -m tools.reproduce.topcnn figures              Figs. 7 and 8, with the default preset
    python -m tools.reproduce.topcnn few-labels           200 labels, and the other rows as unlabelled text
"""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tfmodels.system.storage import read_arrays
from tools.benchmarks import trials
from tools.benchmarks.trials import Trial

SETS = ("trec", "cr", "mpqa", "mr", "subj")
MODELS = {"topcnn": "CNN", "toplstm": "LSTM"}
MEMBERS = ("word", "sentence", "both")
ROWS = ("none", *MEMBERS, "ensemble", "control")
CURVE, CURVE_EPOCHS = "validation_accuracies", 8
CHOICES = {
    "The preset": {},
    "No topics": {"topic_level": "none"},
    "The last iterate": {"average_weights": False},
    "Topic embeddings as learned": {"topic_length": None},
    "Topics without stop words": {"drop_stop_words": True},
    "A tenth of the topics' prior": {"topic_alpha": 0.05},
}
TOPIC_COUNTS = (0, 20, 50, 100, 150, 200, 250, 300)
EMBEDDINGS = ("random", "additive", "topical", "joint")
FEW_LABELS = 200
# The default network at its full width, without what would blur the part that the topics play.
NETWORK = {
    "rank": None,
    "filters": 192,
    "word_dropout": 0.1,
    "naive_bayes": False,
    "spelling": False,
    "distill": False,
    "check_words": False,
    "min_validation_rows": 0,
}


class Study:
    """Gives the answers of a setting's runs, after fitting those that are missing."""

    def __init__(self, flags: argparse.Namespace):
        self.flags = flags

    def runs(self, dataset: str) -> int:
        """Returns the number of seeds or of folds."""
        return self.flags.seeds if len(trials.named(dataset).test) else self.flags.folds

    def trial(self, dataset: str, number: int, settings: dict[str, Any], **options: Any) -> Trial:
        """Returns a trial with the flags' settings, fitted unless there is only to be a report."""
        settings = settings if "preset" in settings else NETWORK | settings
        trial = Trial(dataset, number, settings | dict(each.split("=", 1) for each in self.flags.set), **options)
        if not self.flags.report_only:
            trials.run([trial], self.flags.folder)
        return trial

    def found(self, trial: Trial, name: str) -> np.ndarray | None:
        """Returns one of a trial's results, if it has finished."""
        path = trial.path(self.flags.folder)
        return read_arrays(str(path))[name] if path.exists() else None

    def right(self, dataset: str, settings: dict[str, Any], **options: Any) -> list[np.ndarray]:
        """Returns whether each test row was answered rightly, for each finished run."""
        runs = [[self.trial(dataset, number, settings, **options)] for number in range(self.runs(dataset))]
        return trials.right_rows(runs, self.flags.folder)


def paper_column(study: Study, dataset: str, model: str) -> dict[str, list[np.ndarray]]:
    """Returns the finished runs of each of a model's rows in Table II."""
    settings: dict[str, Any] = {"preset": "paper", "model": model}
    count, seeded = study.runs(dataset), len(trials.named(dataset).test) > 0
    if not seeded:  # The first fold's validation rows give the epochs of every fold's fit to all its training rows.
        epochs = study.found(study.trial(dataset, 0, settings | {"topic_level": "none", "refit": False}), "epochs")
        if epochs is None:
            return {row: [] for row in ROWS}
        settings |= {"validation_fraction": 0, "epochs": int(epochs)}

    def members(row: str, number: int) -> list[Trial]:
        if row != "control":
            levels = MEMBERS if row == "ensemble" else (row,)
            return [study.trial(dataset, number, settings | {"topic_level": level}) for level in levels]
        if seeded:
            return [trial for step in range(3) for trial in members("none", (number + step) % max(count, 3))]
        others = (settings | {"topic_level": "none", "seed": number + step * trials.FOLDS} for step in (1, 2))
        return [*members("none", number), *(study.trial(dataset, number, other) for other in others)]

    runs = [{row: members(row, number) if row in study.flags.rows else [] for row in ROWS} for number in range(count)]
    return {row: trials.right_rows([run[row] for run in runs if run[row]], study.flags.folder) for row in ROWS}


def table(study: Study, sets: Sequence[str]) -> None:
    """Prints Table II with each cell's number of runs, and each row's gain over its like without topics."""
    scores, gains = [], []
    for model in study.flags.models:
        columns, plain = {dataset: paper_column(study, dataset, model) for dataset in sets}, MODELS[model]
        for row in ROWS:
            name = {"none": plain, "control": f"Three {plain}s"}.get(row, f"Top{plain}, {row}")
            cells = [column[row] for column in columns.values()]
            scores.append([name, *(f"{trials.accuracy(runs)} × {len(runs)}" * bool(runs) for runs in cells)])
            for other in {"none": (), "ensemble": ("none", "control")}.get(row, ("none",)):
                pairs = [(dataset, column[row], column[other]) for dataset, column in columns.items()]
                cells = [trials.gain(each, seeds=True) for each in (*([pair] for pair in pairs), pairs)]
                gains.append([name + f", over three {plain}s" * (other == "control"), *cells])
        for dataset in (dataset for dataset in sets if len(trials.named(dataset).test)):
            for row, runs in columns[dataset].items():
                print(f"{model}, {row}, each seed of {dataset}:", *(trials.accuracy([run]) for run in runs))
    trials.print_table(["Accuracy, % × runs", *sets], scores)
    trials.print_table(["Gain", *sets, "mean"], gains)


def choices(study: Study, sets: Sequence[str]) -> None:
    """Prints the validation accuracy after each epoch of the paper preset, and with single choices changed."""
    for dataset, model in itertools.product(sets, study.flags.models):
        shared = {"preset": "paper", "model": model, "refit": False, "validation_fraction": 0.2}
        shared |= {"epochs": CURVE_EPOCHS, "patience": CURVE_EPOCHS}
        curves = {name: study.found(study.trial(dataset, 0, shared | each), CURVE) for name, each in CHOICES.items()}
        rows = [[name, *(f"{100 * at:.1f}" for at in curve)] for name, curve in curves.items() if curve is not None]
        trials.print_table([f"{model} on {dataset}, after epoch", *map(str, range(1, CURVE_EPOCHS + 1))], rows)


def figures(study: Study, sets: Sequence[str]) -> None:
    """Draws Figs. 7 and 8 as gains over the network without topics, with 95% intervals."""
    variations = {
        "topics": {str(count): {"topics": count} if count != 20 else {} for count in TOPIC_COUNTS[1:]},
        "embeddings": {name: {"topic_embedding": name} if name != "additive" else {} for name in EMBEDDINGS},
    }
    for kind, choices in variations.items():
        figure, rows = Figure((4 * len(sets), 3), layout="constrained"), []
        for axes, dataset in zip(figure.subplots(1, len(sets), squeeze=False, sharey=True)[0], sets, strict=True):
            plain = study.right(dataset, {"topic_level": "none"})
            pairs = [[(dataset, study.right(dataset, settings), plain)] for settings in choices.values()]
            rows.append([dataset, trials.accuracy(plain), *map(trials.gain, pairs)])
            means, margins = np.transpose([trials.paired_difference(pair) for pair in pairs])
            places = list(TOPIC_COUNTS[1:]) if kind == "topics" else list(choices)
            axes.errorbar(places, means, margins, fmt="o-" if kind == "topics" else "o", color="#2563eb", capsize=3)
            axes.axhline(0, color="#8a94a3", linestyle=":")
            axes.set_title(f"{dataset.upper()}: {trials.accuracy(plain)}% with no topics", fontsize=10)
            axes.set(xlabel="Number of topics" if kind == "topics" else "Topic embedding", xmargin=0.1)
            axes.spines[["top", "right"]].set_visible(False)
        figure.axes[0].set_ylabel("Gain in accuracy, points")
        figure.savefig(study.flags.folder / f"{kind}.png", dpi=110)
        trials.print_table([f"Gain by {kind}", "none, %", *choices], rows)
    print(f"The plots are topics.png and embeddings.png in {study.flags.folder}.")


def few_labels(study: Study, sets: Sequence[str]) -> None:
    """Prints what topics from all the texts add to a network that has few labels, with and without word vectors."""

    def cells(dataset: str, vectors: dict[str, str]) -> Iterator[str]:
        plain = study.right(dataset, {**vectors, "topic_level": "none"}, labelled=FEW_LABELS)
        yield trials.accuracy(plain)
        for unlabeled in (False, True):
            yield trials.gain(
                [(dataset, study.right(dataset, vectors, labelled=FEW_LABELS, unlabeled=unlabeled), plain)]
            )

    rows = [
        [dataset, name, *cells(dataset, vectors)]
        for dataset in sets
        for name, vectors in (("pretrained", {}), ("none", {"vectors": "none"}))
    ]
    trials.print_table(["Set", "Word vectors", "No topics, %", "Topics of the labelled texts", "Of all texts"], rows)


PARTS = {
    "table": (table, SETS),
    "choices": (choices, ("trec",)),
    "figures": (figures, ("trec", "cr")),
    "few-labels": (few_labels, ("trec", "subj", "banking77")),
}


def main() -> None:
    """Runs one part."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--sets", nargs="+", help="named sets, in place of the part's own")
    parser.add_argument("--seeds", type=int, default=5, help="for a set with test rows")
    parser.add_argument("--folds", type=int, default=3, help=f"how many of the {trials.FOLDS} folds, for the others")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting for every fit")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="of Table II and the choices")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="of Table II")
    parser.add_argument("--report-only", action="store_true", help="fit nothing, and show what has finished")
    parser.add_argument("--folder", type=Path, default=Path("runs/trials"))
    flags = parser.parse_args()
    part, sets = PARTS[flags.part]
    part(Study(flags), flags.sets or sets)


if __name__ == "__main__":
    main()
