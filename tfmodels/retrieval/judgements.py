"""Relevance judgements: splitting them, making them from passages of texts, and scoring rankings by them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tfmodels.data.copies import bucket, normalize
from tfmodels.data.corpus import Queries

CUTS = (1, 2, 3, 5, 7, 10)
"""The n of mAP@n in the paper's Table IV."""

_VALIDATION_SHARE = 1 / 3

_LEAST_WORDS, _PASSAGE_WORDS = 24, 32
_LEAST_PASSAGES, _MOST_PASSAGES = 50, 200
_MOST_SHARE = 1 / 8


def split_queries(queries: Queries | None) -> tuple[Queries, Queries]:
    """Returns a third of the judged queries to choose settings on, and the others to be scored."""
    queries = queries or Queries((), ())
    parts: tuple[list[int], list[int]] = ([], [])
    for row, text in enumerate(queries.texts):
        if queries.relevant[row]:
            parts[bucket(normalize(text)) >= _VALIDATION_SHARE].append(row)
    columns = vars(queries).values()
    first, second = (Queries(*(column and [column[row] for row in rows] for column in columns)) for rows in parts)
    return first, second


def cut_passages(texts: Sequence[str], clean: Callable[[list[str]], list[str]] = list) -> dict[int, tuple[str, str]]:
    """Returns a passage from inside a few texts, and the rest of each, by position; none if too few are long enough.

    The texts go through `clean` first, since a passage of a quoted mail would no longer be known for one.
    """
    order = np.random.default_rng(0).permutation(len(texts))[: 50 * _MOST_PASSAGES].tolist()
    long = [place for place in order if len(texts[place].split(maxsplit=_LEAST_WORDS)) >= _LEAST_WORDS]
    passages: dict[int, tuple[str, str]] = {}
    most = min(_MOST_PASSAGES, int(_MOST_SHARE * len(texts)))
    for place, text in zip(long, clean([texts[place] for place in long[: 2 * most]]), strict=False):
        if len(words := text.split()) < _LEAST_WORDS or len(passages) == most:
            continue
        start = min(len(words) // 3, _PASSAGE_WORDS)  # so that the rest keeps the title
        passages[place] = " ".join(words[start : 2 * start]), " ".join(words[:start] + words[2 * start :])
    return passages if len(passages) >= _LEAST_PASSAGES else {}


def query_scores(rankings: Iterable[Sequence[str]], queries: Queries) -> dict[str, np.ndarray]:
    """Returns each query's average precision, that cut at n, and nDCG@10 of its ranked ids, as trec_eval defines them.

    Average precision is divided by the number of relevant documents, whether or not the ranking reaches them. A query
    that is an indexed row does not count itself.
    """
    rows = []
    for query, (ranking, gains) in enumerate(zip(rankings, queries.relevant, strict=True)):
        found = np.array([gains.get(name, 0) for name in ranking if not queries.ids or name != queries.ids[query]])
        precisions = (found > 0) * np.cumsum(found > 0) / np.arange(1, len(found) + 1) / len(gains)
        ideal = np.array(sorted(gains.values(), reverse=True))
        rows.append([precisions.sum(), *(precisions[:n].sum() for n in CUTS), _top_gain(found) / _top_gain(ideal)])
    return dict(zip(["map", *(f"map_at_{n}" for n in CUTS), "ndcg_at_10"], np.transpose(rows), strict=True))


def _top_gain(gains: np.ndarray) -> float:
    return float((gains[:10] / np.log2(np.arange(len(gains[:10])) + 2)).sum())
