import numpy as np
import pytest

from tfmodels.data.corpus import Rows
from tfmodels.data.dates import DAY
from tfmodels.retrieval import neighbours
from tfmodels.retrieval.duplicates import find_duplicates
from tfmodels.retrieval.ranker import Ranker


def test_each_row_is_paired_with_its_best_earlier_one(toy, random_texts):
    desk = toy(Rows(random_texts[:300]))
    words, vectors = desk.index.keywords.unit_rows(), desk.index.vectors.vectors
    expected = np.tril(0.6 * (words @ words.T).toarray() + 0.4 * vectors @ vectors.T, -1).max(1)[1:]
    pairs = neighbours.nearest_earlier(desk.index, Ranker.from_metadata(desk.metadata), np.arange(300))
    assert np.isclose(pairs.best(pairs.likeness), expected, atol=1e-5).mean() > 0.95
    assert (pairs.earlier < pairs.later).all()


@pytest.mark.parametrize("exact_rows", [10_000, 100])
def test_groups_begin_with_their_oldest_row_however_few_rows_are_compared(toy, random_texts, exact_rows, monkeypatch):
    for name, value in {"_POSTINGS_READ": 1, "_PRODUCTS": 1, "_LEAST_BLOCK": 64, "_CELLS_AT_ONCE": 200_000}.items():
        monkeypatch.setattr(neighbours, name, value)
    texts = [*random_texts[:600], random_texts[3], random_texts[3] + " again", random_texts[500] + " too"]
    desk = toy(Rows(texts, dates=[-10.0 * DAY * row for row in range(len(texts))]), exact_rows=exact_rows)
    cut, groups, others = find_duplicates(desk.index, desk.metadata)
    assert [group["ids"] for group in groups if "600" in group["ids"]] == [["601", "600", "3"]]
    assert ["602", "500"] in [group["ids"] for group in groups]
    assert len(groups) < 15
    assert next(others)["score"] < cut


def test_the_cut_follows_the_corpus(toy, random_texts):
    varied, templated = (toy(Rows([start + text for text in random_texts[:200]])) for start in ("", "a b c d e f " * 3))
    assert 0.4 < varied.index.cuts.undated_cut < templated.index.cuts.undated_cut <= 0.9
    assert find_duplicates((alone := toy(Rows(["only"]))).index, alone.metadata).groups == []
