"""Features and several targets: accuracy on the later rows beside an SVM with the same columns, and what they cost.

It is resumable: a finished fit is read back from --folder.
"""

import argparse
import dataclasses
import json
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfmodels.classifier.evaluation import evaluate_rows
from tfmodels.classifier.train import split
from tfmodels.data.corpus import Corpus
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import FileOptions, Source
from tfmodels.exports.loading import ServedModel, inputs_of
from tfmodels.exports.targets import by_target
from tfmodels.runs import jobs
from tfmodels.settings import make_settings
from tfmodels.training.run_folder import RunFolder
from tools.benchmarks.trials import print_table

SETS = {
    "repairs": (("product_category", "repair_status"), ("brand",)),
    "complaints": (("Product", "Sub-product"), ("Company", "State")),
}


def load(dataset: str, variant: str) -> Corpus:
    """Returns a set with "both" targets, the "first" or the "second"; or for "text" the first and no features."""
    targets, features = SETS[dataset]
    chosen = {"both": targets, "second": targets[1:]}.get(variant, targets[:1])
    files = FileOptions(targets=chosen, feature_columns=() if variant == "text" else features)
    return load_corpus(Source(dataset=dataset, files=files))


def fit(dataset: str, variant: str, seed: int, folder: Path) -> dict[str, Any]:
    """Returns a fit's processor "seconds", its "model", and each target's accuracies."""
    model, result = (folder / f"{dataset}-{variant}-{seed}{suffix}" for suffix in ("", ".json"))
    if not result.exists():
        shutil.rmtree(model, ignore_errors=True)
        settings, corpus, started = make_settings({"seed": seed}), load(dataset, variant), time.process_time()
        corpus = split(corpus, settings, test_fraction=0)
        with tempfile.TemporaryDirectory() as scratch:
            run = RunFolder(scratch, reported=False)
            metrics = jobs.fit(corpus, settings, run, tf.distribute.get_strategy(), model).metrics
        seconds, targets = time.process_time() - started, []
        for name, view in by_target(ServedModel(model)).items():
            own = metrics.get("targets", {name: metrics})[name]
            blank = evaluate_rows(view, dataclasses.replace(corpus.by_target[name].test, features=())).scores()
            targets.append(
                {"ours": own["test"]["accuracy"], "svm": own["baseline"]["accuracy"], "blank": blank["accuracy"]}
            )
        result.write_text(json.dumps({"seconds": seconds, "targets": targets}))
    return json.loads(result.read_text()) | {"model": model}


def answering_ratio(dataset: str, one: Path, other: Path) -> float:
    """Returns the median ratio of two models' processor times for single rows, taken in turns."""
    models, rows, ratios = [ServedModel(one), ServedModel(other)], load(dataset, "both").test, []
    for row in range(400):
        times = []
        for model in models:
            inputs, started = inputs_of(model, rows.take([row])), time.process_time()
            model.run(inputs, "label")
            times.append(time.process_time() - started)
        ratios.append(times[0] / times[1])
    return statistics.median(ratios)


def main() -> None:
    """Prints the tables of docs/columns.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("runs/benchmarks/columns"))
    flags = parser.parse_args()
    flags.folder.mkdir(parents=True, exist_ok=True)
    accuracies, costs = [], []
    for dataset in flags.sets:
        both = [fit(dataset, "both", seed, flags.folder) for seed in range(flags.seeds)]
        first, second, text = (fit(dataset, variant, 0, flags.folder) for variant in ("first", "second", "text"))
        for place, (target, alone) in enumerate(zip(SETS[dataset][0], (first, second), strict=True)):
            ours, svm, blank = (
                statistics.mean(each["targets"][place][key] for each in both) for key in ("ours", "svm", "blank")
            )
            shares = [ours, svm, alone["targets"][0]["ours"], blank, *([] if place else [text["targets"][0]["ours"]])]
            accuracies.append([f"{dataset}, `{target}`", *(f"{100 * share:.1f}" for share in shares), *[""] * place])
        ratios = both[0]["seconds"] / first["seconds"], answering_ratio(dataset, both[0]["model"], first["model"])
        costs.append([dataset, f"{both[0]['seconds']:.0f} s", *(f"{ratio:.2f}" for ratio in ratios)])
    header = ["Accuracy, %", "One model", "SVM", "A model of its own", "Features blank", "Trained on text alone"]
    print_table(header, accuracies)
    print_table(["Two targets", "Training", "Times one target's", "Answering, times one target's"], costs)


if __name__ == "__main__":
    main()
