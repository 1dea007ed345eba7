"""A linear model on spelling, which joins the network where pretrained vectors say little about a language."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfmodels.reports.baseline import fit_linear
from tfmodels.text.layout import Layout
from tfmodels.text.tables import QuantizedTable
from tfmodels.text.tokenizer import split_in_chunks
from tfmodels.text.vocabulary import Vocabulary, word_table

_SIZES = np.array([2, 3, 4, 5], np.int32)
_WORD_CHARACTERS = 30
_MAX_GRAMS = 100_000
_FOREIGN_SHARE = 0.03


def looks_foreign(vocabulary: Vocabulary) -> bool:
    """Whether a fair share of the tokens have letters beyond ASCII."""
    foreign = [not word.isascii() and word[0].isalpha() for word in vocabulary.words]
    return bool(np.average(foreign, weights=vocabulary.counts) > _FOREIGN_SHARE)


class Spelling(tf.Module):
    """A linear SVM on the TF-IDF of a text's character n-grams.

    Args:
        texts: The training texts.
        truth: Their `[rows, classes]` flags.
        weights: Their `[rows]` weights.
        max_tokens: Where texts are cut.
        multi_label: Whether each class is a question of its own.
    """

    def __init__(
        self, texts: Sequence[str], truth: np.ndarray, weights: np.ndarray, max_tokens: int, multi_label: bool
    ):
        super().__init__()

        def chunks() -> Iterator[tf.RaggedTensor]:
            return (tokens for tokens, _ in split_in_chunks(texts, max_tokens))

        counts: Counter[bytes] = Counter()
        for tokens in chunks():
            distinct, _, repeats = tf.unique_with_counts(_grams(tokens)[0])
            counts.update(dict(zip(distinct.numpy(), repeats.numpy().tolist(), strict=True)))
        grams = [gram.decode() for gram, _ in counts.most_common(_MAX_GRAMS)]
        self._ids, self._size = word_table(grams, missing=-1), len(grams)
        self._idf = tf.Variable(tf.ones(len(grams)), trainable=False)

        def matrix() -> scipy.sparse.csr_matrix:
            parts = []
            for tokens in chunks():
                ids, _, rows, values = (part.numpy() for part in self._features(tokens))
                parts.append(scipy.sparse.csr_matrix((values, (rows, ids)), (int(tokens.nrows()), len(grams))))
            return scipy.sparse.vstack(parts, "csr")

        self._idf.assign((1 + np.log((1 + len(texts)) / (1 + matrix().getnnz(axis=0)))).astype(np.float32))
        kernel, self._bias = fit_linear(matrix(), truth, weights, multi_label=multi_label)
        self._kernel = QuantizedTable(kernel)

    def __call__(self, tokens: tf.RaggedTensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]` margins. `[tokens, 1]` gates scale what each token brings."""
        ids, owners, rows, values = self._features(tokens)
        values = values[:, None] if gates is None else values[:, None] * tf.gather(gates, owners)
        return tf.math.unsorted_segment_sum(self._kernel(ids) * values, rows, tokens.nrows()) + self._bias

    def _features(self, tokens: tf.RaggedTensor) -> tuple[tf.Tensor, ...]:
        """Returns each known n-gram's id, token and text, and its share of its text's unit-length TF-IDF vector."""
        grams, owners = _grams(tokens)
        ids = self._ids.lookup(grams)
        known = tf.where(ids >= 0)[:, 0]
        ids, owners = tf.gather(ids, known), tf.gather(owners, known)
        rows = tf.gather(tokens.value_rowids(), owners)
        _, index, counts = tf.unique_with_counts(rows * self._size + ids)
        repeats = tf.cast(tf.gather(counts, index), tf.float32)
        values = (1 + tf.math.log(repeats)) * tf.gather(self._idf, ids) / repeats
        squares = tf.math.unsorted_segment_sum(tf.square(values) * repeats, rows, tokens.nrows())
        return ids, owners, rows, values * tf.math.rsqrt(tf.gather(squares, rows))


def _grams(tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the n-grams of texts written with a space around every token, and the token where each begins."""
    words = " " + tf.strings.substr(tokens.values, 0, _WORD_CHARACTERS, unit="UTF8_CHAR")
    rows, padded = tf.pad(tokens.value_rowids(), [[0, 2]], constant_values=-1), tf.pad(words, [[0, 2]])
    # The longest n-gram reaches at most two tokens further.
    following = [tf.where(rows[n:][: tf.size(words)] == rows[:-2], padded[n:][: tf.size(words)], "") for n in (1, 2)]
    spans = tf.strings.join([words, *following]) + " "
    owners, starts, _ = Layout.of(tf.strings.length(words, unit="UTF8_CHAR"))
    room = tf.gather(tf.strings.length(spans, unit="UTF8_CHAR"), owners) - starts
    fitting = tf.where(room[:, None] >= _SIZES)
    owners, starts = tf.gather(owners, fitting[:, 0]), tf.gather(starts, fitting[:, 0])
    return tf.strings.substr(
        tf.gather(spans, owners), starts, tf.gather(_SIZES, fitting[:, 1]), unit="UTF8_CHAR"
    ), owners
