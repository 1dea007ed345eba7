"""Which tokens of a corpus the topic model learns from."""

import re
from collections.abc import Sequence

import numpy as np

from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

# URLs and mail addresses, with a letter for each token: s a scheme, W "www", w another word, j a joining mark.
_LETTERS = {"http": "s", "https": "s", "ftp": "s", "www": "W", **{mark: mark for mark in ":/.@"}}
_LETTERS |= dict.fromkeys("-_?=&#%~+", "j")
_ADDRESS = re.compile(rb"(?:s://|W\.|w(?:[.j]w){0,8}@(?=w(?:jw)*\.w))[wW](?:[.:/j]+[wWs])*")


def choose_words(documents: Documents, vocabulary: Vocabulary, settings: TopicSettings) -> tuple[Documents, np.ndarray]:
    """Returns the documents with addresses and the user's stop words as `UNKNOWN`, and flags for the words to model."""
    left_out = _in_phrases(documents, vocabulary, settings.stop_words)
    if settings.drop_stop_words:
        left_out |= _in_addresses(documents, vocabulary.words)
    # Punctuation says nothing of a topic.
    is_word = np.array([word[:1].isalnum() for word in vocabulary.words])
    if (is_word[documents.ids] & ~left_out).any():
        documents = Documents(np.where(left_out, UNKNOWN, documents.ids).astype(np.int32), documents.offsets)
    counts = np.bincount(documents.ids, minlength=len(vocabulary))
    counts[UNKNOWN] = 0
    wanted = counts >= settings.min_count
    if settings.drop_stop_words:
        # Dates, amounts and versions fall apart into short numbers.
        wanted &= ~np.array([word.isdigit() and len(word) <= 2 for word in vocabulary.words])
        wanted &= ~find_stop_words(vocabulary.words, counts, characters=True)
    # The later choices serve corpora that would be left with no words at all.
    return documents, next((flags for flags in (wanted & is_word, (counts > 0) & is_word) if flags.any()), counts > 0)


def _in_addresses(documents: Documents, words: Sequence[str]) -> np.ndarray:
    """Returns a flag for each token. A word such as "help" still counts where it stands outside an address."""
    letters = "".join(_LETTERS.get(word, "w" if word[:1].isalnum() or not word else " ") for word in words)
    tokens = np.frombuffer(letters.encode(), np.uint8)[documents.ids]
    flags, text = np.zeros(len(tokens), bool), tokens.tobytes()
    signs = np.flatnonzero(np.isin(tokens, list(b"sW@")))
    for row in np.unique(np.searchsorted(documents.offsets, signs, "right") - 1):
        for match in _ADDRESS.finditer(text, documents.offsets[row], documents.offsets[row + 1]):
            flags[match.start() : match.end()] = True
    return flags


def _in_phrases(documents: Documents, vocabulary: Vocabulary, phrases: Sequence[str]) -> np.ndarray:
    """Returns a flag for each token. "e-mail" and a Chinese word are several tokens, which go only when together."""
    flags = np.zeros(len(documents.ids), bool)
    for ids in vocabulary.encode(phrases, max_tokens=64) if phrases else ():
        if len(ids) and UNKNOWN not in ids:
            starts = np.flatnonzero(documents.ids == ids[0])
            starts = starts[starts + len(ids) <= documents.offsets[np.searchsorted(documents.offsets, starts, "right")]]
            places = starts[:, None] + np.arange(len(ids))
            flags[places[(documents.ids[places] == ids).all(axis=1)]] = True
    return flags
