"""The words of a corpus and their ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfmodels.errors import warn
from tfmodels.text.documents import Documents
from tfmodels.text.tokenizer import split_in_chunks

UNKNOWN = 0
"""The id of every word outside the vocabulary. Its word is the empty string, which is never a token."""


@dataclass(frozen=True)
class Vocabulary:
    """Words by falling frequency, after `UNKNOWN`; a word's id is its position.

    Attributes:
        words: The words.
        counts: How often each occurred; 0 for `UNKNOWN`.
    """

    words: Sequence[str]
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.words)

    def table(self) -> tf.lookup.StaticHashTable:
        """Returns the in-graph map from words to int64 ids. An export must hold it as an attribute."""
        return word_table(self.words, missing=UNKNOWN)

    def encode(self, texts: Sequence[str], max_tokens: int, clean_mail: bool = False) -> Documents:
        """Returns the texts as ids, with `UNKNOWN` kept in place."""
        documents, words, _ = _number_words(texts, max_tokens, clean_mail)
        known = {word: position for position, word in enumerate(self.words)}
        ids = np.array([known.get(word, UNKNOWN) for word in words], np.int32)
        return Documents(ids[documents.ids], documents.offsets)


def word_table(words: Sequence[str], missing: int) -> tf.lookup.StaticHashTable:
    """Returns an in-graph map from each of `words` to its position, and from anything else to `missing`."""
    keys = tf.constant([word.encode() for word in words], tf.string)
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(words), dtype=tf.int64)), missing
    )


def index_texts(
    texts: Sequence[str], *, max_tokens: int, max_vocabulary: int, min_count: int = 1, clean_mail: bool = False
) -> tuple[Vocabulary, Documents]:
    """Builds the vocabulary of `texts` and encodes them, in one pass. Warns of texts and words that were cut."""
    documents, words, truncated = _number_words(texts, max_tokens, clean_mail)
    counts = np.bincount(documents.ids, minlength=len(words))
    # Ties go by spelling, so that the order of the rows does not matter.
    order = sorted(np.flatnonzero(counts >= min_count).tolist(), key=lambda word: (-counts[word], words[word]))
    if truncated:
        warn(f"{truncated:,} of {len(texts):,} texts were cut to {max_tokens:,} tokens; see the max_tokens setting.")
    if len(order) > max_vocabulary:
        warn(f"Keeping the {max_vocabulary:,} most frequent of {len(order):,} words; see the max_vocabulary setting.")
        order = order[:max_vocabulary]
    ids = np.full(len(words), UNKNOWN, np.int32)
    ids[order] = np.arange(1, len(order) + 1)
    vocabulary = Vocabulary(["", *(words[word] for word in order)], np.concatenate([[0], counts[order]]))
    return vocabulary, Documents(ids[documents.ids], documents.offsets)


def _number_words(texts: Sequence[str], max_tokens: int, clean_mail: bool = False) -> tuple[Documents, list[str], int]:
    """Returns the texts with words numbered as they first appear, those words, and how many texts were cut."""
    numbers: dict[bytes, int] = {}
    ids, lengths, truncated = [np.empty(0, np.int32)], [np.empty(0, np.int64)], 0
    for tokens, cut in split_in_chunks(texts, max_tokens, clean_mail):
        distinct, index = tf.unique(tokens.values)
        chunk_numbers = [numbers.setdefault(word, len(numbers)) for word in distinct.numpy()]
        ids.append(np.array(chunk_numbers, np.int32)[index.numpy()])
        lengths.append(tokens.row_lengths().numpy())
        truncated += int(cut.numpy().sum())
    documents = Documents.from_lengths(np.concatenate(ids), np.concatenate(lengths))
    return documents, [word.decode() for word in numbers], truncated
