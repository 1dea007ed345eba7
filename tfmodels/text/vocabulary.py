"""The words of a corpus and their ids."""

import functools
import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import tensorflow as tf

from tfmodels.errors import warn
from tfmodels.system.progress import with_progress
from tfmodels.system.sequences import batches, on_disk
from tfmodels.text.documents import Documents, StoredDocuments
from tfmodels.text.tables import HashTable
from tfmodels.text.tokenizer import Tokenizer, to_strings

UNKNOWN = 0
"""The id of every word outside the vocabulary. Its word is the empty string, which is never a token."""

_CHARACTERS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Vocabulary:
    """Words by falling frequency, after `UNKNOWN`, whose count is 0. A word's id is its position."""

    words: Sequence[str]
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.words)

    def table(self) -> HashTable:
        """Returns the in-graph map from words to int64 ids. An export must hold it as an attribute."""
        return word_table(self.words, missing=UNKNOWN)

    def encode(self, texts: Sequence[str], tokenizer: Tokenizer) -> Documents:
        """Returns the texts as ids, with `UNKNOWN` kept in place."""
        return Documents.join(self.encode_in_blocks(texts, tokenizer))

    def encode_in_blocks(self, texts: Iterable[str], tokenizer: Tokenizer) -> Iterator[Documents]:
        """Yields the same for consecutive blocks of any number of texts."""
        for documents, words, _ in _split(texts, tokenizer):
            yield Documents(self.ids(words)[documents.ids], documents.offsets)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        """Returns each word's id."""
        return np.array([self._ids.get(word, UNKNOWN) for word in words], np.int32)

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}


@dataclass
class WordCounts:
    """How often each word occurs in some texts, how many texts those are, and how many of them were cut."""

    words: Counter[str] = field(default_factory=Counter)
    texts: int = 0
    truncated: int = 0

    def count(self, texts: Iterable[str], tokenizer: Tokenizer) -> Iterator[tuple[Documents, list[str]]]:
        """Counts further texts, as it yields them in blocks: each with ids of its own, and with their words."""
        for documents, words, truncated in _split(texts, tokenizer):
            self.words.update(dict(zip(words, np.bincount(documents.ids).tolist(), strict=True)))
            self.texts, self.truncated = self.texts + len(documents), self.truncated + truncated
            yield documents, words

    @classmethod
    def sum(cls, parts: Iterable[Self]) -> Self:
        """Adds up the counts of several shards."""
        total = cls()
        for part in parts:
            total.words.update(part.words)
            total.texts, total.truncated = total.texts + part.texts, total.truncated + part.truncated
        return total

    def vocabulary(self, tokenizer: Tokenizer, most: int, min_count: int = 1) -> Vocabulary:
        """Returns the `most` frequent words. Warns of texts and words that were cut."""
        frequent = [word for word, count in self.words.items() if count >= min_count]
        if self.truncated:
            limit = tokenizer.max_tokens
            warn(
                f"{self.truncated:,} of {self.texts:,} texts were cut to {limit:,} tokens; see the max_tokens setting."
            )
        if len(frequent) > most:
            warn(f"Keeping the {most:,} most frequent of {len(frequent):,} words; see the max_vocabulary setting.")
        # Ties go by spelling, so that the order of the rows does not matter.
        kept = heapq.nsmallest(most, frequent, key=lambda word: (-self.words[word], word))
        return Vocabulary(["", *kept], np.array([0, *map(self.words.__getitem__, kept)]))


def word_table(words: Iterable[str | bytes], missing: int, ids: Collection[int] = ()) -> HashTable:
    """Returns an in-graph map from words to their `ids`, or else their positions, and from all others to `missing`."""
    keys = list(words)
    values = np.fromiter(ids or range(len(keys)), np.int64)
    return HashTable(tf.constant(keys, tf.string), values, missing)


def index_on_disk(
    texts: Sequence[str], tokenizer: Tokenizer, *, max_vocabulary: int, min_count: int = 1
) -> tuple[Vocabulary, StoredDocuments]:
    """Builds the vocabulary of any number of texts and encodes them, splitting each only once."""
    counts = WordCounts()
    blocks = on_disk(counts.count(with_progress(texts, "Splitting words", "text"), tokenizer))
    vocabulary = counts.vocabulary(tokenizer, max_vocabulary, min_count)
    return vocabulary, StoredDocuments.of(Documents(vocabulary.ids(words)[b.ids], b.offsets) for b, words in blocks)


def index_texts(texts: Sequence[str], tokenizer: Tokenizer, **limits: int) -> tuple[Vocabulary, Documents]:
    """Returns what `index_on_disk` does, in memory."""
    vocabulary, documents = index_on_disk(texts, tokenizer, **limits)
    return vocabulary, Documents.join(documents.blocks())


def _split(texts: Iterable[str], tokenizer: Tokenizer) -> Iterator[tuple[Documents, list[str], int]]:
    """Yields consecutive blocks of texts, each with ids of its own; their words; and how many texts were cut."""
    for batch in batches(texts, _CHARACTERS_AT_ONCE):
        words, layout, cut = tokenizer(to_strings(batch))
        distinct, index = tf.unique(words)
        documents = Documents.from_lengths(index.numpy(), layout.lengths.numpy())
        yield documents, list(map(bytes.decode, distinct.numpy())), int(cut.numpy().sum())
