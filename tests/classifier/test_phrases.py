import itertools

import numpy as np
import tensorflow as tf
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from tfmodels.classifier import phrases
from tfmodels.text.tokenizer import split_words, to_strings

TEXTS = ["not good not good", "very good", "", "not bad at all", "bad", "so so"]
CLASSES, WEIGHTS = np.array([0, 1, 1, 1, 0, 2]), np.array([1, 2, 1, 0.5, 1, 3])


def fitted():
    return phrases.Phrases(TEXTS, np.eye(3, dtype=bool)[CLASSES], WEIGHTS, 99)


def tokens(*texts):
    return split_words(to_strings(texts), 99)[0]


def test_margins_match_scikit_learn():
    new = ["very", "good good not good", "", "unheard of", "not bad"]  # "very good" must not be read across two texts
    counter = CountVectorizer(
        analyzer=lambda text: [*text.split(), *map(" ".join, itertools.pairwise(text.split()))], binary=True
    )
    evidence = MultinomialNB().fit(counter.fit_transform(TEXTS), CLASSES, WEIGHTS).feature_log_prob_
    expected = counter.transform(new) @ (evidence - evidence.mean(axis=0)).T
    np.testing.assert_allclose(fitted()(tokens(*new)), expected, atol=0.02)


def test_a_closed_gate_removes_the_phrases_that_begin_there():
    gated = fitted()(tokens("not good"), tf.constant([[0.0], [1.0]]))
    np.testing.assert_allclose(gated, fitted()(tokens("good")), atol=1e-6)


def test_only_the_most_frequent_phrases_are_kept(monkeypatch):
    monkeypatch.setattr(phrases, "_MAX_PHRASES", 3)
    assert fitted()(tokens("not", "good", "bad", "very")).numpy().any(axis=1).tolist() == [True, True, True, False]
