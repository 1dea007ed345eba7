"""The rows' vectors: as they are in a small index, and in eight bits a number in a large one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

EXACT_ROWS = 20_000
"""The most rows whose vectors are kept as they are. A query reads all of those."""

_WORD_BITS = 64
_ALIGNMENT = 8  # With a multiple of so many int64 in each row of a matrix, TensorFlow unstacks it without a copy.
_ROWS_AT_ONCE = 4096


class Vectors(NamedTuple):
    """Either `vectors` has every row, or the other three do.

    Attributes:
        vectors: `[rows, width]` the embedding, followed by the encoder's if there is one.
        signs: `[words, rows]` their signs, 64 to an int64, with some rows of padding. Those alone show roughly how
            alike two vectors are (Charikar, 2002).
        multiples: `[rows, width]` int8.
        steps: `[rows]` what those are multiples of.
    """

    vectors: Any
    signs: Any
    multiples: Any
    steps: Any

    @classmethod
    def empty(cls, width: int) -> "Vectors":
        """Returns the vectors of no rows."""
        return _quantize(np.zeros((0, width), np.float32))

    def updated(self, kept: np.ndarray, added: Iterable[np.ndarray], exact_rows: float = EXACT_ROWS) -> "Vectors":
        """Returns the rows numbered `kept`, followed by those of some `[rows, width]` blocks."""
        exact, coded = ([], [self._subset(kept)]) if len(self.steps) else ([self.vectors[kept]], [])
        for block in added:
            exact.append(block)
            if coded or sum(map(len, exact)) > exact_rows:
                pieces = (piece for each in exact for piece in np.array_split(each, len(each) // _ROWS_AT_ONCE + 1))
                exact, coded = [], [*coded, *map(_quantize, pieces)]
        if not coded:
            return self._replace(vectors=np.concatenate(exact))
        _, signs, multiples, steps = zip(*coded, strict=True)
        padded = np.pad(np.hstack(signs), [(0, 0), (0, -sum(map(len, steps)) % _ALIGNMENT)])
        return Vectors(self.vectors[:0], padded, np.concatenate(multiples), np.concatenate(steps))

    def _subset(self, rows: np.ndarray) -> "Vectors":
        return Vectors(self.vectors, self.signs[:, rows], self.multiples[rows], self.steps[rows])

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Returns the `[rows, width]` vectors of some rows, from arrays."""
        return self.multiples[rows] * self.steps[rows, None] if len(self.steps) else self.vectors[rows]

    def sign_words(self) -> np.ndarray:
        """Returns `signs`, even if the vectors are kept as they are."""
        return self.signs if len(self.steps) else _quantize(self.vectors).signs

    @property
    def are_exact(self) -> tf.Tensor:
        """Whether they are kept as they are."""
        return tf.equal(tf.size(self.steps), 0)

    def gather(self, row: tf.Tensor) -> tf.Tensor:
        """Returns one row's vector, from tensors."""
        return tf.cond(
            self.are_exact,
            lambda: tf.gather(self.vectors, row),
            lambda: tf.cast(tf.gather(self.multiples, row), tf.float32) * tf.gather(self.steps, row),
        )

    def products(self, queries: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Returns the `[queries, rows]` products with some of the rounded vectors."""
        multiples = tf.cast(tf.gather(self.multiples, rows), tf.float32)
        return tf.matmul(queries, multiples, transpose_b=True) * tf.gather(self.steps, rows)

    def estimate(self, vector: tf.Tensor) -> tf.Tensor:
        """Returns how far each row's signs agree with a `[width]` vector's, from -1 to 1, weighted by its sizes."""
        words = self.signs.shape[0]
        width = min(vector.shape[0], words * _WORD_BITS)
        numbers = tf.reshape(tf.pad(vector[:width], [(0, words * _WORD_BITS - width)]), [words, _WORD_BITS])
        signs = tf.reduce_sum(tf.cast(numbers > 0, tf.int64) * (1 << np.arange(_WORD_BITS)), 1)
        sizes = tf.reduce_sum(tf.abs(numbers), 1)
        shares = tf.math.divide_no_nan(sizes, tf.reduce_sum(sizes))
        weights = -2 * shares / min(width, _WORD_BITS)
        differences = (
            weight * tf.cast(tf.raw_ops.PopulationCount(x=tf.bitwise.bitwise_xor(theirs, ours)), tf.float32)
            for theirs, ours, weight in zip(*map(tf.unstack, (self.signs, signs, weights)), strict=True)
        )
        return sum(differences, tf.constant(1.0))[: tf.size(self.steps)]


def _quantize(vectors: np.ndarray) -> Vectors:
    multiples = np.rint(vectors / (np.abs(vectors).max(1, keepdims=True) + 1e-30) * 127)
    steps = np.linalg.norm(vectors, axis=1) / np.maximum(np.linalg.norm(multiples, axis=1), 1)
    bits = max(vectors.shape[1] // _WORD_BITS, 1) * _WORD_BITS  # A last few signs would cost as much as 64.
    signs = np.packbits(np.pad(vectors > 0, [(0, 0), (0, _WORD_BITS)])[:, :bits], 1, "little")
    return Vectors(vectors[:0].copy(), signs.view(np.int64).T, multiples.astype(np.int8), steps)
