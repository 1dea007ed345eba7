"""Measures `calibrate`, `review`, drift and the gate, and prints the tables of docs/upkeep.md and docs/versions.md.

It is resumable: trained models and encoded texts are read back from --folder.

    python -m tools.benchmarks.upkeep precision     a precision target on real chatbot traffic, beside TF-IDF
    python -m tools.benchmarks.upkeep wrong         flipped labels found, beside TF-IDF
    python -m tools.benchmarks.upkeep next          chosen labels against random ones; draws docs/labels.svg
    python -m tools.benchmarks.upkeep drift         false alarms, and a surge of one subject
    python -m tools.benchmarks.upkeep gate          how often a model is held against an equal one
"""

import argparse
import csv
import itertools
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import scipy.special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

from tfmodels.classifier.calibration import Goal, abstention_threshold, fit_temperature
from tfmodels.classifier.evaluation import answer
from tfmodels.classifier.target import Target
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.data.splits import split
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel, resolve_version
from tfmodels.exports.profile import read_profile
from tfmodels.linear.svm import fit_svm
from tfmodels.reports import figures
from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.upkeep.drift import measure_drift
from tfmodels.upkeep.gate import judge
from tfmodels.upkeep.objections import Evidence
from tfmodels.upkeep.recalibration import recalibrate
from tfmodels.upkeep.review import ENCODED_ROWS, rank_next, rank_wrong
from tfmodels.upkeep.suggestions import joined, meaning_vectors, spelling_vectors
from tools.benchmarks.measure_classifiers import run_command, train

_TARGET, _HALVINGS, _DRAWS = 0.8, 10, 5
_OUT_OF_SCOPE = "(none)"


def precision(folder: Path) -> None:
    """Calibrates on half of each HINT3 bot's traffic, and scores the other half."""
    print("| Bot | Model | Right, of its answers | Answered | Halvings under 77% |\n|---|---|---|---|---|")
    for name in ("curekart", "sofmattress"):
        corpus = load_corpus(Source(dataset=name))
        train(folder / name, ["--dataset", name])
        texts = np.array([*corpus.test.texts, *corpus.out_of_scope], object)
        labels = np.array([*_labels(corpus.test), *[_OUT_OF_SCOPE] * len(corpus.out_of_scope)], object)
        vectorizer = _tf_idf(pairs=True)
        svm = LinearSVC(random_state=0).fit(vectorizer.fit_transform(corpus.train.texts), _labels(corpus.train))
        margins, truth = svm.decision_function(vectorizer.transform(texts)), labels[:, None] == svm.classes_
        right = svm.classes_[margins.argmax(axis=1)] == labels
        results: dict[str, list[tuple[float, float]]] = {}
        for seed in range(_HALVINGS):
            one, other = np.array_split(np.random.default_rng(seed).permutation(len(texts)), 2)
            outputs = _recalibrated(folder / name / "model", texts[one], labels[one]).run(texts[other])
            answers = {"tfmodels": (~outputs["abstain"], outputs["label"] == labels[other])}
            temperature, _ = fit_temperature(margins[one], Target(svm.classes_), truth[one], np.ones(len(one)))
            probability = scipy.special.softmax(margins / temperature, axis=1).max(axis=1)
            for peer, sure in (
                ("TF-IDF, by probability", probability),
                ("TF-IDF, by margin", scipy.special.expit(margins.max(axis=1))),
            ):
                threshold = abstention_threshold(sure[one], right[one], _TARGET, None)
                answers[peer] = (sure[other] >= threshold, right[other])
            for model, (answered, correct) in answers.items():
                results.setdefault(model, []).append((correct[answered].mean(), answered.mean()))
        for model, pairs in results.items():
            (share, coverage), low = np.nanmean(pairs, axis=0), sum(pair[0] < 0.77 for pair in pairs)
            print(f"| {name} | {model} | {share:.1%} | {coverage:.1%} | {low} of {_HALVINGS} |")


