"""Regular expressions over vectors of strings, and cutting texts into pieces, in the graph."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

replace = tf.strings.regex_replace

CUT = "\x00"
"""Marks where a text is to be cut. The texts must have none of their own."""

WORD = r"[\x{3040}-\x{9FFF}]{1,2}|[\x{E00}-\x{EFF}]{1,4}|[A-Za-z'’\x{C0}-\x{DFF}\x{1000}-\x{1FFF}\x{AC00}-\x{D7AF}]+"
"""A word, or about as much of a script without spaces. Ranges compile far faster than Unicode's classes do."""


def either(*patterns: str) -> str:
    """Returns a pattern that matches the first of these that fits."""
    return f"(?:{'|'.join(patterns)})"


def has(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    """Returns whether a pattern occurs in each text."""
    return tf.strings.regex_full_match(texts, rf"(?s:.*)(?:{pattern})(?s:.*)")


def begins(lines: tf.Tensor, pattern: str) -> tf.Tensor:
    """Returns whether each line begins with a pattern."""
    return tf.strings.regex_full_match(lines, f"(?:{pattern}).*")


def count(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    """Returns how often a pattern occurs in each text."""
    return tf.strings.length(replace(texts, pattern, ".")) - tf.strings.length(replace(texts, pattern, ""))


def fingerprints(texts: tf.Tensor) -> tf.Tensor:
    """Returns int64 hashes that are the same in every TensorFlow, and that any reader of JSON holds exactly."""
    return tf.strings.to_hash_bucket_fast(texts, 2**53)


def look_up(values: tf.Tensor, keys: Sequence[int] | np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns where each value is among some keys, and whether it is there. Unlike a table, this needs no resource."""
    order = np.argsort(keys)
    ordered = tf.constant(np.asarray(keys, np.int64)[order])
    places = tf.raw_ops.LowerBound(sorted_inputs=tf.expand_dims(ordered, 0), values=tf.expand_dims(values, 0))
    places = tf.minimum(tf.squeeze(places, 0), len(keys) - 1)
    return tf.gather(order, places), tf.equal(tf.gather(ordered, places), values)


class Pieces(NamedTuple):
    """The `[pieces]` parts of a batch's texts, end to end, the text of each, and the number of texts."""

    values: tf.Tensor
    rows: tf.Tensor
    batch: tf.Tensor

    @classmethod
    def between(cls, texts: tf.Tensor, separator: str = CUT) -> Self:
        """Cuts texts at a character, which goes. No piece is empty."""
        found = tf.raw_ops.StringSplit(input=texts, delimiter=separator)
        return cls(found.values, tf.cast(tf.gather(found.indices, 0, axis=1), tf.int32), tf.size(texts))

    @classmethod
    def around(cls, texts: tf.Tensor, pattern: str) -> Self:
        """Cuts texts into the matches of a pattern and what lies between them."""
        return cls.between(replace(texts, pattern, rf"{CUT}\0{CUT}"))

    @property
    def first(self) -> tf.Tensor:
        """Whether each piece begins its text."""
        return self.rows > tf.pad(self.rows, [[1, 0]], constant_values=-1)[:-1]

    def join(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the `[batch]` texts that these strings make in place of the pieces."""
        return tf.strings.unsorted_segment_join(values, self.rows, self.batch)

    def total(self, numbers: tf.Tensor) -> tf.Tensor:
        """Returns the `[batch]` sums of a number or a flag for each piece."""
        return tf.math.unsorted_segment_sum(tf.cast(numbers, tf.int32), self.rows, self.batch)

    def any(self, flags: tf.Tensor) -> tf.Tensor:
        """Returns `[batch]` flags for the texts that have a flagged piece."""
        return self.total(flags) > 0

    def so_far(self, numbers: tf.Tensor) -> tf.Tensor:
        """Returns for each piece the sum over its text, up to and including itself."""
        before = tf.cumsum(self.total(numbers), exclusive=True)
        return tf.cumsum(tf.cast(numbers, tf.int32)) - self.spread(before)

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        """Returns for each piece its text's value."""
        return tf.gather(values, self.rows)
