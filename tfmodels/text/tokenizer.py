"""The one word splitter, used in preprocessing, training and the serving graph."""

import functools
import heapq
import operator
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from tfmodels.settings import Settings
from tfmodels.text.boilerplate import SEVERAL_SEGMENTS, find_boilerplate
from tfmodels.text.layout import Layout, column, true_places
from tfmodels.text.mail import SIGNS, Mail, read_mail
from tfmodels.text.patterns import either, has

BYTES_PER_TOKEN = 32
"""A text is cut at `max_tokens` times this many bytes before it is split. A mail is cleaned first."""

# Controls, the spaces that NFKC leaves, undecodable bytes, and runs of marks, in which normalising is quadratic.
_BLANKED = r"[\p{Cc}\x{1680}\x{200B}\x{2028}\x{2029}\x{FFFD}]|[\p{M}\p{Cf}]{10,}"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_STANDS_ALONE = rf"(?:[^\p{{L}}\p{{N}}\p{{M}}\p{{Z}}]|{UNSPACED})\p{{M}}*"
_CHUNK_CHARACTERS = 1_000_000
_FITTED_TEXTS, _FITTED_TOKENS = 3000, 512
_MESSAGE = operator.attrgetter("message")


class Tokens(NamedTuple):
    """A batch's `[tokens]` words, end to end, with `[batch]` flags for the texts that were cut."""

    words: tf.Tensor
    layout: Layout
    truncated: tf.Tensor

    @property
    def ragged(self) -> tf.RaggedTensor:
        """The words as `[batch, None]`."""
        return tf.RaggedTensor.from_row_lengths(self.words, tf.cast(self.layout.lengths, tf.int64), validate=False)


