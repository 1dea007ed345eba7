import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.special import gammaln

from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.topics import sampler
from tfmodels.topics.description import coherence
from tfmodels.topics.sampler import Sampler, count_biterms


def pack(texts):
    return Documents.from_lengths(np.concatenate(texts), [len(text) for text in texts])


def biterms(text, window):
    return [(text[i], text[j]) for i, j in itertools.combinations(range(len(text)), 2) if j - i < window]


def planted(count=300):
    """Texts from three topics, each with ten words of its own."""
    random = np.random.default_rng(0)
    return pack([10 * (n % 3) + random.integers(10, size=random.integers(2, 12)) for n in range(count)])


@pytest.mark.parametrize(("texts", "topics"), [([[0, 0, 1], [1, 2]], 2), ([[0, 0], [0, 1]], 18)])
@pytest.mark.slow
def test_one_shard_matches_the_exact_posterior(texts, topics):
    alpha, beta, words = 0.7, 0.3, max(map(max, texts)) + 1
    pairs = [pair for text in texts for pair in biterms(text, 15)]
    exact = {}
    for state in itertools.product(range(topics), repeat=len(pairs)):
        counts = np.zeros((topics, words))
        for topic, pair in zip(state, pairs, strict=True):
            np.add.at(counts[topic], list(pair), 1)
        sizes = counts.sum(axis=1)
        exact[state] = np.exp(
            gammaln(sizes / 2 + alpha).sum() + gammaln(counts + beta).sum() - gammaln(sizes + words * beta).sum()
        )

    chain = Sampler(pack(texts), np.ones(words, bool), TopicSettings(topics=topics, topic_alpha=alpha, topic_beta=beta))
    seen, sweeps = Counter(), 150_000
    for _ in range(sweeps):
        chain.sweep()
        seen[tuple(chain.assignments.tolist())] += 1
    assert seen.keys() <= exact.keys()
    assert sum(abs(seen[state] / sweeps - mass / sum(exact.values())) for state, mass in exact.items()) / 2 < 0.025


def test_shards_give_one_result_on_any_threads_and_keep_true_counts(monkeypatch):
    monkeypatch.setattr(sampler, "_SHARD_STEPS", (10, 20, 30))
    documents, settings = planted(), TopicSettings(topics=3, topic_window=4, seed=5)
    chains = [Sampler(documents, np.ones(30, bool), settings, threads) for threads in (1, 3)]
    for chain, _ in itertools.product(chains, range(40)):
        chain.sweep()
    assert len(chains[0]._shards) == 4
    np.testing.assert_array_equal(chains[0].assignments, chains[1].assignments)

    counts = np.zeros((30, 3))
    pairs = [pair for text in documents for pair in biterms(text, 4)]
    for topic, pair in zip(chains[0].assignments, pairs, strict=True):
        np.add.at(counts[:, topic], list(pair), 1)
    model = chains[0].estimate()
    np.testing.assert_allclose(model.phi, (counts + 0.01) / (counts + 0.01).sum(axis=0), rtol=1e-5)
    assert sorted(sorted(words // 10) for words in model.top_words(10)) == [[0] * 10, [1] * 10, [2] * 10]


def test_inference_matches_numpy():
    known = np.arange(30) != 7
    chain = Sampler(planted(), known, TopicSettings(topics=5, topic_window=3))
    chain.sweep()
    model = chain.estimate()
    texts = [np.array(text, int) for text in ([1, 7, 12, 1, 25], [3], [7, 3], [7], [])]

    def normalized(weights):
        return weights / weights.sum()

    joint = [model.theta * model.phi[a] * model.phi[b] for a, b in biterms([1, 12, 1, 25], 3)]
    one_word = normalized(model.theta * model.phi[3])
    expected = [np.mean([normalized(each) for each in joint], axis=0), one_word, one_word, model.theta, model.theta]
    np.testing.assert_allclose(model.transform(pack(texts)), expected, rtol=1e-5)
    assert model.log_likelihood(pack(texts)) == pytest.approx(np.mean([np.log(each.sum()) for each in joint]))


def test_biterms_are_counted():
    assert count_biterms(np.arange(20), 15).tolist() == [len(biterms(range(n), 15)) for n in range(20)]


def test_coherence_is_npmi():
    documents = pack([[0, 1, 1], [0, 1], [2, 0], [3]])
    expected = [np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5), -1]
    np.testing.assert_allclose(coherence(np.array([[0, 1], [2, 3]]), documents), expected)
