"""Keyword search: the TF-IDF cosine of a query and every row, from an inverted index."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfmodels.bhsg.search.forms import Forms
from tfmodels.bhsg.search.ranges import join_ranges
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import index_texts

TITLE_TOKENS = 12
"""A text's first tokens are usually its title. A query of no more than these is a short one."""

_TITLE_COUNT = 3
_SATURATION = 2
_MOST_COUNT = 255
_WORDS_WITH_FORMS = 32
_ROWS_FOR_STOP_WORDS = 100
_KEYWORD = r"[\p{L}\p{N}\p{So}].*"  # emoji are keywords, and punctuation is not
_CODE_BYTES = 5  # more than a year or most prices


def fingerprints(strings: Any) -> tf.Tensor:
    """Returns int64 keys. Sorted, they are a lookup table that lies among the variables and not in the graph."""
    return tf.strings.to_hash_bucket_fast(tf.convert_to_tensor(strings, tf.string), 2**63 - 1)


class Keywords(NamedTuple):
    """An inverted index of every keyword, even those too rare or too new to have a vector.

    The fields are arrays while it is built, and tensors when it is searched.

    Attributes:
        words: `[words]` the keywords and stop words, in the order of their keys. The first is "", for all others.
        keys: `[words]` their fingerprints.
        rarity: `[words]` inverse document frequencies; 0 for a stop word and for "".
        starts: `[words + 1]` positions in `holders`.
        holders: `[postings]` the rows that hold each word.
        counts: `[postings]` how often they do, where the title counts several times.
        scales: `[rows]` the inverse length of each row's TF-IDF vector, or 0.
    """

    words: Any
    keys: Any
    rarity: Any
    starts: Any
    holders: Any
    counts: Any
    scales: Any

    @classmethod
    def empty(cls) -> "Keywords":
        """Returns an index of no rows."""
        return cls._of(np.array([b""], object), scipy.sparse.csc_matrix((0, 1), dtype=np.uint8), np.zeros(1, bool))

    def updated(self, kept: np.ndarray, texts: Sequence[str], max_tokens: int) -> "Keywords":
        """Returns the index of the rows numbered `kept`, followed by `texts`."""
        new_words, new_counts, stops = _count(texts, max_tokens)
        new_keys = fingerprints(new_words).numpy()
        known = np.searchsorted(self.keys, new_keys).clip(max=len(self.keys) - 1)
        unseen = self.keys[known] != new_keys
        columns = np.where(unseen, len(self.keys) + np.cumsum(unseen) - 1, known)
        words = np.concatenate([self.words, new_words[unseen]])
        old = self._matrix(self.counts)[kept]
        old.resize(len(kept), len(words))
        new = scipy.sparse.csr_matrix(
            (new_counts.data, columns[new_counts.indices], new_counts.indptr), (len(texts), len(words))
        )
        # A few added rows are too little to tell a language by, and a word taken for a stop word is never found.
        stops &= not len(self.scales) or len(texts) >= _ROWS_FOR_STOP_WORDS
        stops = np.concatenate([self.rarity == 0, stops[unseen]])
        return self._of(words, scipy.sparse.vstack([old, new], "csr").tocsc(), stops)

    def unit_rows(self) -> scipy.sparse.csr_matrix:
        """Returns the `[rows, words]` TF-IDF vectors, whose products are the cosines."""
        rarity = np.repeat(self.rarity, np.diff(self.starts))
        return self._matrix(_saturated(self.counts.astype(np.float32)) * rarity * self.scales[self.holders])

    def _matrix(self, values: np.ndarray) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csc_matrix((values, self.holders, self.starts), (len(self.scales), len(self.keys))).tocsr()

    @classmethod
    def _of(cls, words: np.ndarray, counts: scipy.sparse.csc_matrix, stops: np.ndarray) -> "Keywords":
        keys, rows = fingerprints(words).numpy(), counts.shape[0]
        keys[0], stops[0] = -1, True
        used = np.flatnonzero(stops | (np.diff(counts.indptr) > 0))
        order = used[np.argsort(keys[used])]
        counts = counts[:, order]
        counts.data[np.repeat(stops[order], np.diff(counts.indptr))] = 0
        counts.eliminate_zeros()
        holding = np.diff(counts.indptr)
        rarity = np.where(stops[order], 0, 1 + np.log((rows + 1) / (holding + 0.5))).astype(np.float32)
        weights = _saturated(counts.data.astype(np.float32)) * np.repeat(rarity, holding)
        lengths = np.sqrt(np.bincount(counts.indices, weights**2, rows))
        scales = np.divide(1, lengths, out=np.zeros(rows), where=lengths > 0).astype(np.float32)
        postings = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.uint8)
        return cls(words[order], keys[order], rarity, *postings, scales)

    def look_up(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each token's position in `words`, or 0; and whether it is neither punctuation nor a stop word."""
        keys = fingerprints(tokens)
        places = tf.searchsorted(self.keys, keys, side="right") - 1
        ids = tf.where(tf.equal(tf.gather(self.keys, places), keys), places, 0)
        stop = (ids > 0) & tf.equal(tf.gather(self.rarity, ids), 0)
        return ids, tf.strings.regex_full_match(tokens, _KEYWORD) & ~stop

    def score_query(self, tokens: tf.Tensor, forms: Forms) -> tf.Tensor:
        """Returns every row's cosine with one query, in which a word stands for its other forms too, at less weight."""
        words, places = tf.unique(tokens)
        in_title = tf.range(tf.size(tokens)) < TITLE_TOKENS
        counts = tf.math.unsorted_segment_sum(tf.where(in_title, float(_TITLE_COUNT), 1.0), places, tf.size(words))
        ids, is_keyword = self.look_up(words)
        kept = tf.where(is_keyword)[:, 0]
        words, ids = tf.gather(words, kept), tf.gather(ids, kept)
        frequencies = _saturated(tf.minimum(tf.gather(counts, kept), _MOST_COUNT))

        owners, others, likeness = forms.find(words[:_WORDS_WITH_FORMS])
        rarity, other_rarity = tf.gather(self.rarity, ids), tf.gather(self.rarity, others)
        # A word that no row holds is as rare as its rarest form, and a form never counts as rarer than the word.
        rarest = tf.maximum(tf.math.unsorted_segment_max(other_rarity, owners, tf.size(ids)), 0)
        rarity = tf.where(ids > 0, rarity, rarest)
        shared = tf.minimum(tf.gather(rarity, owners), other_rarity)
        weights = tf.concat([frequencies * rarity**2, tf.gather(frequencies, owners) * likeness * shared**2], 0)
        ids, places = tf.unique(tf.concat([ids, others], 0))
        weights = tf.math.unsorted_segment_max(weights, places, tf.size(ids))
        return self._score(ids, tf.math.divide_no_nan(weights, tf.norm(frequencies * rarity)))

    def score_row(self, row: tf.Tensor) -> tf.Tensor:
        """Returns every row's cosine with an indexed one."""
        postings = tf.where(tf.equal(self.holders, row))[:, 0]
        ids = tf.searchsorted(self.starts, postings, side="right") - 1
        frequencies = _saturated(tf.cast(tf.gather(self.counts, postings), tf.float32))
        return self._score(ids, frequencies * tf.gather(self.rarity, ids) ** 2 * tf.gather(self.scales, row))

    def tiers(self, tokens: tf.Tensor, forms: Forms) -> tf.Tensor:
        """Returns 2 for each row that holds all of a query's keywords, 1 if it does in other forms, and else 0.

        If the query has indexed codes, such as an order's number, only those count.
        """
        words = tf.unique(tokens).y
        ids, is_keyword = self.look_up(words)
        is_code = tf.strings.regex_full_match(words, r".*\d.*") & (tf.strings.length(words) >= _CODE_BYTES) & (ids > 0)
        wanted = tf.where(tf.where(tf.reduce_any(is_code), is_code, is_keyword))[:, 0]
        owners, others, _ = forms.find(tf.gather(words, wanted))
        count, rows = tf.size(wanted), tf.size(self.scales)
        matched, postings = self._postings(tf.concat([tf.gather(ids, wanted), others], 0))
        cells = tf.gather(tf.concat([tf.range(count), owners], 0), matched) * rows + tf.gather(self.holders, postings)
        grades = tf.math.unsorted_segment_max(tf.where(matched < count, 2, 1), cells, tf.maximum(count, 1) * rows)
        return tf.maximum(tf.reduce_min(tf.reshape(grades, [-1, rows]), 0), 0)

    def _postings(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return join_ranges(tf.gather(self.starts, ids), tf.gather(self.starts, ids + 1))

    def _score(self, ids: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        owners, postings = self._postings(ids)
        products = tf.gather(weights, owners) * _saturated(tf.cast(tf.gather(self.counts, postings), tf.float32))
        sums = tf.math.unsorted_segment_sum(products, tf.gather(self.holders, postings), tf.size(self.scales))
        return tf.minimum(sums * self.scales, 1.0)  # a row with several forms of a word could pass 1


def _saturated(counts: Any) -> Any:
    return counts / (counts + _SATURATION)


def _count(texts: Sequence[str], max_tokens: int) -> tuple[np.ndarray, scipy.sparse.csr_matrix, np.ndarray]:
    """Returns the texts' distinct keywords and stop words, their `[texts, words]` counts, and flags for the latter."""
    vocabulary, documents = index_texts(texts, max_tokens=max_tokens, max_vocabulary=sys.maxsize)
    words = np.array([word.encode() for word in vocabulary.words], object)
    wanted = np.flatnonzero(tf.strings.regex_full_match(words, _KEYWORD))
    weights = np.ones(len(documents.ids), np.int32)
    for place in range(TITLE_TOKENS):
        weights[documents.offsets[:-1][documents.lengths > place] + place] = _TITLE_COUNT
    counts = scipy.sparse.csr_matrix((weights, documents.ids, documents.offsets), (len(texts), len(words)))
    counts.sum_duplicates()
    counts.data = counts.data.clip(max=_MOST_COUNT).astype(np.uint8)
    return words[wanted], counts[:, wanted], find_stop_words(vocabulary.words, vocabulary.counts)[wanted]
