"""Times a Gibbs sweep beside bitermplus, on the same biterms, and compares the likelihoods that both reach.

Needs the `benchmark` extra. Run it on a quiet machine: python -m tools.benchmarks.btm
"""

import argparse
import statistics
import time

import bitermplus
import numpy as np
import scipy.sparse

from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts
from tfmodels.topics.model import TopicModel
from tfmodels.topics.sampler import Sampler
from tools.benchmarks.measure_classifiers import times_as_fast


def run_ours(documents: Documents, words: int, settings: TopicSettings, threads: int) -> tuple[float, TopicModel]:
    """Returns the seconds that a sweep took, and the fitted model."""
    sampler = Sampler(documents, np.ones(words, bool), settings, threads)
    sampler.sweep()  # compiles the kernel, or loads it from the cache
    started = time.perf_counter()
    for _ in range(settings.topic_sweeps - 1):
        sampler.sweep()
    return (time.perf_counter() - started) / (settings.topic_sweeps - 1), sampler.estimate()


def run_peer(documents: Documents, words: int, settings: TopicSettings) -> tuple[float, TopicModel]:
    """Returns the same for bitermplus. A fit of one sweep is subtracted, which leaves out its set-up."""
    biterms = bitermplus.get_biterms(list(documents), win=settings.topic_window)
    counts = scipy.sparse.csr_matrix((np.ones(len(documents.ids)), documents.ids, documents.offsets), copy=True)
    counts.sum_duplicates()
    seconds = []
    for sweeps in (1, settings.topic_sweeps):
        priors = {"alpha": 50 / settings.topics, "beta": settings.topic_beta}
        model = bitermplus.BTM(counts, np.arange(words).astype(str), T=settings.topics, seed=settings.seed, **priors)
        started = time.perf_counter()
        model.fit(biterms, iterations=sweeps, verbose=False)
        seconds.append(time.perf_counter() - started)
    theta, phi = (np.ascontiguousarray(each, np.float32) for each in (model.theta_, model.matrix_words_topics_))
    return (seconds[1] - seconds[0]) / (settings.topic_sweeps - 1), TopicModel(theta, phi, settings.topic_window)


def main() -> None:
    """Alternates the samplers and prints their medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="mr")
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--sweeps", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()

    texts = load_corpus(Source(dataset=flags.dataset), labels="ignored").train.texts
    vocabulary, documents = index_texts(texts, Tokenizer(1024), max_vocabulary=10**6)
    documents, words = Documents(documents.ids - 1, documents.offsets), len(vocabulary) - 1  # no word is unknown
    results: dict[str, list[tuple[float, float]]] = {}
    for seed in range(1, flags.rounds + 1):
        settings = TopicSettings(topics=flags.topics, topic_sweeps=flags.sweeps, seed=seed)
        for name, (seconds, model) in {
            "bitermplus": run_peer(documents, words, settings),
            "tfmodels, 1 thread": run_ours(documents, words, settings, 1),
            "tfmodels, 2 threads": run_ours(documents, words, settings, 2),
        }.items():
            results.setdefault(name, []).append((seconds, model.log_likelihood(documents)))

    print(
        f"| Sampler | Seconds a sweep | Times as fast | Log-likelihood after {flags.sweeps} sweeps |\n|---|---|---|---|"
    )
    times = {name: [seconds for seconds, _ in rounds] for name, rounds in results.items()}
    for name, rounds in results.items():
        seconds, likelihood = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {seconds:.3f} | {times_as_fast(times['bitermplus'], times[name])} | {likelihood:.4f} |")


if __name__ == "__main__":
    main()
