"""Times BHSG beside gensim's Doc2Vec(dm=0, dbow_words=1), in turns, and scores the embeddings of both.

Both get the same dimensions, window, subsampling, negatives, epochs and cores. BHSG's times include splitting the raw
texts, writing records, tracing and checkpoints; gensim is handed tokens. Needs the `benchmark` extra.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from sklearn.preprocessing import normalize

from tfmodels.bhsg.embedder import Embedder
from tfmodels.bhsg.evaluation import classifier_scores, hold_out
from tfmodels.data.corpus import Part
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import Servable, write_model
from tfmodels.settings import BHSGSettings
from tools.benchmarks.measure_classifiers import times_as_fast
from tools.reproduce.bhsg_methods import fit_bhsg, tokenize

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def train_peer(words: list[list[str]], settings: BHSGSettings) -> Doc2Vec:
    """Trains gensim's closest model: it too has a document layer and a skip-gram layer."""
    return Doc2Vec(
        [TaggedDocument(tokens, [row]) for row, tokens in enumerate(words)],
        dm=0,
        dbow_words=1,
        vector_size=settings.dimensions,
        window=settings.window,
        sample=settings.subsampling,
        negative=settings.negatives,
        min_count=settings.min_count,
        epochs=settings.epochs,
        workers=CORES,
    )


def infer_peer(model: Doc2Vec, words: list[list[str]]) -> np.ndarray:
    """Runs `infer_vector` on every core."""
    with ThreadPoolExecutor(CORES) as pool:
        return np.array(list(pool.map(model.infer_vector, words)))


def main() -> None:
    """Prints median times, their ratios, and the SVM's test accuracy on each side's embeddings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="r8", help="a named set with labels and test rows")
    parser.add_argument("--data-dir", help="where to look for it first")
    parser.add_argument("--window", type=int, default=BHSGSettings.window)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"  # so that the export gets its own threads, as in a new process
    settings = BHSGSettings(window=flags.window, epochs=flags.epochs)
    corpus = load_corpus(Source(dataset=flags.dataset, data_dir=flags.data_dir))
    corpus = hold_out(corpus, settings.validation_fraction, settings.test_fraction)
    texts, learning = corpus.rows.texts, corpus.select(Part.TRAIN, Part.VALIDATION).texts
    words, learned_words = tokenize(texts), tokenize(learning)
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def timed(name: str, work: Callable[[], Any]) -> Any:
        wall, processor = time.perf_counter(), time.process_time()
        result = work()
        times[name].append((time.perf_counter() - wall, time.process_time() - processor))
        return result

    for _ in range(flags.rounds):
        peer = timed("gensim training", partial(train_peer, learned_words, settings))
        records, vectors = timed("BHSG training", partial(fit_bhsg, learning, settings))
        timed("BHSG training, window_share=1", partial(fit_bhsg, learning, replace(settings, window_share=1)))
    embedder = Embedder(vectors, records, learning, settings)
    with tempfile.TemporaryDirectory() as scratch:
        write_model(Servable("bhsg", embedder, {"serving_default": embedder.serve}, {}), scratch)
        model = ServedModel(scratch)
    model.run(texts[:1])
    for _ in range(flags.rounds):
        theirs = timed("gensim embedding", partial(infer_peer, peer, words))
        ours = timed("BHSG embedding", partial(model.run, texts))["embedding"]

    print(f"{corpus.name}: learning from {len(learning):,} texts, embedding {len(texts):,}, on {CORES} cores")
    print("| Work | Clock | Processor time | Times as fast | By processor time |\n|---|---|---|---|---|")
    for name, rounds in times.items():
        peers = times["gensim training" if "training" in name else "gensim embedding"]
        medians = (f"{seconds:.1f} s" for seconds in np.median(rounds, axis=0))
        ratios = map(times_as_fast, np.transpose(peers), np.transpose(rounds))
        print(f"| {' | '.join([name, *medians, *ratios])} |", flush=True)
    for name, features in (("gensim", normalize(theirs)), ("BHSG", ours)):
        print(f"{name} accuracy: {classifier_scores(features, corpus)['accuracy']:.2%}")


if __name__ == "__main__":
    main()
