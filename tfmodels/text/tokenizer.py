"""The one word splitter, used in preprocessing, training and the serving graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text

from tfmodels.text.layout import Layout
from tfmodels.text.mail import strip_mail

BYTES_PER_TOKEN = 32
"""A text is cut at `max_tokens` times this many bytes before any other work is spent on it."""

# Controls, the spaces that NFKC leaves, undecodable bytes, and runs of marks, in which normalising is quadratic.
_BLANKED = r"[\p{Cc}\x{1680}\x{200B}\x{2028}\x{2029}\x{FFFD}]|[\p{M}\p{Cf}]{10,}"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_STANDS_ALONE = rf"(?:[^\p{{L}}\p{{N}}\p{{M}}\p{{Z}}]|{_UNSPACED})\p{{M}}*"
_CHUNK_CHARACTERS = 1_000_000


class Tokens(NamedTuple):
    """A batch's `[tokens]` words, end to end, with `[batch]` flags for the texts that were cut."""

    words: tf.Tensor
    layout: Layout
    truncated: tf.Tensor

    @property
    def ragged(self) -> tf.RaggedTensor:
        """The words as `[batch, None]`."""
        return tf.RaggedTensor.from_row_lengths(self.words, tf.cast(self.layout.lengths, tf.int64), validate=False)


def tokenize(texts: tf.Tensor, max_tokens: int, clean_mail: bool = False) -> Tokens:
    """Splits texts into normalised, case-folded words.

    Punctuation, symbols and each character of a script without spaces are tokens of their own.

    Args:
        texts: `[batch]` strings, which need not be valid UTF-8.
        max_tokens: How many tokens of a text to keep.
        clean_mail: Whether to leave out HTML and quoted replies.
    """
    max_bytes = max_tokens * BYTES_PER_TOKEN
    clean = tf.strings.unicode_transcode(tf.strings.substr(texts, 0, max_bytes), "UTF-8", "UTF-8")
    clean = strip_mail(clean) if clean_mail else clean
    clean = tf_text.case_fold_utf8(tf.strings.regex_replace(clean, _BLANKED, " "))  # applies NFKC as well
    clean = tf.strings.regex_replace(clean, "[‘’]", "'")  # phones and word processors curl apostrophes
    found = tf.raw_ops.StringSplitV2(input=tf.strings.regex_replace(clean, _STANDS_ALONE, r" \0 "), sep="")
    rows, positions = tf.unstack(tf.cast(found.indices, tf.int32), 2, axis=1)
    lengths = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, tf.size(texts))
    layout, kept = Layout(rows, positions, lengths).first(max_tokens)
    return Tokens(
        tf.gather(found.values, kept), layout, (lengths > max_tokens) | (tf.strings.length(texts) > max_bytes)
    )


def split_words(texts: tf.Tensor, max_tokens: int, clean_mail: bool = False) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Returns `tokenize`'s words as `[batch, None]`, and its `[batch]` flags for the texts that were cut."""
    tokens = tokenize(texts, max_tokens, clean_mail)
    return tokens.ragged, tokens.truncated


def to_strings(texts: Sequence[str]) -> tf.Tensor:
    """Returns texts as a string vector. A lone surrogate becomes invalid UTF-8, which `split_words` drops."""
    return tf.constant([text.encode("utf-8", "surrogatepass") for text in texts], tf.string)


def split_in_chunks(
    texts: Sequence[str], max_tokens: int, clean_mail: bool = False
) -> Iterator[tuple[tf.RaggedTensor, tf.Tensor]]:
    """Yields `split_words` of consecutive chunks of texts, each small enough to keep memory flat."""
    chunk: list[str] = []
    size = 0
    for position, text in enumerate(texts, 1):
        chunk.append(text)
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS or position == len(texts):
            yield split_words(to_strings(chunk), max_tokens, clean_mail)
            chunk, size = [], 0
