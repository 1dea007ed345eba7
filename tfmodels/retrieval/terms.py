"""The terms of some texts and their weights, before rarity. Rows and queries go through the same function."""

from typing import NamedTuple

import tensorflow as tf

from tfmodels.text.layout import Layout, true_places

TITLE_TOKENS = 12
"""A text's first tokens are usually its title. A query of no more than these is a short one."""

TOP_WEIGHT = 255

_SATURATION = 2
_TITLE_BONUS = 0.17
_MINOR_WEIGHT = 0.6  # of a number, and of a joined term, whose parts count too
_HYPHEN = "[-‐_]"
_JOINED = rf"[\pL\pN\pM]+{_HYPHEN}[\pL\pN\pM]+|\w*\d[.:/]\d\w*"


class Terms(NamedTuple):
    """The distinct terms of each text of a batch: its tokens, and then those that are joined from three.

    Attributes:
        words: `[words]` the distinct terms of the whole batch.
        rows: `[terms]` each term's text.
        columns: `[terms]` its position in `words`.
        counts: `[terms]` how often the text has it as a token.
        weights: `[terms]` whole numbers, of which each text's highest is `TOP_WEIGHT`.
    """

    words: tf.Tensor
    rows: tf.Tensor
    columns: tf.Tensor
    counts: tf.Tensor
    weights: tf.Tensor

    @classmethod
    def of(cls, tokens: tf.Tensor, layout: Layout) -> "Terms":
        """Weighs the tokens of a batch.

        A term that occurs n times weighs n / (n + 2). One in the title gains a bonus that grows as the root of the
        text's length, so that the title keeps its share beside a long log.
        """
        joined, joints = _join(tokens, layout)
        words, columns = tf.unique(tf.concat([tokens, joined], 0))
        places, width = tf.concat([tf.range(tf.size(tokens)), joints], 0), tf.size(words, tf.int64)
        cells, owners, counts = tf.unique_with_counts(
            tf.cast(tf.gather(layout.rows, places), tf.int64) * width + tf.cast(columns, tf.int64)
        )
        rows, columns = tf.cast(cells // width, tf.int32), tf.cast(cells % width, tf.int32)
        as_token = tf.math.bincount(owners[: tf.size(tokens)], minlength=tf.size(cells))
        first = tf.math.unsorted_segment_min(tf.gather(layout.positions, places), owners, tf.size(cells))
        counts = tf.cast(counts, tf.float32)
        lengths = tf.math.unsorted_segment_sum(tf.ones_like(counts), rows, layout.batch)
        bonus = tf.gather(_TITLE_BONUS * tf.sqrt(lengths / TITLE_TOKENS), rows)
        weights = counts / (counts + _SATURATION) + tf.where(first < TITLE_TOKENS, bonus, 0.0)
        is_minor = tf.equal(as_token, 0) | tf.gather(tf.strings.regex_full_match(words, r"\d+"), columns)
        weights *= tf.where(is_minor, _MINOR_WEIGHT, 1.0)
        highest = tf.gather(tf.math.unsorted_segment_max(weights, rows, layout.batch), rows)
        return cls(words, rows, columns, as_token, tf.maximum(tf.round(weights / highest * TOP_WEIGHT), 1))


def _join(tokens: tf.Tensor, layout: Layout) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `wifi` for `wi-fi`, and `10.2` and `2.17` for `10.2.17`; and the place of each one's mark."""
    marks = true_places(tf.strings.regex_full_match(tokens, f"{_HYPHEN}|[.:/]"))
    positions, lengths = tf.gather(layout.positions, marks), tf.gather(layout.lengths, tf.gather(layout.rows, marks))
    marks = tf.cast(tf.gather(marks, true_places((positions > 0) & (positions + 1 < lengths))), tf.int32)
    joined = tf.strings.join([tf.gather(tokens, marks + offset) for offset in (-1, 0, 1)])
    kept = true_places(tf.strings.regex_full_match(joined, _JOINED))
    return tf.strings.regex_replace(tf.gather(joined, kept), _HYPHEN, ""), tf.gather(marks, kept)
