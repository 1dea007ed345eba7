from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.bhsg.dataset import keep_probabilities
from tfmodels.bhsg.embedder import Embedder, WordVectors
from tfmodels.settings import BHSGSettings

TEXTS = ["my card , my lost card", "refund", "qzxv", "where is the transfer i sent qzxv"]


@pytest.fixture(scope="module")
def vectors(records):
    return np.random.default_rng(0).normal(0, 0.5, (len(records.vocabulary), 6)).astype(np.float32)


def bag(text, records):
    words = list(records.vocabulary.words)
    counts = Counter(words.index(word) for word in text.split() if word in words)
    return list(counts), np.array(list(counts.values()))


def test_w_is_the_weighted_mean_and_whitening_evens_it_out(records, vectors, sample):
    settings = BHSGSettings(dimensions=6, representation="w", whitening=0)
    found = Embedder(vectors, records, (), settings).embed_all(TEXTS)
    assert not found[2].any()
    for row in (0, 1, 3):
        ids, counts = bag(TEXTS[row], records)
        rarity = np.log((records.documents + 1) / (records.document_counts[ids] + 0.5))
        expected = ((1 + np.log(counts)) * rarity**0.5 * records.burstiness[ids] ** 2) @ vectors[ids]
        np.testing.assert_allclose(found[row], expected / np.linalg.norm(expected), atol=0.01)  # 8-bit words

    skewed = vectors * [3, 1, 1, 1, 1, 1] + 0.5
    settings = BHSGSettings(dimensions=6, representation="w", whitening=1)
    whitened = Embedder(skewed, records, sample[0], settings).embed_all(sample[0])
    assert np.abs(whitened.mean(0)).max() < 0.2
    assert whitened.var(0).max() < 2 * whitened.var(0).min()


def test_d_is_the_optimum_of_layer_one_and_t_weights_words_by_it(records, vectors):
    common = {"dimensions": 6, "whitening": 0, "term_weighting": "counts", "inference_steps": 25}
    d, t = (
        Embedder(vectors, records, (), BHSGSettings(**common, representation=name)).embed_all(TEXTS[:1])[0]
        for name in "dt"
    )
    ids, counts = bag(TEXTS[0], records)
    keep = keep_probabilities(records.vocabulary.counts, 1e-4)
    positives, noise = counts * keep[ids], keep * records.document_counts
    noise[ids] = 0
    best = np.zeros(6)
    for _ in range(1000):
        pull = positives / positives.sum() / (1 + np.exp(vectors[ids] @ best)) @ vectors[ids]
        push = 5 * noise / noise.sum() / (1 + np.exp(-vectors @ best)) @ vectors
        best += pull - push - 0.02 * best
    topic = (positives * ((best - vectors[ids]) ** 2).sum(1)) @ vectors[ids]
    # The graph has a fixed sample of negatives where this reference has every word.
    assert d @ best / np.linalg.norm(best) > 0.99
    assert t @ topic / np.linalg.norm(topic) > 0.995


def test_frequent_words_are_nearly_exact_and_rare_ones_close():
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(20_000, 51)) * random.uniform(0.1, 5, (20_000, 1))).astype(np.float32)
    ids = random.permutation(20_000).astype(np.int32)
    words = WordVectors(vectors)(tf.constant(ids))
    found = words.levels * words.scales[:, None]
    errors = np.linalg.norm(found - vectors[ids], axis=1) / np.linalg.norm(vectors[ids], axis=1)
    assert errors[ids < 16_384].max() < 0.015
    assert errors[ids >= 16_384].mean() < 0.11
