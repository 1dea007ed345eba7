"""Rebuilds Tables III to VI and Figures 2 and 3 of the BHSG paper, with Cranfield as the retrieval set.

Each finished job is kept as a file in --out, so a stopped run goes on where it was. Needs the `benchmark` extra.
"""

import argparse
import fnmatch
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from tfmodels import TopicClassifier
from tfmodels.bhsg.evaluation import classifier_scores, hold_out
from tfmodels.data.corpus import Corpus, Part
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError
from tfmodels.retrieval.judgements import CUTS, query_scores, split_queries
from tfmodels.retrieval.requests import RESULTS
from tfmodels.settings import make_settings
from tfmodels.system.storage import write_json
from tools.reproduce import bhsg_methods as methods

DATASETS = ("20ng", "r8", "webkb", "cade")
VARIANTS: dict[str, dict[str, Any]] = {  # of BHSG-t, all transductive
    "paper-preset": {"preset": "paper"},
    "paper-preset-thinned": {"preset": "paper", "subsampling": 1e-4},
    "wide": {"dimensions": 2000},
    "widest": {"dimensions": 4000},
}
CHANGES: dict[str, dict[str, Any]] = {  # to the paper preset
    "nothing": {},
    "words-weighted": {"term_weighting": "tfidf"},
    "whitened": {"whitening": 0.3},
    "layer-two-lighter": {"window_weight": 0.03, "window_share": 0.25},
    "thinned": {"subsampling": 1e-4},
    "thinner": {"subsampling": 2e-5},
    "thinned-and-longer": {"subsampling": 1e-4, "epochs": 25},
    "everything": {"preset": "default"},
}
SWEPT = "webkb"
SWEEPS = {"dimensions": (50, 100, 200, 400, 600, 1000), "negatives": (5, 10, 20, 30)}

METHODS: dict[str, Callable[..., methods.Features]] = {
    "bow": methods.bag_of_words,
    "lda": methods.lda,
    "vecavg": methods.vector_average,
    "pvdbow": partial(methods.paragraph_vectors, "PV-DBOW", dm=0),
    "pvdbow-words": partial(methods.paragraph_vectors, "PV-DBOW with words", dm=0, dbow_words=1),
    "pvdm": partial(methods.paragraph_vectors, "PV-DM", dm=1),
    "bhsg": methods.bhsg,
}

Results = dict[str, dict[str, float]]


def classify(corpus: Corpus, method: Callable[..., methods.Features], *, transductive: bool = False) -> Results:
    """Scores a method's features with the classifiers and the validation rows that `train` uses."""
    corpus = hold_out(corpus, methods.DEFAULTS.validation_fraction, test_fraction=0)
    learning = corpus.rows if transductive else corpus.select(Part.TRAIN, Part.VALIDATION)
    found = method(learning.texts, corpus.rows.texts)
    return {name: classifier_scores(normalize(features), corpus) for name, features in found.items()}


def validate(corpus: Corpus, method: Callable[..., methods.Features]) -> Results:
    """Scores a method on a fifth of the training rows, and leaves the test rows alone."""
    corpus = hold_out(corpus, 0.2, test_fraction=0)
    return classify(Corpus.of(corpus.name, corpus.train, test=corpus.validation), method, transductive=True)


def convolve(corpus: Corpus, *, pretrained: bool) -> Results:
    """Scores the paper preset's CNN at Kim's (2014) size, from random word vectors or word2vec's of the texts."""
    settings = {"vector_width": 100, "filter_widths": (3, 4, 5), "filters": 100, "dense_units": (), "max_tokens": 400}
    with tempfile.TemporaryDirectory() as scratch:
        vectors = os.path.join(scratch, "vectors.bin") if pretrained else "none"
        if pretrained:
            methods.word2vec(corpus.train.texts, 100).save_word2vec_format(vectors, binary=True)
        model = TopicClassifier(
            preset="paper", topic_level="none", vectors=vectors, epochs=8, settings={**settings, "refit": False}
        )
        model.fit(corpus.train.texts, [names[0] for names in corpus.train.labels])
    accuracy = model.score(corpus.test.texts, [names[0] for names in corpus.test.labels])
    return {"CNN-w2v" if pretrained else "CNN-random": {"accuracy": accuracy}}


