"""Rebuilds the results of Zhao and Mao (2017), and measures what the topics add. Prints the tables of docs/topcnn.md.

It is resumable, and several copies can share the work: finished fits are read back from --folder.

    python -m tools.reproduce.topcnn table --folds 2      Table II, with the paper preset
    python -m tools.reproduce.topcnn figures              Figs. 7 and 8, with the default preset
    python -m tools.reproduce.topcnn few-labels           200 labels, and the other rows as unlabelled text
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tools.benchmarks import trials
from tools.benchmarks.trials import Trial

SETS = ("trec", "cr", "mpqa", "mr", "subj")
MODELS = {"topcnn": "CNN", "toplstm": "LSTM"}
MEMBERS = ("word", "sentence", "both")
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

    def right(self, dataset: str, settings: dict[str, Any], **options: Any) -> list[np.ndarray]:
        """Returns whether each test row was answered rightly, for each finished run."""
        settings = settings if "preset" in settings else NETWORK | settings
        settings = {**settings, **dict(each.split("=", 1) for each in self.flags.set)}
        if self.flags.transductive and settings.get("topic_level") != "none":
            options["transductive"] = True
        ensemble = settings.get("topic_level") == "ensemble"
        members = [{**settings, "topic_level": level} for level in MEMBERS] if ensemble else [settings]
        count = self.flags.seeds if len(trials.named(dataset).test) else self.flags.folds
        runs = [[Trial(dataset, number, member, **options) for member in members] for number in range(count)]
        if not self.flags.report_only:
            trials.run((trial for run in runs for trial in run), self.flags.folder)
        return trials.right_rows(runs, self.flags.folder)


def table(study: Study, sets: Sequence[str]) -> None:
    """Prints Table II, and each row's gain over the same network without topics."""
    results = {
        (model, level, dataset): study.right(dataset, {"preset": "paper", "model": model, "topic_level": level})
        for dataset in sets
        for model in MODELS
        for level in ("none", *MEMBERS, "ensemble")
    }
    scores, gains = [], []
    for model, plain in MODELS.items():
        for level in ("none", *MEMBERS, "ensemble"):
            name = plain if level == "none" else f"Top{plain}, {level}"
            scores.append([name, *(trials.accuracy(results[model, level, dataset]) for dataset in sets)])
            if level != "none":
                pairs = [(dataset, results[model, level, dataset], results[model, "none", dataset]) for dataset in sets]
                gains.append([name, *(trials.gain([pair]) for pair in pairs), trials.gain(pairs)])
    trials.print_table(["Accuracy, %", *sets], scores)
    trials.print_table(["Gain from topics", *sets, "mean"], gains)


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
    "figures": (figures, ("trec", "cr")),
    "few-labels": (few_labels, ("trec", "subj", "banking77")),
}


def main() -> None:
    """Runs one part."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--sets", nargs="+", help="named sets, in place of the part's own")
    parser.add_argument("--seeds", type=int, default=3, help="for a set with test rows")
    parser.add_argument("--folds", type=int, default=3, help=f"how many of the {trials.FOLDS} folds, for the others")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting for every fit")
    parser.add_argument("--transductive", action="store_true", help="let the topic model read the test texts too")
    parser.add_argument("--report-only", action="store_true", help="fit nothing, and show what has finished")
    parser.add_argument("--folder", type=Path, default=Path("runs/trials"))
    flags = parser.parse_args()
    part, sets = PARTS[flags.part]
    part(Study(flags), flags.sets or sets)


if __name__ == "__main__":
    main()
