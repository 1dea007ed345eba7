"""Measures `discover`, and prints the tables of docs/discover.md.

    python -m tools.benchmarks.discover topics      agreement and time, beside BERTopic, k-means and NMF
    python -m tools.benchmarks.discover guided      from names alone, and from a few labels
    python -m tools.benchmarks.discover against     classes that were hidden from a model
    python -m tools.benchmarks.discover router      the command's cost, and a classifier from names alone
    python -m tools.benchmarks.discover scale       time and memory up to 200,000 rows

The encoder's results come from the user's cache after the first run, so the times leave encoding out.
"""

import argparse
import csv
import itertools
import multiprocessing
import os
import re
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from huggingface_hub.constants import HF_HOME
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from tfmodels.data.corpus import Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.discovery.finding import discover
from tfmodels.discovery.output import write_results
from tfmodels.exports.loading import ServedModel
from tfmodels.settings import DEFAULT_VECTORS, TopicSettings
from tfmodels.text.encoder import embed_texts
from tfmodels.text.tokenizer import Tokenizer
from tools.benchmarks.measure_classifiers import run_command, train

_SETS = ("banking77", "clinc150", "complaints")
_HIDDEN = 10

Method = Callable[[Sequence[str], np.ndarray, int, int], np.ndarray]
"""From texts, their embeddings, the true number of classes and a seed, to each text's topic."""


def _scored(name: str) -> tuple[list[str], np.ndarray]:
    corpus = load_corpus(Source(dataset=name))
    rows = corpus.rows if name == "complaints" else corpus.test
    return list(rows.texts), np.array([label for (label,) in rows.labels])


def _agreement(truth: np.ndarray, topics: np.ndarray) -> tuple[float, float]:
    """Returns NMI, and accuracy under the best one-to-one match. A row without a topic is never right."""
    counts = contingency_matrix(truth, topics)[:, int(topics.min() < 0) :]
    right = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return 100 * normalized_mutual_info_score(truth, topics), 100 * right / len(truth)


def _bertopic(texts: Sequence[str], vectors: np.ndarray, count: int | None, seed: int) -> np.ndarray:
    """BERTopic at its defaults. Given a number it uses k-means. Otherwise its outliers join the nearest topic."""
    from bertopic import BERTopic
    from umap import UMAP

    reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=seed)
    model = BERTopic(umap_model=reducer, hdbscan_model=count and KMeans(count, random_state=seed), language=None)
    topics = model.fit_transform(list(texts), vectors)[0]
    if -1 in topics:
        topics = model.reduce_outliers(list(texts), topics, strategy="embeddings", embeddings=vectors)
    return np.array(topics)


def _nmf(texts: Sequence[str], vectors: np.ndarray, count: int, seed: int) -> np.ndarray:
    features = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2).fit_transform(texts)
    return NMF(count, random_state=seed, max_iter=100).fit_transform(features).argmax(axis=1)


_METHODS: dict[str, Method] = {
    "`discover --topics N`": lambda texts, _, count, seed: discover(Rows(texts), count=count, seed=seed).labels,
    "BERTopic with k-means, given N": _bertopic,
    "k-means, given N": lambda _, vectors, count, seed: KMeans(count, random_state=seed).fit_predict(vectors),
    "TF-IDF and NMF, given N": _nmf,
    "`discover`": lambda texts, _, __, seed: discover(Rows(texts), seed=seed).labels,
    "BERTopic, outliers reduced": lambda texts, vectors, _, seed: _bertopic(texts, vectors, None, seed),
}


def topics(flags: argparse.Namespace) -> None:
    """Prints each method's NMI, accuracy, number of topics, share of rows without one, and processor seconds."""
    print("| Method | Set | NMI | Accuracy | Topics | No topic | Seconds |\n|---|---|---|---|---|---|---|")
    for title, method in _METHODS.items():
        for name in _SETS if re.search(flags.only, title) else ():
            texts, truth = _scored(name)
            vectors, runs = embed_texts(texts, Tokenizer.fit(texts, TopicSettings()), DEFAULT_VECTORS), []
            for seed in range(flags.seeds):
                started = time.process_time()
                found = method(texts, vectors, len(set(truth)), seed)
                seconds = time.process_time() - started
                runs.append((*_agreement(truth, found), found.max() + 1, np.mean(found < 0), seconds))
            means, seconds = np.mean(runs, axis=0)[:-1], np.min(runs, axis=0)[-1]  # The first run also compiles.
            print("| {} | {} | {:.1f} | {:.1f} | {:.0f} | {:.1%} | {:.1f} |".format(title, name, *means, seconds))


def guided(flags: argparse.Namespace) -> None:
    """Prints how many rows get their own class from names, and from three labelled rows a class."""
    print("| Set | `--names` | The nearest name | Three labels a class |\n|---|---|---|---|")
    for name in _SETS:
        (texts, truth), runs = _scored(name), []
        classes, tokenizer = np.unique(truth), Tokenizer.fit(texts, TopicSettings())
        named = embed_texts([each.replace("_", " ") for each in classes], tokenizer, DEFAULT_VECTORS)
        nearest = classes[(embed_texts(texts, tokenizer, DEFAULT_VECTORS) @ named.T).argmax(axis=1)]
        for seed in range(flags.seeds):
            order, known = np.random.default_rng(seed).permutation(len(texts)), np.zeros(len(texts), bool)
            known[np.concatenate([order[truth[order] == each][:3] for each in classes])] = True
            labelled = Rows(texts, [(str(label),) * int(flag) for label, flag in zip(truth, known, strict=True)])
            by_names = discover(Rows(texts), names=dict.fromkeys(classes.tolist(), ""), seed=seed).row_table()["name"]
            by_labels = discover(labelled, seed=seed).row_table()["name"]
            runs.append(
                [np.mean(truth == each) for each in (by_names, nearest)] + [np.mean((truth == by_labels)[~known])]
            )
        print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(name, *np.mean(runs, axis=0)))


