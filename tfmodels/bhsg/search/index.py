"""Exact search of a corpus inside the graph, by embedding alone or mixed with BM25."""

from collections.abc import Sequence

import tensorflow as tf

from tfmodels.bhsg.embedder import Embedder, map_blocks
from tfmodels.bhsg.search.keywords import Keywords
from tfmodels.text.tokenizer import split_words

RESULTS = 100

_NO_MATCH = -2.0  # below any cosine


class Index(tf.Module):
    """The texts' embeddings and keywords, with the embedder that queries go through too."""

    def __init__(self, embedder: Embedder, texts: Sequence[str], ids: Sequence[str], max_tokens: int):
        super().__init__()
        self.embedder = embedder
        self._max_tokens = max_tokens
        self._keywords = Keywords(texts, max_tokens)
        embeddings = embedder.embed_all(texts)
        self._embeddings = tf.Variable(embeddings, trainable=False)
        self._embedded = tf.Variable(embeddings.any(1), trainable=False)
        self._ids = tf.Variable([name.encode(errors="replace") for name in ids], dtype=tf.string, trainable=False)

    def search(self, texts: tf.Tensor, keyword_weight: float | tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        """Returns each query's best `RESULTS` ids and scores, padded with "" and 0.

        Args:
            texts: `[batch]` queries.
            keyword_weight: With None, the score is the cosine. Otherwise this share of it is BM25, scaled so that
                the query's best is 1.
        """
        tokens, truncated = split_words(texts, self._max_tokens)
        queries, known_words = self.embedder.embed_tokens(tokens)
        count = min(RESULTS, self._ids.shape[0])

        def score_keywords(row: tf.Tensor) -> tf.Tensor:
            scores = self._keywords.score(tokens.values[tokens.row_splits[row] : tokens.row_splits[row + 1]])
            return scores / tf.maximum(tf.reduce_max(scores), 1e-30)

        def search_block(rows: slice) -> tuple[tf.Tensor, tf.Tensor]:
            scores = tf.matmul(queries[rows], self._embeddings, transpose_b=True)
            comparable = (known_words[rows] > 0)[:, None] & self._embedded
            if keyword_weight is not None:
                each = tf.TensorSpec(self._ids.shape)
                keywords = tf.map_fn(score_keywords, tf.range(rows.start, rows.stop), fn_output_signature=each)
                scores += keyword_weight * (keywords - scores)
                comparable |= keywords > 0
            return tuple(tf.math.top_k(tf.where(comparable, scores, _NO_MATCH), count))

        types = [tf.TensorSpec([None, count]), tf.TensorSpec([None, count], tf.int32)]
        scores, rows = map_blocks(search_block, tf.size(texts), types)
        found, padding = scores > _NO_MATCH, [[0, 0], [0, RESULTS - count]]
        return {
            "ids": tf.pad(tf.where(found, tf.gather(self._ids, rows), ""), padding, constant_values=""),
            "scores": tf.pad(tf.where(found, scores, 0.0), padding),
            "truncated": truncated,
        }
