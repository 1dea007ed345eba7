import math

import pytest

from tfmodels.data.corpus import Queries
from tfmodels.retrieval.judgements import cut_passages, query_scores, split_queries


def test_ranking_scores_of_a_worked_example():
    queries = Queries(["one", "other"], [{"a": 1, "b": 3, "missed": 2}, {"a": 1}])
    scores = query_scores([["x", "a", "y", "b", ""], ["", ""]], queries)
    assert scores["map"] == pytest.approx([(1 / 2 + 2 / 4) / 3, 0])
    assert (scores["map_at_1"][0], scores["map_at_3"][0]) == (0, pytest.approx(1 / 2 / 3))
    gain, ideal = 1 / math.log2(3) + 3 / math.log2(5), 3 + 2 / math.log2(3) + 1 / 2
    assert scores["ndcg_at_10"] == pytest.approx([gain / ideal, 0])


def test_judged_queries_are_split_into_separate_parts():
    texts = [f"query {number}" for number in range(300)]
    validation, test = split_queries(Queries([*texts, "unjudged"], [*({text: 1} for text in texts), {}]))
    assert sorted([*validation.texts, *test.texts]) == sorted(texts)
    assert 75 < len(validation.texts) < 125
    assert list(test.relevant) == [{text: 1} for text in test.texts]


def test_a_query_that_is_a_row_is_left_out_of_its_own_results():
    queries = Queries(["one", "other"], [{"b": 1}] * 2, ["a", "c"])
    assert query_scores([["a", "b"]] * 2, queries)["map"].tolist() == [1, 0.5]


def test_passages_are_cut_only_where_enough_texts_are_long():
    texts = [" ".join(["word"] * 30)] * 400
    assert len(cut_passages(texts)) == 50
    assert cut_passages(texts[:399]) == cut_passages(["too short"] * 1000) == {}
