"""The ranker: the one score that is tuned, served and used for duplicates."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Queries
from tfmodels.data.dates import DAY
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.judgements import query_scores
from tfmodels.retrieval.keywords import Keywords
from tfmodels.retrieval.options import Options
from tfmodels.retrieval.requests import RESULTS
from tfmodels.settings import BHSGSettings
from tfmodels.text.layout import true_places
from tfmodels.text.tokenizer import to_strings

NO_MATCH = -2.0  # below any cosine

_KEYWORD_WEIGHTS: tuple[float, ...] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_ENCODER_SHARES = (0.9, 0.7, 0.5)
_CANDIDATES = 1500
_SIGN_WEIGHT = 0.7  # about 2 / pi, the cosine to expect for each unit by which signs agree
_GROUP = 8
_FADING_DAYS, _FADING_POWER = 30, 0.2
_UNDATED_DAYS = 365

QueryReader = Callable[[tf.Tensor, Keywords], tuple[tf.RaggedTensor, tf.Tensor, tf.Tensor]]
"""From `[batch]` queries to their tokens, their `[batch, width]` vectors, and flags for those that were cut."""


class Ranking(NamedTuple):
    """`[rankers, RESULTS]` rows for one query, best first.

    Attributes:
        rows: Their numbers.
        scores: Their scores, padded with `NO_MATCH`.
        likeness: What those would be by text alone, with no dates and no tiers.
    """

    rows: tf.Tensor
    scores: tf.Tensor
    likeness: tf.Tensor


class Ranker(NamedTuple):
    """The weights of a score. With `[rankers, 1]` arrays in place of numbers, it scores a query in several ways.

    Attributes:
        keyword_weight: The keywords' share of a score.
        encoder_share: The encoder's share of the rest.
        dimensions: How much of a vector is the embedding. The encoder's part follows it.
    """

    keyword_weight: Any
    encoder_share: Any
    dimensions: int

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> "Ranker":
        """Returns the ranker of an export."""
        return cls(metadata["keyword_weight"], metadata["index"]["encoder_share"], metadata["settings"]["dimensions"])

    def weigh(self, queries: Any) -> Any:
        """Scales `[queries, width]` vectors, so that a product mixes the embeddings' cosine and the encoder's."""
        scales = np.where(np.arange(queries.shape[1]) < self.dimensions, 1 - self.encoder_share, self.encoder_share)
        return queries * scales.astype(np.float32)

    def blend(self, has_vector: Any, cosines: Any, matches: Any) -> tf.Tensor:
        """Returns the likeness of texts, from their vectors' and their keywords' cosines."""
        return cosines + tf.where(has_vector, self.keyword_weight, 1.0) * (matches - cosines)

    def nearness(self, seconds: Any) -> tf.Tensor:
        """Returns what is left of a score when the two texts are so far apart in time. NaN counts as a year.

        Scores lie closer together the less keywords weigh, so time then has to weigh less too.
        """
        days = tf.cast(seconds, tf.float32) / DAY
        days = tf.where(tf.math.is_nan(days), float(_UNDATED_DAYS), tf.abs(days))
        return tf.exp(-_FADING_POWER * tf.reduce_mean(self.keyword_weight) * tf.math.log1p(days / _FADING_DAYS))

    def rank(self, index: Index, tokens: tf.Tensor, vector: tf.Tensor, options: Options) -> Ranking:
        """Ranks the rows for one query, given its tokens and its `[1, width]` vector.

        In a large index, keywords and the vectors' signs choose a few candidates, and only those are scored in full.
        """
        table, vectors, keywords, forms, _ = index
        has_vector, weighted, zeros = (
            tf.reduce_any(tf.not_equal(vector, 0)),
            self.weigh(vector),
            tf.zeros_like(keywords.scales),
        )

        def match() -> tuple[tf.Tensor, tf.Tensor]:
            return tf.cond(
                options.liked >= 0,
                lambda: (keywords.score_row(options.liked), zeros),
                lambda: keywords.score_query(tokens, forms),
            )

        matches, tiers = tf.cond(~has_vector | tf.reduce_any(self.keyword_weight > 0), match, lambda: (zeros, zeros))
        possible = options.allowed & ((has_vector & table.embedded) | (matches > 0))

        def faded(scores: tf.Tensor, dates: tf.Tensor) -> tf.Tensor:
            return tf.cond(
                tf.math.is_nan(options.date), lambda: scores, lambda: scores * self.nearness(options.date - dates)
            )

        def every_row() -> tuple[tf.Tensor, tf.Tensor]:
            return tf.range(tf.size(zeros)), tf.matmul(weighted, vectors.vectors, transpose_b=True)

        def candidates() -> tuple[tf.Tensor, tf.Tensor]:
            middle = self._replace(keyword_weight=tf.reduce_mean(self.keyword_weight))
            guesses = middle.blend(has_vector, _SIGN_WEIGHT * vectors.estimate(tf.reduce_mean(weighted, 0)), matches)
            rows = _highest(tf.where(possible, faded(guesses, table.dates) + tiers, NO_MATCH), _CANDIDATES)
            return rows, vectors.products(weighted, rows)

        rows, cosines = tf.cond(vectors.are_exact, every_row, candidates)
        matches, tiers, possible, dates = (tf.gather(each, rows) for each in (matches, tiers, possible, table.dates))
        likeness, tiers = tf.minimum(self.blend(has_vector, cosines, matches), 1.0), tf.where(possible, tiers, 0.0)
        scores = faded(likeness, dates)
        scores = tf.where(tiers > 0, tiers + tf.maximum(scores, 0.0), scores) / (1 + tf.reduce_max(tiers))
        scores = tf.pad(tf.where(possible, scores, NO_MATCH), [[0, 0], [0, RESULTS]], constant_values=NO_MATCH)
        scores, places = tf.math.top_k(scores, RESULTS)
        places = tf.minimum(places, tf.size(rows) - 1)
        return Ranking(tf.gather(rows, places), scores, tf.gather(likeness, places, batch_dims=1))


def _highest(scores: tf.Tensor, count: int) -> tf.Tensor:
    """Returns the places of the `count` highest scores, and of a few more. It takes a fraction of `top_k`'s time."""
    groups = tf.reshape(scores[: tf.size(scores) // _GROUP * _GROUP], [_GROUP, -1])
    maxima = tf.pad(tf.reduce_max(groups, 0), [(0, count)], constant_values=NO_MATCH)
    places = tf.cast(true_places(scores >= tf.raw_ops.NthElement(input=maxima, n=count - 1, reverse=True)), tf.int32)
    return tf.cond(
        tf.size(places) > 2 * count,  # which takes ties
        lambda: tf.gather(places, tf.math.top_k(tf.gather(scores, places), count).indices),
        lambda: places,
    )


def tune(index: Index, queries: Queries, read: QueryReader, settings: BHSGSettings, tolerance: float = 0) -> Ranker:
    """Returns the ranker with the least keyword weight whose MAP is within `tolerance` standard errors of the best."""
    # Without queries to go by: a few short texts teach the embedding little, and the encoder needs no teaching.
    weights = _KEYWORD_WEIGHTS if queries.texts else (0.3 if settings.encoder else 0.6,)
    weights = weights if settings.keyword_weight is None else (settings.keyword_weight,)
    shares = _ENCODER_SHARES if settings.encoder else (0.0,)
    grid = [Ranker(weight, share, settings.dimensions) for weight in weights for share in shares]
    if len(grid) == 1 or not queries.texts:
        return grid[0]
    columns = np.array(grid, np.float32)
    every = Ranker(columns[:, :1], columns[:, 1:2], settings.dimensions)
    ids = np.array([name.decode() for name in index.table.ids], object)
    variables = index.variables()
    tokens, vectors, _ = read(to_strings(queries.texts), index.keywords)

    @tf.function(autograph=False)
    def rank(query: tf.Tensor) -> Ranking:
        tensors = Index.from_variables(variables)
        return every.rank(tensors, tokens[query], vectors[query][None], Options.none(tensors.table))

    rows, scores, _ = (np.stack(part, 1) for part in zip(*map(rank, tf.range(len(vectors))), strict=True))
    found = np.where(scores > NO_MATCH, ids[rows], "")
    precisions = np.array([query_scores(rankings, queries)["map"] for rankings in found])
    gaps = precisions[precisions.mean(1).argmax()] - precisions
    close = gaps.mean(1) <= tolerance * gaps.std(1) / np.sqrt(len(vectors))
    return grid[close.argmax()]
