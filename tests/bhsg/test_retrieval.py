import math
from types import SimpleNamespace

import pytest

from tfmodels.bhsg.retrieval import ranking_scores, rankings, split_queries
from tfmodels.data.corpus import Queries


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


def test_a_query_that_is_a_row_is_left_out_of_its_own_results():
    model = SimpleNamespace(run=lambda texts, *_, **__: {"ids": [["a", "b"]] * len(texts)})
    _, test = split_queries(Queries([f"query {n}" for n in range(20)], [{"b": 1}] * 20, ["a"] * 20))
    assert rankings(model, test, "search") == [["b"]] * len(test.texts)
