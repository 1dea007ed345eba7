"""Scores of ranked search results against relevance judgements."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tfmodels.data.corpus import Queries
from tfmodels.data.splits import bucket, normalize
from tfmodels.exports.loading import ServedModel

CUTS = (1, 2, 3, 5, 7, 10)
"""The n of mAP@n in the paper's Table IV."""

_VALIDATION_SHARE = 1 / 3


def split_queries(queries: Queries) -> tuple[Queries, Queries]:
    """Returns a third of the judged queries to choose settings on, and the others to be scored."""
    parts: tuple[list[int], list[int]] = ([], [])
    for row, text in enumerate(queries.texts):
        if queries.relevant[row]:
            parts[bucket(normalize(text)) >= _VALIDATION_SHARE].append(row)
    columns = vars(queries).values()
    first, second = (Queries(*(column and [column[row] for row in rows] for column in columns)) for rows in parts)
    return first, second


def rankings(model: ServedModel, queries: Queries, signature: str) -> list[list[str]]:
    """Returns the ids that a model finds for each query. A query that is an indexed row does not count itself."""
    found = model.run(queries.texts, signature, outputs=["ids"])["ids"]
    own: Sequence[str | None] = queries.ids or [None] * len(found)
    return [[name for name in row if name != left_out] for row, left_out in zip(found, own, strict=True)]


def ranking_scores(ranked: Iterable[Sequence[str]], relevant: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Returns MAP, mAP@n and nDCG@10 of each query's ranked ids, as trec_eval defines them.

    Average precision is divided by the number of relevant documents, whether or not the ranking reaches them.
    """
    rows = []
    for ranking, gains in zip(ranked, relevant, strict=True):
        found = np.array([gains.get(name, 0) for name in ranking], float)
        precisions = (found > 0) * np.cumsum(found > 0) / np.arange(1, len(found) + 1) / len(gains)
        ideal = np.array(sorted(gains.values(), reverse=True))
        rows.append([precisions.sum(), *(precisions[:n].sum() for n in CUTS), _top_gain(found) / _top_gain(ideal)])
    names = ["map", *(f"map_at_{n}" for n in CUTS), "ndcg_at_10"]
    return dict(zip(names, np.mean(rows, 0).tolist(), strict=True))


def _top_gain(gains: np.ndarray) -> float:
    return float((gains[:10] / np.log2(np.arange(len(gains[:10])) + 2)).sum())
