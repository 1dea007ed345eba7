"""The Gibbs sampler: seeded, and parallel over a fixed number of shards."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from tfmodels.errors import TfmodelsError
from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.topics import kernels
from tfmodels.topics.lanes import LANES
from tfmodels.topics.model import TopicModel

# Shards slow convergence a little, so there are more only where a sweep is long: one at each of these biterm counts.
_SHARD_STEPS = (200_000, *range(10_000_000, 40_000_000, 5_000_000))


class Sampler:
    """Holds a topic for every biterm, and redraws them a sweep at a time.

    In a sweep each shard of documents samples against its own copy of the counts, and the changes are then added up.
    The shards depend on the corpus alone, so a seed gives one result on any number of threads. One shard is exact.

    Args:
        documents: The texts to learn from.
        known: A flag for each word id; other words are dropped before biterms are formed.
        settings: The topic settings and the seed.
        threads: How many threads to use; by default NUMBA_NUM_THREADS, which is the number of cores.
    """

    def __init__(self, documents: Documents, known: np.ndarray, settings: TopicSettings, threads: int | None = None):
        self._settings, self._known = settings, known
        self._threads = threads or numba.config.NUMBA_NUM_THREADS
        self._alpha = settings.topic_alpha or 50 / settings.topics
        documents = documents.keep_words(known)
        self._ids = (np.cumsum(known) - 1).astype(np.int32)[documents.ids]
        if not len(self._ids):
            raise TfmodelsError("The training texts hold no words to learn topics from.")

        starts = np.concatenate([[0], np.cumsum(count_biterms(documents.lengths, settings.topic_window))])
        shards = 1 + sum(int(starts[-1]) >= step for step in _SHARD_STEPS)
        cuts = [*np.searchsorted(starts, np.arange(shards) * starts[-1] / shards), len(documents)]
        random = np.random.default_rng(settings.seed)
        self.assignments = random.integers(settings.topics, size=starts[-1], dtype=np.uint16)
        self._shards = [
            (documents.offsets[first : last + 1], self.assignments[starts[first] : starts[last]])
            for first, last in itertools.pairwise(cuts)
        ]
        self._states = random.integers(2**63, size=(shards, 16), dtype=np.uint64)  # a cache line or two each

        columns = -(-settings.topics // LANES) * LANES
        self._counts, self._totals = np.zeros((known.sum(), columns), np.int32), np.zeros(columns, np.int64)
        kernels.tally(self._ids, documents.offsets, settings.topic_window, self.assignments, self._counts, self._totals)

    def sweep(self) -> None:
        """Redraws the topic of every biterm."""
        if len(self._shards) == 1:
            self._counts, self._totals = self._sweep_shard(0)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            results = list(pool.map(self._sweep_shard, range(len(self._shards))))
        for merged, copies in zip((self._counts, self._totals), zip(*results, strict=True), strict=True):
            merged *= 1 - len(copies)
            for copy in copies:
                merged += copy

    def _sweep_shard(self, shard: int) -> tuple[np.ndarray, np.ndarray]:
        offsets, assignments = self._shards[shard]
        counts, totals, settings = self._counts.copy(), self._totals.copy(), self._settings
        kernels.sweep(
            *(self._ids, offsets, settings.topic_window, assignments, counts, totals),
            *(settings.topics, self._alpha, settings.topic_beta, self._states[shard]),
        )
        return counts, totals

    def estimate(self) -> TopicModel:
        """Returns the posterior means of θ and φ, given the current assignments."""
        topics, beta = self._settings.topics, self._settings.topic_beta
        totals = self._totals[:topics]
        phi = np.zeros((len(self._known), topics), np.float32)
        phi[self._known] = (self._counts[:, :topics] + beta) / (2 * totals + len(self._counts) * beta)
        theta = (totals + self._alpha) / (totals.sum() + topics * self._alpha)
        return TopicModel(theta.astype(np.float32), phi, self._settings.topic_window)


def count_biterms(lengths: np.ndarray, window: int) -> np.ndarray:
    """Returns how many biterms documents of these lengths have."""
    reach = np.minimum(lengths, window)
    return reach * (reach - 1) // 2 + (lengths - reach) * (window - 1)
