"""Finding a word's other forms among the indexed words: accents, endings, and compounds that hold it."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

# Codes and numbers have no other forms, and in a script without spaces a mark changes the character.
_HAS_FORMS = r"\p{L}\p{M}*\p{L}[\p{L}\p{M}]*"
_LONGEST_WORD = 64
_PLAIN_LETTERS = {"ı": "i", "ø": "o", "ł": "l", "đ": "d", r"[\p{Mn}\x{0640}]": ""}  # the last is Arabic's tatweel
_GRAM = 4
_BASE = 2**15  # four letters fit in an int64
_LONGEST_ENDING = 3
_BEST_LIKENESS = 0.7


class Forms(NamedTuple):
    """An index of the character 4-grams of the distinct words, which is far smaller than one of the texts.

    Attributes:
        letters: The folded words, end to end, each followed by a 0.
        word_starts: `[words + 1]` positions in `letters`.
        grams: The distinct 4-grams, sorted. A shorter word has one, filled up with zeros.
        gram_starts: `[grams + 1]` positions in `places`.
        places: Where in `letters` each gram occurs.
    """

    letters: Any
    word_starts: Any
    grams: Any
    gram_starts: Any
    places: Any

    @classmethod
    def of(cls, words: np.ndarray) -> "Forms":
        """Indexes distinct tokens."""
        spelt = _spell(tf.constant(words, tf.string))
        lengths, splits = spelt.row_lengths().numpy(), spelt.row_splits.numpy()
        letters = np.insert(spelt.values.numpy(), splits[1:], 0)
        starts = splits + np.arange(len(splits))
        left = np.repeat(starts[1:] - 1, lengths + 1) - np.arange(len(letters))
        has_gram = left >= _GRAM
        has_gram[starts[:-1][lengths > 0]] = True
        places = np.flatnonzero(has_gram)
        codes = np.zeros(len(places), np.int64)
        for offset in range(_GRAM):
            codes = codes * _BASE + letters.take(places + offset, mode="clip") * (offset < left[places])
        return cls._sorted(letters, starts, codes, places)

    def updated(self, kept: np.ndarray, words: np.ndarray, is_new: np.ndarray) -> "Forms":
        """Indexes `words`, which are those flagged in `kept`, in their order, with new ones among them."""
        added, old_sizes, sizes = Forms.of(words[is_new]), np.diff(self.word_starts), np.zeros(len(words), int)
        sizes[~is_new], sizes[is_new] = old_sizes[kept], np.diff(added.word_starts)
        stays, comes = np.repeat(kept, old_sizes), np.repeat(is_new, sizes)
        letters, moved = np.zeros(len(comes), np.int16), np.full(len(stays), -1)
        letters[~comes], letters[comes], moved[stays] = self.letters[stays], added.letters, np.flatnonzero(~comes)
        places = np.append(moved[self.places], np.flatnonzero(comes)[added.places])
        codes = np.concatenate([np.repeat(each.grams, np.diff(each.gram_starts)) for each in (self, added)])
        return self._sorted(letters, np.append(0, np.cumsum(sizes)), codes[places >= 0], places[places >= 0])

    @classmethod
    def _sorted(cls, letters: np.ndarray, starts: np.ndarray, codes: np.ndarray, places: np.ndarray) -> "Forms":
        codes = codes[order := np.argsort(codes, kind="stable")]
        firsts = np.flatnonzero(np.diff(codes, prepend=-1))
        positions = (starts, np.append(firsts, len(order)), places[order])
        word_starts, gram_starts, places = (values.astype(np.int32) for values in positions)
        return cls(letters.astype(np.int16), word_starts, codes[firsts], gram_starts, places)

    def find(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns pairs of a position in `words` and an indexed word that is a form of it, and their likeness.

        A form holds the whole word, or begins like it and differs in a short ending. The likeness is the product of
        the shares of the two that they have in common, times `_BEST_LIKENESS`.
        """
        spelt = _spell(words)
        lengths = tf.cast(spelt.row_lengths(), tf.int32)
        width = tf.maximum(tf.reduce_max(lengths), _GRAM) + 1
        letters = spelt.to_tensor(shape=tf.stack([tf.size(words), width]))
        owners, places = self._candidates(letters, lengths)
        window = tf.gather(self.letters, tf.minimum(places[:, None] + tf.range(width), tf.size(self.letters) - 1))
        ours = tf.gather(tf.cast(tf.where(letters > 0, letters, -1), tf.int16), owners)
        shared = tf.reduce_min(tf.where(tf.equal(window, ours), width, tf.range(width)), 1)
        found = tf.searchsorted(self.word_starts, places, side="right") - 1
        start, length = tf.gather(self.word_starts, found), tf.gather(lengths, owners)
        other = tf.gather(self.word_starts, found + 1) - start - 1
        longer = tf.maximum(length, other)
        inside = tf.equal(shared, length) & (length >= _GRAM)
        inflected = tf.equal(places, start) & (longer - shared <= _LONGEST_ENDING) & (2 * shared >= longer)
        likeness = _BEST_LIKENESS * tf.cast(shared * shared, tf.float32) / tf.cast(length * other, tf.float32)
        kept = tf.where(inside | inflected)[:, 0]
        return tf.gather(owners, kept), tf.gather(found, kept), tf.gather(likeness, kept)

    def _candidates(self, letters: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the places of each word's first gram, and of the word that its first three letters spell."""
        first = tf.reduce_sum(tf.cast(letters[:, :_GRAM], tf.int64) * _BASE ** np.arange(_GRAM)[::-1], 1)
        stem = first // _BASE * _BASE
        last = tf.where(tf.equal(lengths, _GRAM - 1), stem + _BASE - 1, first)
        lows = tf.searchsorted(self.grams, tf.concat([first, stem], 0))
        highs = tf.searchsorted(self.grams, tf.concat([last, stem], 0), side="right")
        owners, entries = join_ranges(tf.gather(self.gram_starts, lows), tf.gather(self.gram_starts, highs))
        return owners % tf.maximum(tf.size(lengths), 1), tf.gather(self.places, entries)


def _spell(words: tf.Tensor) -> tf.RaggedTensor:
    """Returns each word's folded letters, as numbers from 1. Hangul is spelt out, so particles are endings."""
    has_forms = tf.strings.regex_full_match(words, _HAS_FORMS) & (
        tf.strings.length(words, "UTF8_CHAR") <= _LONGEST_WORD
    )
    words = tf_text.normalize_utf8(tf.where(has_forms, words, ""), "NFD")
    for letter, plain in _PLAIN_LETTERS.items():
        words = tf.strings.regex_replace(words, letter, plain)
    decoded = tf.raw_ops.UnicodeDecode(input=words, input_encoding="UTF-8")
    return tf.RaggedTensor.from_row_splits(decoded.char_values % (_BASE - 1) + 1, decoded.row_splits, validate=False)


def join_ranges(starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the number of the range that each position is in, and all the ranges' positions, end to end."""
    splits, positions = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=tf.ones([], starts.dtype))
    # `value_rowids` gives the same, at several times the cost.
    steps = tf.scatter_nd(splits[1:, None], tf.ones_like(starts, tf.int32), splits[-1:] + 1)
    return tf.cumsum(steps[:-1]), positions
