import numpy as np
import pytest
import tensorflow as tf

from tfmodels.data.corpus import Rows
from tfmodels.retrieval import ranker
from tfmodels.retrieval.requests import make_request
from tfmodels.retrieval.vectors import Vectors


@pytest.mark.parametrize("width", [7, 128, 150])
def test_vectors_are_rounded_once_there_are_many(width):
    vectors = np.random.default_rng(0).standard_normal((30, width), np.float32)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True) * (np.arange(30) != 5)[:, None]
    small = Vectors.empty(width).updated(np.arange(0), [vectors[:10]], 12)
    np.testing.assert_array_equal(small.read(np.arange(10)), vectors[:10])
    large = small.updated(np.arange(1, 10), [vectors[10:15], vectors[15:20]], 12).updated(np.arange(19), [vectors[20:]])
    assert not len(large.vectors)
    np.testing.assert_allclose(large.read(np.arange(29)), vectors[1:], atol=0.03 / width**0.5)
    np.testing.assert_allclose(np.linalg.norm(large.read(np.arange(29)), axis=1), vectors[1:].any(1), atol=1e-6)
    query, bits = np.sign(vectors[0]), min(width, 128)
    agreement = np.where(vectors[1:, :bits] > 0, 1, -1) @ query[:bits] / bits
    np.testing.assert_allclose(tf.nest.map_structure(tf.constant, large).estimate(query), agreement, atol=1e-5)


def test_candidates_hold_the_exact_top_ten_under_any_filter(toy, random_texts, monkeypatch):
    monkeypatch.setattr(ranker, "_CANDIDATES", 150)
    kept = [{"team": str(row % 100)} for row in range(1490)]
    rows, queries = Rows(random_texts[10:], kept=kept, dates=[86_400.0 * row for row in range(1490)]), random_texts[:10]
    options = [{}, {"where": ["team=3"]}, {"date": 1e8}, {"like": "7"}, {"hybrid": False}] * 2
    requests = [make_request(query, **each) for query, each in zip(queries, options, strict=True)]
    exact, found = (toy(rows, exact_rows=limit).search(requests) for limit in (10_000, 100))
    assert np.mean([np.isin(a[:10], b[:10]) for a, b in zip(exact["ids"], found["ids"], strict=True)]) > 0.9
    np.testing.assert_allclose(found["scores"][:, :5], exact["scores"][:, :5], atol=0.005)