@dataclass(frozen=True)
class Tokenizer:
    """How a model reads texts. It holds no TensorFlow resource, so any graph can call it.

    Attributes:
        max_tokens: How many tokens of a text to keep.
        clean_mail: Whether to leave out HTML and quoted replies.
        boilerplate: The hashes of the passages that `fit` found to recur, which are left out too.
    """

    max_tokens: int
    clean_mail: bool = False
    boilerplate: tuple[int, ...] = ()

    @classmethod
    def fit(cls, texts: Sequence[str], settings: Settings) -> Self:
        """Returns the tokenizer that the settings ask for, fitted to texts that may be learned from."""
        if not settings.clean_mail:
            return cls(settings.max_tokens)
        sample = hashed_sample(texts, _FITTED_TEXTS)
        messages = cls(_FITTED_TOKENS, clean_mail=True).clean(sample, lambda mail: mail.widest)
        return cls(settings.max_tokens, True, find_boilerplate(messages))

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Rebuilds a tokenizer from its `config`."""
        return cls(config["max_tokens"], config["clean_mail"], tuple(config["boilerplate"]))

    @property
    def config(self) -> dict[str, Any]:
        """All of it, for JSON. An export has this in its metadata, as "tokenizer"."""
        return {"max_tokens": self.max_tokens, "clean_mail": self.clean_mail, "boilerplate": list(self.boilerplate)}

    def __call__(self, texts: tf.Tensor) -> Tokens:
        """Returns the words that are read of `[batch]` strings, which need not be valid UTF-8."""
        return self.words(*self.read(texts))

    def read(self, texts: tf.Tensor, part: Callable[[Mail], tf.Tensor] = _MESSAGE) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what is left of each string when it has been cleaned and cut, and whether it was cut."""
        return self.if_mail(texts, lambda read, cut, rows, mail: self.replaced(read, cut, rows, part(mail), mail.cut))

    def if_mail(self, texts: tf.Tensor, finish: Callable[..., tuple], otherwise: tuple = ()) -> tuple:
        """Returns the texts cut short, flags for those that were, and `otherwise`, unless some are not plain.

        Then it returns what `finish` makes of those two, of the places of the mails in the batch, and of their `Mail`.
        """
        read, cut = self.shorten(texts)
        if not self.clean_mail:
            return read, cut, *otherwise
        is_mail = self.is_mail(read)

        def clean() -> tuple:
            rows = true_places(is_mail)
            return finish(read, cut, rows, _mail_reader(self.boilerplate)(tf.gather(texts, rows)))

        return tf.cond(tf.reduce_any(is_mail), clean, lambda: (read, cut, *otherwise))

    def is_mail(self, read: tf.Tensor) -> tf.Tensor:
        """Returns which shortened texts cleaning may change."""
        if not self.clean_mail:
            return tf.zeros_like(read, tf.bool)
        return has(read, either(SIGNS, SEVERAL_SEGMENTS) if self.boilerplate else SIGNS)

    def shorten(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the texts' first bytes as valid UTF-8, and flags for the texts that had more."""
        short = tf.strings.substr(texts, 0, self.max_tokens * BYTES_PER_TOKEN)
        return tf.strings.unicode_transcode(short, "UTF-8", "UTF-8"), tf.not_equal(short, texts)

    def replaced(
        self, read: tf.Tensor, cut: tf.Tensor, rows: tf.Tensor, texts: tf.Tensor, lost: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns texts and their flags, with other texts, which may have `lost` their ends, in some rows."""
        texts, long = self.shorten(texts)
        put = functools.partial(tf.tensor_scatter_nd_update, indices=column(rows))
        return put(read, updates=texts), put(cut, updates=long | lost)

    def words(self, clean: tf.Tensor, cut: tf.Tensor) -> Tokens:
        """Splits what was read, and keeps `max_tokens` of each text."""
        return self.limit(*all_words(clean), cut)

    def limit(self, words: tf.Tensor, rows: tf.Tensor, positions: tf.Tensor, cut: tf.Tensor) -> Tokens:
        """Keeps `max_tokens` of each text's `all_words`."""
        whole = Layout.at(rows, positions, tf.size(cut))
        layout, kept = whole.first(self.max_tokens)
        return Tokens(tf.gather(words, kept), layout, (whole.lengths > self.max_tokens) | cut)

    def split(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Returns the words as `[batch, None]`, and `[batch]` flags for the texts that were cut."""
        tokens = self(texts)
        return tokens.ragged, tokens.truncated

    def split_in_chunks(self, texts: Sequence[str]) -> Iterator[tuple[tf.RaggedTensor, tf.Tensor]]:
        """Yields `split` of consecutive chunks of texts."""
        return map(self.split, _chunks(texts))

    def clean(self, texts: Sequence[str], part: Callable[[Mail], tf.Tensor] = _MESSAGE) -> list[str]:
        """Returns what is read of each text, with its case and its lines."""
        return [text.decode().strip() for chunk in _chunks(texts) for text in self.read(chunk, part)[0].numpy()]


def all_words(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the normalised, case-folded words of `[batch]` valid strings, with each one's text and position.

    Punctuation, symbols and each character of a script without spaces are tokens of their own.
    """
    clean = tf_text.case_fold_utf8(tf.strings.regex_replace(texts, _BLANKED, " "))  # applies NFKC as well
    clean = tf.strings.regex_replace(clean, "[‘’]", "'")  # phones and word processors curl apostrophes
    found = tf.raw_ops.StringSplitV2(input=tf.strings.regex_replace(clean, _STANDS_ALONE, r" \0 "), sep="")
    rows, positions = tf.unstack(tf.cast(found.indices, tf.int32), 2, axis=1)
    return found.values, rows, positions


def is_unspaced(words: Sequence[str]) -> np.ndarray:
    """Returns a flag for each word that is a character of a script without spaces."""
    return tf.strings.regex_full_match(to_strings(words), rf"{UNSPACED}\p{{M}}*").numpy()


def hashed_sample(texts: Sequence[str], count: int) -> list[str]:
    """Returns so many of the texts, whatever their order, without holding them all."""
    return heapq.nsmallest(count, texts, lambda text: zlib.crc32(text.encode(errors="replace")))


def to_strings(texts: Sequence[str]) -> tf.Tensor:
    """Returns texts as a string vector. A lone surrogate becomes invalid UTF-8, which the tokenizer drops."""
    return tf.constant([text.encode("utf-8", "surrogatepass") for text in texts], tf.string)


@functools.lru_cache(maxsize=4)
def _mail_reader(boilerplate: tuple[int, ...]) -> Callable[[tf.Tensor], Mail]:
    """Returns `read_mail` as one function, which is traced once, and stored once however many signatures call it."""
    function = tf.function(lambda texts: read_mail(texts, boilerplate), autograph=False)
    return function.get_concrete_function(tf.TensorSpec([None], tf.string))


def _chunks(texts: Sequence[str]) -> Iterator[tf.Tensor]:
    """Yields consecutive texts as string vectors, each small enough to keep memory flat."""
    chunk: list[str] = []
    size = 0
    for position, text in enumerate(texts, 1):
        chunk.append(text)
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS or position == len(texts):
            yield to_strings(chunk)
            chunk, size = [], 0