def wrong(folder: Path) -> None:
    """Flips 5% of the training labels, and counts the flips among as many top rows."""
    print("| Set | Flipped to | `review` | TF-IDF, words and pairs | TF-IDF, words |\n|---|---|---|---|---|")
    for name, draws in (("banking77", 3), ("complaints", 2 * _DRAWS)):
        rows = load_corpus(Source(dataset=name)).train
        classes, true = np.unique(_labels(rows), return_inverse=True)
        meaning = _encoded(rows.texts, folder / f"{name}-train.npy") if len(rows) <= ENCODED_ROWS else None
        features = joined(spelling_vectors(rows.texts), meaning, 0.7)
        peers = [_tf_idf(pairs=pairs).fit_transform(rows.texts) for pairs in (True, False)]
        for way in ("any other class", "another row's class")[: 1 if name == "banking77" else 2]:
            found = []
            for seed in range(draws):
                random, given = np.random.default_rng(seed), true.copy()
                for row in (flipped := random.choice(len(rows), len(rows) // 20, replace=False)):
                    others = true[true != true[row]]
                    given[row] = random.choice(np.unique(others) if way == "any other class" else others)
                flawed, target = Rows(rows.texts, list(zip(classes[given]))), Target(classes)
                orders, truth = [rank_wrong(features, flawed, target).rows], target.flags(flawed.labels)
                orders += [_most_doubtful(peer, truth.toarray()) for peer in peers]
                found.append([np.isin(order[: len(flipped)], flipped).mean() for order in orders])
            print(f"| {name} | {way} | {' | '.join(f'{share:.1%}' for share in np.mean(found, axis=0))} |")
    started = time.perf_counter()
    with open(folder / "wrong.txt", "w") as output:
        run_command("review", "--dataset", "banking77", "--find", "wrong", output=output)
    print(f"\nThe command on Banking77: {time.perf_counter() - started:.0f} s")


def next_labels(folder: Path) -> None:
    """Labels Banking77 a hundred rows at a time, from no labels, and trains on the outcome."""
    corpus = load_corpus(Source(dataset="banking77"))
    texts, labels, pool = [*corpus.train.texts, *corpus.test.texts], _labels(corpus.train), len(corpus.train)
    meaning = _encoded(corpus.train.texts, folder / "banking77-train.npy")
    if not (saved := folder / "chosen.npy").exists():
        spelling, chosen = spelling_vectors(corpus.train.texts), np.zeros(0, int)
        while len(chosen) < 1000:
            order, known = np.concatenate([chosen, np.setdiff1d(range(pool), chosen)]), corpus.train.take(chosen)
            ranking = rank_next(spelling[order], meaning[order], known, Target(known.classes), 100)
            chosen = np.concatenate([chosen, order[ranking.rows]])
        np.save(saved, chosen)
    chosen, drawn = np.load(saved), [np.random.default_rng(seed).permutation(pool) for seed in range(_DRAWS)]

    # A run of `train` for every point would take an hour, so the curve is that of a linear model.
    vectorizer = _tf_idf(pairs=True).fit(corpus.train.texts)
    encoded = np.concatenate([meaning, _encoded(corpus.test.texts, folder / "banking77-test.npy")])
    features, classes = joined(vectorizer.transform(texts), encoded, 1.0), np.unique(labels)

    def accuracy(rows: np.ndarray) -> float:
        margins = fit_svm(features[rows], np.array(labels)[rows, None] == classes, cost=2).margins(features[pool:])
        return float(np.mean(classes[margins.argmax(axis=1)] == _labels(corpus.test)))

    ours = {count: accuracy(chosen[:count]) for count in range(100, 1001, 100)}
    counts = (100, 200, 400, 700, 1000, 1300, 1600, 2000, 2400)
    theirs = {count: np.mean([accuracy(order[:count]) for order in drawn]) for count in counts}
    curves = ((ours, figures.BLUE, "chosen by review"), (theirs, figures.ORANGE, "random"))
    marks = [figures.Mark([*curve], [*curve.values()], colour, name, radius=3) for curve, colour, name in curves]
    axes = figures.Axis("Labelled rows", "whole"), figures.Axis("Test accuracy", "percent")
    (Path(__file__).parents[2] / "docs/labels.svg").write_bytes(figures.chart(*axes, marks, (560, 340)))

    print("| Model | 700 chosen | 1,600 random |\n|---|---|---|")
    print(f"| The linear model of the curve | {ours[700]:.1%} | {theirs[1600]:.1%} |")
    for title, blanks in (("`train` on the labelled rows alone", False), ("`train` on the whole sheet", True)):
        scores = [
            _train_on(corpus, rows, folder / f"{name}{'-sheet' * blanks}", blanks=blanks)
            for name, rows in (("chosen-700", chosen[:700]), ("random-1600", drawn[0][:1600]))
        ]
        print(f"| {title} | {scores[0]:.1%} | {scores[1]:.1%} |", flush=True)


def drift(folder: Path) -> None:
    """Trains on 1,600 of Banking77's rows, and looks for drift in samples of the others."""
    corpus, random = load_corpus(Source(dataset="banking77")), np.random.default_rng(0)
    learned, others = np.split(random.permutation(len(corpus.train)), [1600])
    _train_on(corpus, learned, folder / "random-1600", blanks=False)
    model, rest = ServedModel(folder / "random-1600/model"), corpus.train.take(others)
    texts = np.array(rest.texts, object)
    additions = {
        "all of the same kind": texts,
        "100 more of them about top-ups": texts[["top_up" in label for label in _labels(rest)]],
        "100 of them TREC's questions": np.array(load_corpus(Source(dataset="trec")).train.texts, object),
    }
    print("| 500 new texts | Samples with a finding | An example |\n|---|---|---|")
    for title, added in additions.items():
        findings = []
        for _ in range(20):
            sample = [*random.choice(texts, 400, replace=False), *random.choice(added, 100, replace=False)]
            report = measure_drift(model, read_profile(model), sample, answer(model, sample), np.ones(500, bool))
            findings.append(report["findings"])
        print(f"| {title} | {sum(map(bool, findings))} of 20 | {' '.join(next(filter(None, findings), []))} |")


def gate(folder: Path) -> None:
    """Trains each set with several seeds, and judges every model as the successor of every other."""
    print("| Set | Test rows | Seeds | Held | Held, with a target precision of 90% |\n|---|---|---|---|---|")
    for name, seeds in (("sample", 8), ("complaints", 6), ("banking77", 5)):
        corpus = split(load_corpus(Source(dataset=name)), validation_fraction=0, test_fraction=0.1)
        evidence, runs = Evidence(corpus, corpus.numbers(Part.TEST)), [folder / f"{name}-{n}" for n in range(seeds)]
        for seed, run in enumerate(runs):
            train(run, ["--dataset", name, f"--seed={seed}"])
            if not (run / "target").exists():
                recalibrate(resolve_version(run / "model"), run / "target", Corpus.of("", Rows()), Goal(0.9))
        cells = []
        for version in ("model", "target"):
            pairs = itertools.permutations([ServedModel(run / version) for run in runs], 2)
            held = [bool(judge(new, live, evidence)[0]) for new, live in pairs]
            cells.append(f"{sum(held)} of {len(held)}")
        print(f"| {name} | {len(corpus.test):,} | {seeds} | {' | '.join(cells)} |", flush=True)


def _train_on(corpus: Corpus, rows: np.ndarray, run: Path, *, blanks: bool) -> float:
    """Returns the test accuracy of `train` on these labelled rows, and perhaps the others with blank labels."""
    filled, pairs = set(rows.tolist()), enumerate(zip(corpus.train.texts, _labels(corpus.train), strict=True))
    lines = [(text, label if row in filled else "") for row, (text, label) in pairs if blanks or row in filled]
    test = _write(run.with_name("test.csv"), zip(corpus.test.texts, _labels(corpus.test), strict=True))
    return train(run, ["--data", str(_write(run.with_suffix(".csv"), lines)), "--test", str(test)])["accuracy"]


def _recalibrated(export: Path, texts: Sequence[str], labels: Sequence[str]) -> ServedModel:
    rows, folder = Rows(list(texts), [(label,) for label in labels]), Path(tempfile.mkdtemp())
    try:
        recalibrate(resolve_version(export), folder / "model", Corpus.of("", Rows(), test=rows), Goal(_TARGET))
        return ServedModel(folder / "model")
    finally:
        shutil.rmtree(folder)


def _most_doubtful(features: object, truth: np.ndarray) -> np.ndarray:
    """Ranks rows by the out-of-fold probability of their label under a linear SVM."""
    margins = np.zeros(truth.shape)
    for known, held_out in KFold(5, shuffle=True, random_state=0).split(truth):
        margins[held_out] = fit_svm(features[known], truth[known]).margins(features[held_out])
    temperature, _ = fit_temperature(margins, Target([""] * truth.shape[1]), truth, np.ones(len(truth)))
    return np.argsort(scipy.special.log_softmax(margins / temperature, axis=1)[truth])


def _tf_idf(*, pairs: bool) -> TfidfVectorizer:
    if pairs:
        return TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True)
    return TfidfVectorizer(stop_words="english", sublinear_tf=True)


def _encoded(texts: Sequence[str], cache: Path) -> np.ndarray:
    if not cache.exists():
        if (vectors := meaning_vectors(texts, DEFAULT_VECTORS)) is None:
            raise TfmodelsError("These figures need the encoder.")
        np.save(cache, vectors)
    return np.load(cache)


def _labels(rows: Rows) -> list[str]:
    return [name for (name,) in rows.labels]


def _write(path: Path, lines: Iterable[tuple[str, str]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *lines])
    return path


def main() -> None:
    """Prints the tables of the parts that are named."""
    parts = {"precision": precision, "wrong": wrong, "next": next_labels, "drift": drift, "gate": gate}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*parts], help=", ".join(parts))
    parser.add_argument("--folder", type=Path, default=Path("runs/upkeep"))
    flags = parser.parse_args()
    flags.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for part in flags.parts:
        parts[part](flags.folder)
        print()


if __name__ == "__main__":
    main()
