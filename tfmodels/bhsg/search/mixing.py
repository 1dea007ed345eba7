"""Choosing how much keywords, the embedding and the encoder each count in a corpus's hybrid search."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.inputs.holding_back import cut_passage
from tfmodels.bhsg.retrieval import ranking_scores
from tfmodels.bhsg.search.contents import Contents, Table
from tfmodels.bhsg.search.index import Index, Mix
from tfmodels.bhsg.search.requests import RESULTS
from tfmodels.data.corpus import Queries, Rows, row_numbers
from tfmodels.settings import BHSGSettings
from tfmodels.text.tokenizer import to_strings

KEYWORD_WEIGHTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

_ENCODER_SHARES = (0.9, 0.7, 0.5)
_OTHER_ROWS = 5000


def default_mix(settings: BHSGSettings) -> Mix:
    """Returns the mix for a corpus that is too small, or its texts too short, to choose by."""
    # A few short texts teach the embedding little, and the encoder needs no teaching.
    weight, share = (0.3, _ENCODER_SHARES[0]) if settings.encoder else (0.6, 0.0)
    return Mix(weight if settings.keyword_weight is None else settings.keyword_weight, share)


def mix_by_judgements(index: Index, contents: Contents, queries: Queries, settings: BHSGSettings) -> Mix:
    """Returns the mix with the best MAP on some queries."""
    precisions = _average_precisions(index, contents, queries, settings)
    return max(precisions, key=lambda mix: precisions[mix].mean())


def mix_by_passages(
    index: Index, held_back: Sequence[str], rows: Rows, vectors: np.ndarray, settings: BHSGSettings
) -> Mix:
    """Returns the mix by how well the passage that each `held_back` text kept from training finds the rest of it.

    Args:
        index: The index, whose contents are replaced.
        held_back: Whole texts.
        rows: The corpus, of which a sample is searched too.
        vectors: Its vectors.
        settings: The settings.
    """
    passages, rests = zip(*map(cut_passage, held_back), strict=True)
    whole, sample = set(held_back), np.random.default_rng(0).permutation(len(rows))[:_OTHER_ROWS]
    others = [row for row in sample.tolist() if rows.texts[row] not in whole]
    texts = [*rests, *(rows.texts[row] for row in others)]
    ids = row_numbers(len(texts))
    table = Table.of(Rows(texts, ids=ids), np.vstack([index.encode_all(rests), vectors[others]]), index.columns)
    queries = Queries(passages, [{name: 1} for name in ids[: len(rests)]])
    precisions = _average_precisions(index, Contents.of(table, texts, settings.max_tokens), queries, settings)
    # A text shares more words with itself than with another of its kind, so this test favours keywords. Hence the
    # first mix, with the least of them, that is within a standard error of the best.
    best = max(precisions.values(), key=np.mean)
    gaps = {mix: best - scores for mix, scores in precisions.items()}
    return next(mix for mix, gap in gaps.items() if gap.mean() <= gap.std() / np.sqrt(len(gap)))


def _average_precisions(
    index: Index, contents: Contents, queries: Queries, settings: BHSGSettings
) -> Mapping[Mix, np.ndarray]:
    """Returns each query's average precision under each mix, those with the least keyword weight first."""
    index.fill(contents)
    weights = KEYWORD_WEIGHTS if settings.keyword_weight is None else (settings.keyword_weight,)
    shares = _ENCODER_SHARES if settings.encoder else (0.0,)
    precisions = {Mix(*mix): np.zeros(len(queries.texts)) for mix in itertools.product(weights, shares)}
    keyword_scores = tf.function(index.keyword_scores, autograph=False)
    ids = np.array([name.decode() for name in contents.table.ids], object)
    for place, (text, vector) in enumerate(
        zip(to_strings(queries.texts), index.encode_all(queries.texts), strict=True)
    ):
        matches = keyword_scores(text).numpy()
        own = np.where(ids == queries.ids[place], np.inf, 0) if queries.ids else 0
        near = {
            share: contents.table.vectors @ (vector * Mix(0, share).scales(settings.dimensions, index.width))
            for share in shares
        }
        for mix, scores in precisions.items():
            distances = own - mix.keyword_weight * matches - (1 - mix.keyword_weight) * near[mix.encoder_share]
            best = np.argpartition(distances, min(RESULTS, len(ids)) - 1)[:RESULTS]
            ranking = ids[best[np.argsort(distances[best])]].tolist()
            scores[place] = ranking_scores([ranking], [queries.relevant[place]])["map"]
    return precisions
