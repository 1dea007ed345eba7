from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.bhsg import objective
from tfmodels.bhsg.dataset import SPAN_NEGATIVES, keep_probabilities, make_batch
from tfmodels.settings import BHSGSettings, make_settings

DOCUMENTS = [[1, 2, 3, 1, 4, 5, 2, 1, 6, 7, 8], [9], [2, 10, 11, 10, 12, 3, 13, 14, 1], [15, 16, 4]]


def batch_and_vectors(settings, keep=1.0):
    ids = tf.ragged.constant(DOCUMENTS, tf.int32)
    batch = make_batch(tf.range(4), ids, tf.fill([17], keep), settings, tf.constant([0, 0], tf.int64))
    random = np.random.default_rng(0)
    sizes = (4, len(batch.words), len(batch.context_words))
    return batch, objective.Vectors(*(tf.constant(random.normal(0, 0.5, (size, 6)), tf.float32) for size in sizes))


def log_sigmoid(x):
    return -np.log1p(np.exp(-x))


@pytest.mark.parametrize("weighting", ["distance", "similarity"])
def test_the_losses_are_the_papers_equations(weighting):
    settings = make_settings(
        {"model": "bhsg", "preset": "paper", "window": 3, "negatives": 2, "topic_weighting": weighting}
    )
    batch, vectors = batch_and_vectors(settings)
    d, w, c = (np.array(table, float) for table in vectors)
    column = {word: place for place, word in enumerate(batch.words.numpy())}
    documents = [[column[word] for word in document] for document in DOCUMENTS]
    tokens = [(owner, word) for owner, document in enumerate(documents) for word in document]

    first = spread = 0
    for n, document in enumerate(documents):
        outside = [word for _, word in tokens if word not in document]
        first += sum(log_sigmoid(w[i] @ d[n]) + 2 * log_sigmoid(-w[outside] @ d[n]).mean() for i in document)
        f = ((d[n] - w[document]) ** 2).sum(1) if weighting == "distance" else np.exp(log_sigmoid(w[document] @ d[n]))
        weighted = (f / f.sum())[:, None] * w[document]
        spread += ((weighted.mean(0) - weighted) ** 2).sum()
    second = 0
    for i, (owner, word) in enumerate(tokens):
        for j, (other, context) in enumerate(tokens):
            if owner == other and i // 16 == j // 16 and 0 < abs(i - j) <= 3:
                negatives = log_sigmoid(-w[batch.span_negatives[j // 16].numpy()] @ c[context]).mean()
                second += (4 - abs(i - j)) / 3 * (log_sigmoid(w[word] @ c[context]) + 2 * negatives)

    np.testing.assert_allclose(objective.losses(batch, vectors, settings)[:, 0], [-first, -second, spread], rtol=1e-4)


@pytest.mark.parametrize("weighting", ["distance", "similarity"])
@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("on_cpu", [False, True])
def test_the_gradients_are_those_of_autodiff(weighting, joint, on_cpu):
    settings = BHSGSettings(window=3, window_weight=0.4, window_share=0.75, topic_weight=3, topic_weighting=weighting)
    batch, vectors = batch_and_vectors(settings, keep=0.8)
    with tf.GradientTape() as tape:
        tape.watch(vectors)
        first, second, spread = objective.losses(batch, vectors, settings)[:, 0]
        lengths = tf.reduce_sum(vectors.documents**2, 1)[:, None] + tf.reduce_sum(vectors.words**2, 1)
        decay = settings.weight_decay / 2 * tf.reduce_sum(batch.positives * lengths)
        total = first + 0.4 / 0.75 * second + 3 * joint * spread + decay
    found = objective.gradients(batch, vectors, settings, tf.constant(joint), on_cpu=on_cpu)
    for ours, expected in zip(found, tape.gradient(total, vectors), strict=True):
        assert np.abs(ours).max() > 0.01
        np.testing.assert_allclose(ours, tf.convert_to_tensor(expected), atol=1e-4)


def test_layer_ones_negatives_come_from_outside_the_document():
    batch, _ = batch_and_vectors(BHSGSettings(), keep=0.5)
    negatives = (objective.document_pairs(batch.positives, batch.noise, 5) - batch.positives).numpy()
    for row, document in enumerate(DOCUMENTS):
        assert set(batch.words.numpy()[negatives[row] > 0]) == set(range(1, 17)) - set(document)
    np.testing.assert_allclose(negatives.sum(1), 5 * batch.positives.numpy().sum(1), rtol=1e-5)


def test_subsampling_thins_out_frequent_words_only():
    keep = keep_probabilities(np.array([0, 990_000, 9_950, 50]), 1e-4)
    np.testing.assert_allclose(keep[1:], [(100 / 990_000) ** 0.5 + 100 / 990_000, 0.1103, 1], rtol=1e-3)
    assert keep_probabilities(np.array([0, 5, 2, 1]), 1e-4).min() == 1

    ids = tf.ragged.constant([[1, 2] * 2000], tf.int32)
    batch = make_batch(tf.range(1), ids, tf.constant([1, 0.1, 1]), BHSGSettings(), tf.constant([0, 0], tf.int64))
    survivors = Counter(batch.words.numpy()[batch.spans[batch.owners >= 0]])
    assert (survivors[1], survivors[2]) == (pytest.approx(200, abs=50), 2000)
    assert batch.span_negatives.shape == (len(batch.spans), SPAN_NEGATIVES)


@pytest.mark.parametrize("on_cpu", [False, True])
def test_a_batch_of_which_no_token_survives_has_finite_gradients(on_cpu):
    settings = BHSGSettings()
    found = objective.gradients(*batch_and_vectors(settings, keep=1e-9), settings, tf.constant(True), on_cpu=on_cpu)
    assert all(np.isfinite(gradient).all() for gradient in found)
    assert not found.contexts.numpy().any()
