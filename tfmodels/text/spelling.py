"""What can be told from a word's letters, in the graph: its character n-grams, and which word a typo was meant as."""

from collections.abc import Collection

import numpy as np
import tensorflow as tf

from tfmodels.text.layout import column, true_places
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary, word_table

REAL = -1
"""The id of a word that exists, and so is no typo, but is not in the vocabulary."""

_LETTERS = 24  # of a word, at most
_SHORTEST_TYPO = 5
_MENDED_WORDS = 10_000


def character_ngrams(words: tf.Tensor, *, alike: bool = False) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the words' n-grams, with a space at each end; the word of each; and their values.

    Args:
        words: `[words]`.
        alike: Whether all 2- to 5-grams count alike. By default they are 3- to 5-grams, of unit length for each word.
    """
    shortest, lengths = 2 if alike else 3, tf.strings.length(words, unit="UTF8_CHAR")
    starts, sizes = np.array([(at, n) for n in range(shortest, 6) for at in range(_LETTERS + 3 - n)], np.int32).T
    owners, kinds = tf.unstack(tf.where(column(lengths) >= np.maximum(starts + sizes - 2, shortest)), 2, 1)
    spaced = tf.gather(tf.strings.join([" ", words, " "]), owners)
    grams = tf.strings.substr(spaced, tf.gather(starts, kinds), tf.gather(sizes, kinds), unit="UTF8_CHAR")
    if alike:
        return grams, owners, tf.fill(tf.shape(grams), 0.25)
    return grams, owners, tf.math.rsqrt(3 * tf.cast(tf.gather(lengths, owners), tf.float32))


class Lexicon(tf.Module):
    """Maps words to their ids, and reads a typo as the most frequent word that is one slip away.

    Args:
        vocabulary: The words that have ids.
        real_words: Other words that exist. They all get the id `REAL`.
        mend: Whether to look for typos at all.
    """

    def __init__(self, vocabulary: Vocabulary, real_words: Collection[str], mend: bool):
        super().__init__()
        self._size, self._mend = len(vocabulary), mend
        ids: dict[str | bytes, int] = dict.fromkeys(sorted(real_words), REAL)
        ids |= {word: n for n, word in enumerate(vocabulary.words)}
        if mend:
            meant = [n for n, word in enumerate(vocabulary.words) if vocabulary.counts[n] and word.isalpha()]
            meant = meant[:_MENDED_WORDS]
            words = tf.constant([vocabulary.words[number] for number in meant], tf.string)
            slips, owners = _deletions(words, _SHORTEST_TYPO - 1)
            # Ids go by falling frequency, and of two equal keys the later one stays.
            pairs = zip(slips.numpy()[::-1], np.take(meant, owners.numpy()[::-1]).tolist(), strict=True)
            ids |= dict(pairs)
        self._ids = word_table(ids.keys(), UNKNOWN, ids.values())

    def exact(self, words: tf.Tensor) -> tf.Tensor:
        """Returns the int64 ids of words as they were typed. One that is neither known nor real gets `UNKNOWN`."""
        return self._ids.lookup(words)

    def mend(self, words: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """Returns the `exact` ids of some words, with those of the words that their typos were meant as."""
        if not self._mend:
            return ids
        unknown = true_places(tf.equal(ids, UNKNOWN))
        slips, owners = _deletions(tf.gather(words, unknown), _SHORTEST_TYPO)
        meant = tf.math.unsorted_segment_min(
            self._ids.lookup(slips, missing=self._size), tf.gather(unknown, owners), tf.size(ids)
        )
        return tf.where(meant < self._size, meant, ids)


def _deletions(words: tf.Tensor, shortest: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each word whole and without each of its letters, and the word that each came from.

    Two words share one of these if a letter was added, left out or mistyped, or two were swapped. Each begins with
    a space, which no word does, so one table holds both.
    """
    lengths = column(tf.strings.length(words, unit="UTF8_CHAR"))
    owners, places = tf.unstack(tf.where(lengths >= np.maximum(np.arange(_LETTERS, dtype=np.int32), shortest)), 2, 1)
    spelt = tf.gather(tf.strings.join([" ", words, " "]), owners)
    before = tf.strings.substr(spelt, tf.zeros_like(places), tf.maximum(places, 1), unit="UTF8_CHAR")
    after = tf.strings.substr(spelt, places + 1, tf.fill(tf.shape(places), np.int64(_LETTERS)), unit="UTF8_CHAR")
    return tf.strings.join([before, after]), owners
