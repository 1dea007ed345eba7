"""Naive Bayes on words and pairs. It remembers rare words of the training texts, which fixed vectors blur."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfmodels.text.tables import QuantizedTable
from tfmodels.text.tokenizer import split_in_chunks
from tfmodels.text.vocabulary import word_table

_MAX_PHRASES = 200_000
_MAX_CELLS = 3_000_000  # of phrases times classes, a byte each in the export


class Phrases(tf.Module):
    """Multinomial naive Bayes, which counts a word or a pair of neighbours once in a text.

    Args:
        texts: The training texts.
        truth: Their `[rows, classes]` flags.
        weights: Their `[rows]` weights.
        max_tokens: Where texts are cut.
    """

    def __init__(self, texts: Sequence[str], truth: np.ndarray, weights: np.ndarray, max_tokens: int):
        super().__init__()
        numbers: dict[bytes, int] = {}
        cells, first_row = [], 0
        for tokens, _ in split_in_chunks(texts, max_tokens):
            phrases, owners = _phrases(tokens)
            rows = first_row + tf.gather(tokens.value_rowids(), owners).numpy()
            cells.append([np.array([numbers.setdefault(each, len(numbers)) for each in phrases.numpy()], int), rows])
            first_row += int(tokens.nrows())
        places = np.concatenate(cells, axis=1)
        present = scipy.sparse.csr_matrix((np.ones(places.shape[1], bool), places), (len(numbers), len(texts)))

        kept = np.argsort(-present.getnnz(axis=1), kind="stable")[: min(_MAX_PHRASES, _MAX_CELLS // truth.shape[1])]
        counts = 1 + present[kept] @ (truth * weights[:, None])
        evidence = np.log(counts / counts.sum(axis=0))
        names = list(numbers)
        self._ids, self._size = word_table([names[number].decode() for number in kept], missing=-1), len(kept)
        self._evidence = QuantizedTable(evidence - evidence.mean(axis=1, keepdims=True))

    def __call__(self, tokens: tf.RaggedTensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]` log-likelihoods, less their mean. `[tokens, 1]` gates scale each token's part."""
        phrases, owners = _phrases(tokens)
        ids = self._ids.lookup(phrases)
        known = tf.where(ids >= 0)[:, 0]
        ids, owners = tf.gather(ids, known), tf.gather(owners, known)
        rows = tf.gather(tokens.value_rowids(), owners)
        _, index, repeats = tf.unique_with_counts(rows * self._size + ids)
        evidence = self._evidence(ids) / tf.cast(tf.gather(repeats, index), tf.float32)[:, None]
        gated = evidence if gates is None else evidence * tf.gather(gates, owners)
        return tf.math.unsorted_segment_sum(gated, rows, tokens.nrows())


def _phrases(tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the words and the pairs of neighbours, and the token where each begins."""
    words, rows = tokens.values, tokens.value_rowids()
    firsts = tf.where(rows[:-1] == rows[1:])[:, 0]
    pairs = tf.strings.join([tf.gather(words, firsts), tf.gather(words, firsts + 1)], " ")
    return tf.concat([words, pairs], 0), tf.concat([tf.range(tf.size(words, tf.int64)), firsts], 0)
