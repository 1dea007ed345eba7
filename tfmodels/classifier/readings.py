"""Choosing between a mail's own words and its quote, where its shape does not tell which of them is meant."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

from tfmodels.text.layout import column, true_places
from tfmodels.text.mail import ENOUGH, Mail
from tfmodels.text.patterns import WORD, has
from tfmodels.text.tokenizer import Tokenizer, Tokens

_SURE, _CERTAIN = 0.8, 0.95
_PLAUSIBLE = 0.2  # of an even share


class Readings(NamedTuple):
    """A batch of texts, with further readings of the doubtful ones.

    Attributes:
        tokens: Those of the texts; then of each doubtful one with its quote; then of those quotes alone.
        doubtful: The places of the doubtful texts in the batch. There, `tokens` has only their own words.
        signs: `[doubtful, 4]`: whether the quote is forwarded, shown and answered, and whether the own words are many.
    """

    tokens: Tokens
    doubtful: tf.Tensor
    signs: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor, tokenizer: Tokenizer) -> Self:
        """Reads `[batch]` strings."""

        def add_readings(read: tf.Tensor, cut: tf.Tensor, rows: tf.Tensor, mail: Mail) -> tuple:
            many = mail.words >= ENOUGH
            signs = mail.forwarded, mail.shown, mail.answered, many
            doubt = has(mail.own, WORD) & has(mail.quote, WORD) & (mail.shown | ~(mail.answered & many))
            read, cut = tokenizer.replaced(read, cut, rows, tf.where(doubt, mail.own, mail.message), mail.cut)
            places = true_places(doubt)
            more, long = tokenizer.shorten(tf.concat([tf.gather(part, places) for part in (mail.both, mail.quote)], 0))
            long |= tf.tile(tf.gather(mail.cut, places), [2])
            doubts = tf.gather(rows, places), tf.gather(tf.stack(signs, 1), places)
            return tf.concat([read, more], 0), tf.concat([cut, long], 0), *doubts

        none = tf.zeros([0], tf.int64), tf.zeros([0, 4], tf.bool)
        read, cut, *doubts = tokenizer.if_mail(texts, add_readings, none)
        return cls(tokenizer.words(read, cut), *doubts)

    def for_each(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the `[batch, ...]` values of the texts for each of the readings."""
        more = tf.gather(values, self.doubtful)
        return tf.concat([values, more, more], 0)

    def choose(self, outputs: dict[str, tf.Tensor], judge: Callable[[], tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns for each text the outputs of the reading that is meant. Where that is unclear, it abstains.

        Args:
            outputs: Tensors with a row for each reading.
            judge: Returns `[readings, classes]` probabilities, which recalibrating must not change.
        """

        def chosen() -> dict[str, tf.Tensor]:
            probabilities, count = judge(), tf.size(self.doubtful, tf.int64)
            batch = tf.shape(probabilities, tf.int64)[0] - 2 * count
            places = [self.doubtful, batch + tf.range(count), batch + count + tf.range(count)]
            own, both, quote = (tf.gather(probabilities, each) for each in places)
            reading, unclear = _decide(own, both, quote, self.signs)
            put = functools.partial(tf.tensor_scatter_nd_update, indices=column(self.doubtful))
            rows = put(tf.range(batch), updates=tf.gather(tf.stack(places, 1), reading, batch_dims=1))
            unclear = put(tf.zeros([batch], tf.bool), updates=unclear)
            taken = {name: tf.gather(value, rows) for name, value in outputs.items()}
            return {name: value | unclear if name == "abstain" else value for name, value in taken.items()}

        return tf.cond(tf.size(self.doubtful) > 0, chosen, lambda: outputs)


def _decide(own: tf.Tensor, both: tf.Tensor, quote: tf.Tensor, signs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns which of three readings to answer by, as 0, 1 or 2, and whether to abstain, from their probabilities."""
    forwarded, shown, answered, many = tf.unstack(signs, 4, axis=1)
    even, top = 1 / own.shape[1], tf.reduce_max(own, axis=1)
    own_label, both_label, quote_label = (tf.argmax(each, axis=1) for each in (own, both, quote))
    # Words that favour no class are a note on the quote, unless they are many and rule its class out.
    plausible = tf.gather(own, quote_label, batch_dims=1) >= _PLAUSIBLE * even
    with_quote = shown | ((top < (1 + even) / 2) & (plausible | ~many))
    disagree = (tf.reduce_max(quote, axis=1) >= _SURE) & tf.not_equal(own_label, quote_label)
    drowned = disagree & tf.not_equal(both_label, quote_label)
    trusted = (answered | many) & (top >= _CERTAIN)
    unclear = tf.where(with_quote, (top >= _SURE) | (drowned & ~forwarded), ~trusted)
    return tf.where(forwarded & drowned, 2, tf.cast(with_quote, tf.int32)), disagree & unclear
