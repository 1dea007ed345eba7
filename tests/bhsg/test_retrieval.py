import math

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.bhsg.retrieval import ranking_scores, split_queries
from tfmodels.bhsg.search.keywords import Keywords
from tfmodels.data.corpus import Queries


def test_bm25_is_the_textbook_formula():
    texts = ["a b a c", "", "b d", "e e e e e b a"]
    documents, query = [text.split() for text in texts], ["a", "b", "a", "unseen"]

    def score(document, word):
        holders, count = sum(word in other for other in documents), document.count(word)
        rarity = math.log(1 + (4 - holders + 0.5) / (holders + 0.5))
        return rarity * count * 2.5 / (count + 1.5 * (0.25 + 0.75 * len(document) / 3.25))

    expected = [sum(score(document, word) for word in query) for document in documents]
    np.testing.assert_allclose(Keywords(texts, 100).score(tf.constant(query)), expected, rtol=1e-5)


def test_ranking_scores_of_a_worked_example():
    scores = ranking_scores([["x", "a", "y", "b", ""], ["", ""]], [{"a": 1, "b": 3, "missed": 2}, {"a": 1}])
    assert scores["map"] == pytest.approx((1 / 2 + 2 / 4) / 3 / 2)
    assert (scores["map_at_1"], scores["map_at_3"]) == (0, pytest.approx(1 / 2 / 3 / 2))
    gain, ideal = 1 / math.log2(3) + 3 / math.log2(5), 3 + 2 / math.log2(3) + 1 / 2
    assert scores["ndcg_at_10"] == pytest.approx(gain / ideal / 2)


def test_judged_queries_are_split_into_separate_parts():
    texts = [f"query {number}" for number in range(300)]
    validation, test = split_queries(Queries([*texts, "unjudged"], [*({text: 1} for text in texts), {}]))
    assert sorted([*validation.texts, *test.texts]) == sorted(texts)
    assert 75 < len(validation.texts) < 125
    assert list(test.relevant) == [{text: 1} for text in test.texts]
