"""Fitting the Biterm Topic Model to a corpus: which words it learns from, and the sweeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfmodels.errors import warn
from tfmodels.settings import TopicSettings
from tfmodels.system.progress import progress_bar
from tfmodels.text.documents import Documents
from tfmodels.text.privacy import in_addresses
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary
from tfmodels.topics.description import describe
from tfmodels.topics.model import TopicModel
from tfmodels.topics.sampler import Sampler

_LIKELIHOOD_DOCUMENTS = 2000


def fit_topics(
    documents: Documents, families: np.ndarray, vocabulary: Vocabulary, shared: np.ndarray, settings: TopicSettings
) -> tuple[TopicModel, dict[str, Any]]:
    """Returns the model, and for people to read, its "top_words", "coherence" and "log_likelihood" by sweep.

    Args:
        documents: The texts to learn from.
        families: Their `Rows.families`.
        vocabulary: Their words.
        shared: A flag for each word that may be exported. The model knows no other.
        settings: The settings.
    """
    documents, known = choose_words(documents, vocabulary, shared, settings)
    sampler, sample = Sampler(documents, known, settings), documents.head(_LIKELIHOOD_DOCUMENTS)
    history = []
    with progress_bar("Topics", settings.topic_sweeps, unit="sweep") as bar:
        for sweep in range(1, settings.topic_sweeps + 1):
            sampler.sweep()
            if sweep in (1, settings.topic_sweeps) or sweep % max(settings.topic_sweeps // 20, 1) == 0:
                history.append((sweep, sampler.estimate().log_likelihood(sample)))
            bar.update()
    model = sampler.estimate()
    return model, {**describe(model, documents, families, vocabulary.words), "log_likelihood": history}


def choose_words(
    documents: Documents, vocabulary: Vocabulary, shared: np.ndarray, settings: TopicSettings
) -> tuple[Documents, np.ndarray]:
    """Returns the documents with addresses and the user's stop words as `UNKNOWN`, and flags for the words to model."""
    left_out = _in_phrases(documents, vocabulary, settings.stop_words)
    if settings.drop_stop_words:
        left_out |= in_addresses(documents, vocabulary.words)
    # Punctuation says nothing of a topic.
    is_word = np.array([word[:1].isalnum() for word in vocabulary.words])
    if (is_word[documents.ids] & ~left_out).any():
        documents = Documents(np.where(left_out, UNKNOWN, documents.ids).astype(np.int32), documents.offsets)
    counts = np.bincount(documents.ids, minlength=len(vocabulary))
    counts[UNKNOWN] = 0
    wanted, usable = shared & (counts >= settings.min_count), shared & (counts > 0)
    if settings.drop_stop_words:
        # Dates, amounts and versions fall apart into short numbers.
        wanted &= ~np.array([word.isdigit() and len(word) <= 2 for word in vocabulary.words])
        wanted &= ~find_stop_words(vocabulary.words, counts, characters=True, documents=documents)
    # The later choices serve corpora that would be left with no words at all.
    for flags in (wanted & is_word, usable & is_word, usable):
        if flags.any():
            return documents, flags
    warn("No word occurs in two different texts, so the topics say nothing. Add texts.")
    return Documents(np.zeros_like(documents.ids), documents.offsets), np.arange(len(vocabulary)) == UNKNOWN


def _in_phrases(documents: Documents, vocabulary: Vocabulary, phrases: Sequence[str]) -> np.ndarray:
    """Returns a flag for each token. "e-mail" and a Chinese word are several tokens, which go only when together."""
    flags = np.zeros(len(documents.ids), bool)
    for ids in vocabulary.encode(phrases, Tokenizer(max_tokens=64)) if phrases else ():
        if len(ids) and UNKNOWN not in ids:
            starts = np.flatnonzero(documents.ids == ids[0])
            starts = starts[starts + len(ids) <= documents.offsets[np.searchsorted(documents.offsets, starts, "right")]]
            places = starts[:, None] + np.arange(len(ids))
            flags[places[(documents.ids[places] == ids).all(axis=1)]] = True
    return flags
