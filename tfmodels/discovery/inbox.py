"""An inbox as the search for topics reads it: each distinct text once, with its words and its meaning."""

import warnings
from collections.abc import Sequence

import numpy as np

from tfmodels.data.copies import bucket, template
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.settings import TopicSettings
from tfmodels.text.encoder import OPENING, choose_encoder, embed_texts
from tfmodels.text.floods import find_floods
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts

_READ_CHARACTERS = 4000


class Inbox:
    """The distinct texts of some rows. Texts that differ only in their numbers, codes and addresses count as one.

    Their order is random, and depends on the seed but not on the order of the rows.

    Attributes:
        texts: The openings of what is read of them, without markup, quoted mail and boilerplate.
        originals: The same texts as they came.
        of_row: The number of each row's text.
        copies: How many rows each text stands for.
        words: Their vocabulary.
        telling: A flag for each word that can say something of a topic.
        documents: Their words.
        readable: A flag for each text that has a letter or a digit.
        floods: The number of each text's flood, or -1.
        meanings: `[texts, width]`, their centred unit embeddings.
    """

    def __init__(self, rows: Sequence[str], seed: int):
        cleaned = [text[:_READ_CHARACTERS] for text in Tokenizer.fit(rows, TopicSettings()).clean(rows)]
        keys = [bucket(f"{seed} {template(text)}") for text in cleaned]
        _, self.of_row, self.copies = np.unique(keys, return_inverse=True, return_counts=True)
        chosen = {self.of_row[row]: row for row in sorted(range(len(rows)), key=rows.__getitem__)}
        self.texts, self.originals = ([texts[chosen[text]] for text in range(len(chosen))] for texts in (cleaned, rows))

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TfmodelsWarning)  # Only a text's opening is meant to be read.
            vocabulary, self.documents = index_texts(
                self.texts, Tokenizer(2 * OPENING), max_vocabulary=TopicSettings.max_vocabulary
            )
        self.words = vocabulary.words
        self.readable = np.array([any(map(str.isalnum, text)) for text in self.texts], bool)
        if not self.readable.any():
            raise TfmodelsError("These texts hold no words. Is --text-column right?")
        stop_words = find_stop_words(self.words, vocabulary.counts, characters=True, documents=self.documents)
        self.telling = np.array([any(map(str.isalpha, word)) for word in self.words]) & ~stop_words
        self.floods = find_floods(self.documents, self.words, stop_words, self.copies)

        self._encoder = choose_encoder(self.texts)
        self.meanings = embed_texts(self.texts, Tokenizer(OPENING), self._encoder)
        ordinary = self.readable & (self.floods < 0)
        # The few texts of a small inbox would each be a large part of their own mean.
        self._mean = ordinary.astype(np.float32) @ self.meanings / np.float32(ordinary.sum() + 2)
        self.meanings -= self._mean
        self._lengths = _lengths(self.meanings)
        self.meanings /= self._lengths

    def embeddings(self, texts: np.ndarray) -> np.ndarray:
        """Returns some texts' embeddings before centring, which takes away what the largest topic is about."""
        return self.meanings[texts] * self._lengths[texts] + self._mean

    def embed(self, phrases: Sequence[str], *, centred: bool) -> np.ndarray:
        """Returns `[phrases, width]` vectors to compare with `meanings`, or with `embeddings`."""
        if not phrases:
            return self.meanings[:0]
        return unit(embed_texts(phrases, Tokenizer(OPENING), self._encoder) - centred * self._mean)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Returns the rows scaled to length 1. Zeros stay zeros."""
    return vectors / _lengths(vectors)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + np.float32(1e-12))[:, None]
