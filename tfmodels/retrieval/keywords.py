"""Keyword search: the TF-IDF cosine of a query and every row, from an inverted index."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.linear import tfidf
from tfmodels.retrieval.forms import Forms, join_ranges
from tfmodels.retrieval.terms import TITLE_TOKENS, TOP_WEIGHT, Terms
from tfmodels.text.layout import Layout, true_places
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.tokenizer import Tokenizer

_WORDS_WITH_FORMS = 32
_ROWS_FOR_STOP_WORDS = 100
_KEYWORD = r"[\p{L}\p{N}\p{So}].*"  # emoji are keywords, and punctuation is not
_CODE_BYTES = 5  # more than a year or most prices
_BLOCK = 32  # Postings are read so many at a time, since gathering a single number costs as much.


def fingerprints(strings: Any) -> tf.Tensor:
    """Returns int64 keys. Sorted, they are a lookup table that lies among the variables and not in the graph."""
    return tf.strings.to_hash_bucket_fast(tf.convert_to_tensor(strings, tf.string), 2**63 - 1)


class Keywords(NamedTuple):
    """An inverted index of every keyword, even those too rare or too new to have a vector.

    Attributes:
        words: `[words]` the keywords and stop words, in the order of their keys. The first is "", for all others.
        keys: `[words]` their fingerprints.
        rarity: `[words]` inverse document frequencies; 0 for a stop word and for "".
        starts: `[words + 1]` positions in `holders`.
        holders: `[postings]` the rows that hold each word, padded to whole blocks with the number of rows.
        counts: `[postings]` the word's weight there, as a position in `levels`.
        levels: `[256]` rising weights. `_score` takes them to be evenly spaced, as those of `NO_ROWS` are.
        scales: `[rows]` the inverse length of each row's TF-IDF vector, or 0.
    """

    words: Any
    keys: Any
    rarity: Any
    starts: Any
    holders: Any
    counts: Any
    levels: Any
    scales: Any

    def updated(self, kept: np.ndarray, texts: Sequence[str], tokenizer: Tokenizer) -> "Keywords":
        """Returns the index of the rows numbered `kept`, in rising order, followed by `texts`."""
        words, added, stops = _count(texts, tokenizer)
        # A few added rows are too little to tell a language by, and a word taken for a stop word is never found.
        stops &= not len(self.scales) or len(texts) >= _ROWS_FOR_STOP_WORDS
        keys, firsts, columns = np.unique(np.append(self.keys, fingerprints(words)), True, True)
        words, stops = np.append(self.words, words)[firsts], np.append(self.rarity == 0, stops)[firsts]
        nearest = np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, NO_ROWS.levels).clip(1).astype(np.uint8)
        added.indices[:] = columns[len(self.keys) :].astype(np.int32)[added.indices]
        added.data = nearest[added.data] * ~stops[added.indices]
        added = sparse.csr_matrix((added.data, added.indices, added.indptr), (len(texts), len(keys))).tocsc()
        added.eliminate_zeros()
        old = self._matrix(self.counts)[kept]
        starts = old.indptr[np.searchsorted(self.keys, np.append(keys, keys[-1] + 1))]
        counts = sparse.vstack([sparse.csc_matrix((old.data, old.indices, starts), (len(kept), len(keys))), added])
        return self._of(words, keys, stops, counts.tocsc())

    def _of(self, words: np.ndarray, keys: np.ndarray, stops: np.ndarray, counts: sparse.csc_matrix) -> "Keywords":
        """Returns the index of `[rows, words]` counts, without the keywords that no row holds."""
        rows, holding = counts.shape[0], counts.getnnz(0)
        rarity, used = np.where(stops, 0, tfidf.rarity(holding, rows)).astype(np.float32), stops | (holding > 0)
        squares = sparse.csc_matrix(((self.levels**2)[counts.data], counts.indices, counts.indptr), counts.shape)
        lengths = np.sqrt(squares @ rarity**2)
        scales = np.divide(1, lengths, out=np.zeros(rows, np.float32), where=lengths > 0)
        starts, padding = np.append(counts.indptr[:-1][used], counts.nnz).astype(np.int64), (0, -counts.nnz % _BLOCK)
        holders = np.pad(counts.indices.astype(np.int32, copy=False), padding, constant_values=rows)
        weights = np.pad(counts.data, padding)
        return Keywords(words[used], keys[used], rarity[used], starts, holders, weights, self.levels, scales)

    def has(self, keys: np.ndarray) -> np.ndarray:
        """Returns whether each fingerprint is that of an indexed word."""
        return self.keys[np.searchsorted(self.keys, keys, "right") - 1] == keys

    def unit_rows(self) -> sparse.csr_matrix:
        """Returns the `[rows, words]` TF-IDF vectors, whose products are the cosines."""
        rows = self._matrix(self.counts).tocsr()
        rows.data = self.levels[rows.data]
        rows.data *= self.rarity[rows.indices]
        rows.data *= np.repeat(self.scales, rows.getnnz(1))
        return rows

    def _matrix(self, values: np.ndarray) -> sparse.csc_matrix:
        postings = values[: self.starts[-1]], self.holders[: self.starts[-1]], self.starts
        return sparse.csc_matrix(postings, (len(self.scales), len(self.keys)))

    def look_up(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each token's position in `words`, or 0; and whether it is neither punctuation nor a stop word."""
        keys = fingerprints(tokens)
        places = tf.searchsorted(self.keys, keys, side="right") - 1
        ids = tf.where(tf.equal(tf.gather(self.keys, places), keys), places, 0)
        stop = (ids > 0) & tf.equal(tf.gather(self.rarity, ids), 0)
        return ids, tf.strings.regex_full_match(tokens, _KEYWORD) & ~stop

    def score_query(self, tokens: tf.Tensor, forms: Forms) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every row's cosine with one query, and its tier, which is 0 unless the query is short.

        A word stands for its other forms too, at less weight.
        """
        length = tf.size(tokens)
        terms = Terms.of(tokens, Layout(tf.zeros([length], tf.int32), tf.range(length), length[None], 1))
        ids, is_keyword = self.look_up(terms.words)
        kept = true_places(is_keyword)
        words, ids, counts, frequencies = (tf.gather(each, kept) for each in (terms.words, ids, *terms[-2:]))
        owners, others, likeness = forms.find(words[:_WORDS_WITH_FORMS])
        tiers = tf.cond(
            length <= TITLE_TOKENS,
            lambda: self._tiers(words, ids, counts > 0, owners, others),
            lambda: tf.zeros_like(self.scales),
        )
        rarity, other_rarity = tf.gather(self.rarity, ids), tf.gather(self.rarity, others)
        # A word that no row holds is as rare as its rarest form, and a form never counts as rarer than the word.
        rarest = tf.maximum(tf.math.unsorted_segment_max(other_rarity, owners, tf.size(ids)), 0)
        rarity = tf.where(ids > 0, rarity, rarest)
        shared = tf.minimum(tf.gather(rarity, owners), other_rarity)
        weights = tf.concat([frequencies * rarity**2, tf.gather(frequencies, owners) * likeness * shared**2], 0)
        ids, places = tf.unique(tf.concat([ids, others], 0))
        weights = tf.math.unsorted_segment_max(weights, places, tf.size(ids))
        return self._score(ids, tf.math.divide_no_nan(weights, tf.norm(frequencies * rarity))), tiers

    def score_row(self, row: tf.Tensor) -> tf.Tensor:
        """Returns every row's cosine with an indexed one."""
        postings = true_places(tf.equal(self.holders, row))
        ids = tf.searchsorted(self.starts, postings, side="right") - 1
        frequencies = tf.gather(self.levels, tf.cast(tf.gather(self.counts, postings), tf.int32))
        return self._score(ids, frequencies * tf.gather(self.rarity, ids) ** 2 * tf.gather(self.scales, row))

    def _tiers(self, words: Any, ids: Any, is_token: Any, owners: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        """Returns 2 for each row that holds all of a query's keywords, 1 if it does in other forms, and else 0.

        If the query has indexed codes, such as an order's number, only those count.
        """
        is_code = tf.strings.regex_full_match(words, r".*\d.*") & (tf.strings.length(words) >= _CODE_BYTES) & (ids > 0)
        wanted = tf.where(tf.reduce_any(is_code), is_code, is_token)
        count, rows = tf.size(ids), tf.size(self.scales)
        owners, ids = tf.concat([tf.range(count), owners], 0), tf.concat([ids, others], 0)
        matched, holders, weights = self._postings(tf.where(tf.gather(wanted, owners), ids, 0))
        # Only a row with as many hits as there are keywords can hold them all, and such rows are few.
        hits = _sum_by_row(holders, tf.sign(weights), rows + 1)
        enough = hits >= tf.maximum(tf.reduce_sum(tf.cast(wanted, tf.float32)), 1)
        places = true_places(tf.reshape(tf.gather(enough, holders) & (weights > 0), [-1]))
        found, slots = tf.unique(tf.gather(tf.reshape(holders, [-1]), places))
        matched = tf.gather(matched, places // _BLOCK)
        cells, size = tf.gather(owners, matched) * tf.size(found) + slots, tf.size(found)
        grades = tf.math.unsorted_segment_max(tf.where(matched < count, 2.0, 1.0), cells, count * size)
        grades = tf.where(wanted[:, None], tf.reshape(grades, [count, size]), 2.0)
        return tf.math.unsorted_segment_sum(tf.maximum(tf.reduce_min(grades, 0), 0), found, rows)

    def _postings(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns which word each block is read for, its `[blocks, _BLOCK]` holders, and that word's counts or 0."""
        starts, ends = tf.gather(self.starts, ids), tf.gather(self.starts, ids + 1)
        firsts = starts // _BLOCK
        owners, blocks = join_ranges(firsts, tf.where(ends > starts, (ends - 1) // _BLOCK + 1, firsts))
        before = tf.constant(np.tri(_BLOCK + 1, _BLOCK, -1, np.float32))
        end, start = (tf.clip_by_value(tf.gather(each, owners) - blocks * _BLOCK, 0, _BLOCK) for each in (ends, starts))
        holders, counts = (tf.gather(tf.reshape(each, [-1, _BLOCK]), blocks) for each in (self.holders, self.counts))
        return owners, holders, tf.cast(counts, tf.float32) * (tf.gather(before, end) - tf.gather(before, start))

    def _score(self, ids: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        owners, holders, counts = self._postings(ids)
        sums = _sum_by_row(holders, counts * tf.gather(weights / TOP_WEIGHT, owners)[:, None], tf.size(self.scales))
        return tf.minimum(sums * self.scales, 1.0)  # a row with several forms of a word could pass 1


NO_ROWS = Keywords(
    words=np.array([b""], object),
    keys=np.array([-1]),
    rarity=np.zeros(1),
    starts=np.zeros(2, int),
    holders=np.zeros(0, np.int32),
    counts=np.zeros(0, np.uint8),
    levels=np.linspace(0, 1, TOP_WEIGHT + 1, dtype=np.float32),
    scales=np.zeros(0),
)


def _sum_by_row(holders: tf.Tensor, weights: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Is quicker than a segment sum. Given one row of a matrix, the op uses one thread, and so one order of sums."""
    sums = tf.raw_ops.DenseBincount(input=tf.reshape(holders, [1, -1]), size=rows, weights=tf.reshape(weights, [1, -1]))
    return tf.reshape(sums, [-1])


def _count(texts: Sequence[str], tokenizer: Tokenizer) -> tuple[np.ndarray, sparse.csr_matrix, np.ndarray]:
    """Returns the texts' distinct keywords and stop words, their `[texts, words]` weights, and flags for the latter."""
    numbers: dict[bytes, int] = {}
    chunks, totals = [sparse.csr_matrix((0, 0), dtype=np.uint8)], np.zeros(0)
    for tokens, _ in tokenizer.split_in_chunks(texts):
        terms = Terms.of(tokens.values, Layout.of(tf.cast(tokens.row_lengths(), tf.int32)))
        words, rows, columns, counts, weights = (each.numpy() for each in terms)
        is_keyword, ids = tf.strings.regex_full_match(terms.words, _KEYWORD).numpy(), np.full(len(words), -1)
        ids[is_keyword] = [numbers.setdefault(word, len(numbers)) for word in words[is_keyword]]
        kept, ids = is_keyword[columns], ids[columns]
        cells = weights[kept].astype(np.uint8), (rows[kept], ids[kept])
        chunks.append(sparse.csr_matrix(cells, (int(tokens.nrows()), len(numbers))))
        totals = np.pad(totals, (0, len(numbers) - len(totals))) + np.bincount(ids[kept], counts[kept], len(numbers))
    for chunk in chunks:
        chunk.resize(chunk.shape[0], len(numbers))
    stops = find_stop_words([word.decode() for word in numbers], totals)
    return np.array(list(numbers), object), sparse.vstack(chunks, "csr"), stops