def against(flags: argparse.Namespace) -> None:
    """Trains on Banking77 without some classes. One is found if it is the commonest of a topic that is marked new."""
    rows, (texts, truth) = load_corpus(Source(dataset="banking77")).train, _scored("banking77")
    print("| Seed | Hidden classes found | New topics | New topics with none hidden |\n|---|---|---|---|")
    for seed in range(flags.seeds):
        hidden = np.random.default_rng(seed).choice(rows.classes, _HIDDEN, replace=False)
        (folder := flags.folder / f"hidden-{seed}").mkdir(parents=True, exist_ok=True)
        with open(folder / "known.csv", "w", newline="", encoding="utf-8") as file:
            known = [
                (text, label) for text, (label,) in zip(rows.texts, rows.labels, strict=True) if label not in hidden
            ]
            csv.writer(file).writerows([("text", "label"), *known])
        train(folder, ["--data", str(folder / "known.csv")])
        model, familiar = ServedModel(folder / "model"), list(itertools.compress(texts, ~np.isin(truth, hidden)))
        found, calm = (discover(Rows(each), against=model, seed=seed) for each in (texts, familiar))
        new, alarms = (np.flatnonzero(each.topic_table()["new"]) for each in (found, calm))
        leading = {max(own := sorted(truth[found.labels == topic]), key=own.count) for topic in new}
        print(f"| {seed} | {len(leading & set(hidden))} of {_HIDDEN} | {len(new)} | {len(alarms)} |")


def router(flags: argparse.Namespace) -> None:
    """Goes from Banking77's training texts and class names to a classifier, and scores that on the test rows."""
    rows, (texts, truth) = load_corpus(Source(dataset="banking77")).train, _scored("banking77")
    (folder := flags.folder / "router").mkdir(parents=True, exist_ok=True)
    (folder / "names.txt").write_text("\n".join(rows.classes))
    (folder / "inbox.txt").write_text("\n".join(" ".join(text.split()) for text in rows.texts), encoding="utf-8")
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache, HF_HOME=HF_HOME):
        for state, guide in (("an empty", []), ("a filled", ["--names", folder / "names.txt"])):
            cost = run_command("discover", "--data", folder / "inbox.txt", "--output-dir", folder, *guide)
            print(f"With {state} cache: {cost['processor_seconds']:.0f} processor seconds, {cost['peak_gb']:.1f} GB.")
    tables = ["--data", str(folder / "rows.csv"), "--label-map", str(folder / "topics.csv")]
    train(folder, [*tables, "--text-column=text", "--label-column=topic"])
    print(f"The router is right for {np.mean(ServedModel(folder / 'model').run(texts)['label'] == truth):.1%}.")


def scale(flags: argparse.Namespace) -> None:
    """Prints the cost of all but encoding, each size in a process of its own."""
    print("| Rows | Topics | Processor seconds | Peak memory |\n|---|---|---|---|")
    for size in (10_000, 50_000, 200_000):
        process = multiprocessing.get_context("spawn").Process(target=_run_at_size, args=(size, flags.folder))
        process.start()
        process.join()


def _run_at_size(size: int, folder: Path) -> None:
    """Joins three of Banking77's texts of one class into each row, whose embedding is the sum of theirs."""
    rows, random = load_corpus(Source(dataset="banking77")).test, np.random.default_rng(0)
    vectors = embed_texts(rows.texts, Tokenizer.fit(rows.texts, TopicSettings()), DEFAULT_VECTORS)
    by_class = {label: [row for row, own in enumerate(rows.labels) if own == label] for label in set(rows.labels)}
    triples = [(row, *random.choice(by_class[rows.labels[row]], 2)) for row in random.integers(len(rows), size=size)]
    texts = [" ".join(word for row in own for word in rows.texts[row].split()) for own in triples]
    parts = dict(zip(texts, triples, strict=True))

    def embed(wanted: Sequence[str], *options: object) -> np.ndarray:
        if len(wanted) < size / 2:  # the phrases for names
            return embed_texts(wanted, *options)
        sums = np.fromiter((vectors[list(parts.get(text, triples[0]))].sum(axis=0) for text in wanted), ("f4", 384))
        sums /= np.sqrt(np.einsum("ij,ij->i", sums, sums))[:, None]
        return sums

    started = time.process_time()
    with mock.patch("tfmodels.discovery.inbox.embed_texts", embed):
        found = discover(Rows(texts, dates=random.uniform(1.6e9, 1.7e9, size).tolist()))
    write_results(found, folder / f"scale-{size}", "triples", ["text"], [[text] for text in texts])
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"| {size:,} | {len(found.topics)} | {time.process_time() - started:.0f} | {memory:.1f} GB |")


def main() -> None:
    """Runs the parts that are named, or all."""
    parts = {part.__name__: part for part in (topics, guided, against, router, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--folder", type=Path, default=Path("runs/measurements/discover"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="measure only the methods whose name matches this pattern")
    flags = parser.parse_args()
    for name in flags.parts:
        parts[name](flags)
        print()


if __name__ == "__main__":
    main()