def retrieve(corpus: Corpus, method: Callable[..., methods.Features]) -> Results:
    """Ranks the documents by cosine for the test queries."""
    documents, test = list(corpus.train.texts), split_queries(corpus.queries)[1]

    def score(similarities: np.ndarray) -> dict[str, float]:
        best = np.argsort(-similarities, axis=1, kind="stable")[:, :RESULTS]
        return {name: each.mean() for name, each in query_scores(np.array(corpus.train.ids)[best], test).items()}

    found = {}
    for name, features in method(documents, [*documents, *test.texts]).items():
        features = normalize(features)
        cosines = features[len(documents) :] @ features[: len(documents)].T
        found[name] = cosines if isinstance(cosines, np.ndarray) else cosines.toarray()
    return {name: score(similarities) for name, similarities in found.items()}


def all_jobs() -> Iterator[tuple[str, Callable[[Corpus], Results]]]:
    """Yields each job's name, DATASET.PROTOCOL.METHOD, and the function that does it."""
    for dataset in DATASETS:
        for protocol in ("inductive", "transductive"):
            for name, method in METHODS.items():
                yield f"{dataset}.{protocol}.{name}", partial(classify, method=method, transductive=protocol[0] == "t")
        yield f"{dataset}.inductive.cnn-random", partial(convolve, pretrained=False)
        yield f"{dataset}.inductive.cnn-w2v", partial(convolve, pretrained=True)
        for name, values in VARIANTS.items():
            method = partial(methods.bhsg, representations="t", settings=make_settings({"model": "bhsg", **values}))
            yield f"{dataset}.{name}.bhsg", partial(classify, method=method, transductive=True)
    for name, values in CHANGES.items():
        settings = make_settings({"model": "bhsg", "preset": "paper", **values})
        yield (
            f"20ng.changed.{name}",
            partial(validate, method=partial(methods.bhsg, representations="t", settings=settings)),
        )
    for name, method in {**METHODS, "btm": methods.btm}.items():
        yield f"cranfield.retrieval.{name}", partial(retrieve, method=method)
    for setting, values in SWEEPS.items():
        for value in values:
            # As in the paper, the negatives are varied at 200 dimensions.
            settings = replace(methods.DEFAULTS, **{"dimensions": 200, setting: value})
            method = partial(methods.bhsg, representations="t", settings=settings)
            yield f"{SWEPT}.{setting}.{value}", partial(classify, method=method)


def tables(finished: dict[str, Results]) -> Iterator[str]:
    """Yields a Markdown table for each protocol and sweep, in percent. A cell is SVM / logistic regression."""
    cells: dict[str, dict[str, dict[str, str]]] = {}
    for job, results in finished.items():
        dataset, protocol, method = job.split(".")
        for name, scores in results.items():
            row = cells.setdefault(protocol, {}).setdefault(method if protocol in (*SWEEPS, "changed") else name, {})
            if protocol == "retrieval":
                columns = [*(f"map_at_{cut}" for cut in CUTS), "map", "ndcg_at_10"]
                row |= {column: f"{100 * scores[column]:.1f}" for column in columns}
            else:
                shown = [scores[key] for key in ("accuracy", "logistic_accuracy") if key in scores]
                row[dataset] = " / ".join(f"{100 * value:.2f}" for value in shown)
    for protocol, rows in cells.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        lines = [[protocol, *columns], ["---"] * (len(columns) + 1)]
        lines += [[name, *(row.get(column, "") for column in columns)] for name, row in rows.items()]
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    """Runs the chosen jobs that are not yet done, and prints the tables of all that are."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["*"], help="DATASET.PROTOCOL.METHOD, with wildcards: 'r8.*.bhsg'")
    parser.add_argument("--out", type=Path, default=Path("runs/reproduce-bhsg"), help="where results are kept")
    parser.add_argument("--data-dir", help="where to look for the data sets first")
    flags = parser.parse_args()
    jobs = dict(all_jobs())
    files = {name: flags.out / f"{name}.json" for name in jobs}
    for name in (name for pattern in flags.jobs for name in fnmatch.filter(jobs, pattern)):
        if files[name].exists():
            continue
        try:
            corpus = load_corpus(Source(dataset=name.split(".")[0], data_dir=flags.data_dir), labels="optional")
        except TfmodelsError as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
            continue
        started = time.perf_counter()
        results: dict[str, Any] = jobs[name](corpus)
        write_json(str(files[name]), results)
        print(f"{name} took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    finished = {name: json.loads(file.read_bytes()) for name, file in files.items() if file.exists()}
    print("\n\n".join(tables(finished)))


if __name__ == "__main__":
    main()
