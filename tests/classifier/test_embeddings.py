import dataclasses

import numpy as np
import pytest
from scipy.special import expit

from tfmodels.classifier.embeddings import initial_topic_embeddings, most_probable_topics, train_pass
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents
from tfmodels.topics.model import TopicModel

RANDOM = np.random.default_rng(0)
WORDS = RANDOM.normal(0, 0.3, (40, 6)).astype(np.float32)
# Topic k owns words 10k to 10k + 9. Topics 0 and 1 share texts, and so do 2 and 3.
PHI = (np.repeat(np.eye(4), 10, axis=0) / 10 + 1e-6).astype(np.float32)
MODEL = TopicModel(np.full(4, 0.25, np.float32), PHI, 15)
DOCUMENTS = Documents.from_lengths(
    np.concatenate([20 * (n % 2) + RANDOM.integers(20, size=8) for n in range(300)]), [8] * 300
)


def embed(**settings):
    return initial_topic_embeddings(MODEL, WORDS, DOCUMENTS, ClassifierSettings(**{"topic_width": None, **settings}))


def test_additive_is_the_mean_of_the_top_words_at_any_width():
    means, narrow = WORDS.reshape(4, 10, 6).mean(axis=1), embed(topic_width=5)
    np.testing.assert_allclose(embed(), means, atol=1e-6)
    assert narrow.shape == (4, 4)
    np.testing.assert_allclose(narrow @ narrow.T, means @ means.T, atol=1e-6)


def test_a_length_centres_and_scales_the_embeddings():
    centred = embed() - embed().mean(axis=0)
    expected = 2 * centred / np.linalg.norm(centred, axis=1).mean()
    np.testing.assert_allclose(embed(topic_length=2), expected, atol=1e-6)


def test_a_single_topic_has_no_length_to_scale():
    model = TopicModel(np.ones(1, np.float32), np.full((40, 1), 1 / 40, np.float32), 15)
    assert not initial_topic_embeddings(model, WORDS, DOCUMENTS, ClassifierSettings(topic_length=1)).any()


def test_random_is_seeded_and_bounded():
    assert 0.2 < np.abs(embed(topic_embedding="random")).max() <= 0.25
    np.testing.assert_array_equal(embed(topic_embedding="random"), embed(topic_embedding="random"))


def test_an_unknown_word_takes_its_texts_topic():
    model = dataclasses.replace(MODEL, phi=PHI * (np.arange(40) > 0)[:, None])
    assert most_probable_topics(model, Documents.from_lengths([21, 0, 22, 5], [3, 1])).tolist() == [2, 2, 2, 0]


@pytest.mark.parametrize("objective", ["skipgram", "cbow"])
@pytest.mark.parametrize("scheme", ["topical", "joint"])
def test_topics_that_share_texts_end_up_close(scheme, objective):
    vectors = embed(topic_embedding=scheme, topic_embedding_objective=objective)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2) + 99 * np.eye(4)
    assert distances.argmin(axis=1).tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize("cbow", [False, True])
def test_a_pass_matches_numpy(cbow):
    ids, topics = np.array([3, 9, 4, 7], np.int32), np.array([0, 1, 2, 1])
    negatives, rates = RANDOM.integers(4, size=(4, 2)), np.full(4, 0.3, np.float32)
    inputs, outputs = RANDOM.normal(size=(2, 3, 6)).astype(np.float32)
    expected_inputs, expected_outputs = inputs.copy(), outputs.copy()
    for token, near in enumerate([[1], [0, 2], [1], []]):
        for context in [near] if cbow and near else [[other] for other in near]:
            vector = np.hstack([WORDS[ids[context]], expected_inputs[topics[context]]]).mean(axis=0)
            change = 0
            for draw, target in enumerate([token, *negatives[token]]):
                step = 0.3 * (
                    (draw == 0) - expit(vector @ np.hstack([WORDS[ids[target]], expected_outputs[topics[target]]]))
                )
                change = change + step * expected_outputs[topics[target]]
                expected_outputs[topics[target]] += step * vector[6:]
            np.add.at(expected_inputs, topics[context], change / len(context))
    train_pass(ids, np.array([0, 3, 4]), topics, negatives, rates, WORDS, inputs, outputs, 1, cbow)
    np.testing.assert_allclose([inputs, outputs], [expected_inputs, expected_outputs], atol=1e-5)
