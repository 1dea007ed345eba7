import numpy as np
import tensorflow as tf

from tfmodels.bhsg.word_vectors import WordVectors


def test_frequent_words_are_nearly_exact_and_rare_ones_close():
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(20_000, 51)) * random.uniform(0.1, 5, (20_000, 1))).astype(np.float32)
    ids = random.permutation(20_000).astype(np.int32)
    words = WordVectors(vectors)(tf.constant(ids))
    found = words.levels * words.scales[:, None]
    errors = np.linalg.norm(found - vectors[ids], axis=1) / np.linalg.norm(vectors[ids], axis=1)
    assert errors[ids < 16_384].max() < 0.015
    assert errors[ids >= 16_384].mean() < 0.11
