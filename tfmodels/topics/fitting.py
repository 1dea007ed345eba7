"""Fitting the Biterm Topic Model to a corpus's words, and describing its topics."""

from typing import Any

import numpy as np

from tfmodels.btm.coherence import coherence
from tfmodels.btm.parameters import TopicModel
from tfmodels.btm.sampler import Sampler
from tfmodels.progress import progress_bar
from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

_LIKELIHOOD_DOCUMENTS = 2000


def fit_topics(
    documents: Documents, vocabulary: Vocabulary, settings: TopicSettings
) -> tuple[TopicModel, dict[str, Any]]:
    """Returns the model, and for people to read, its "top_words", "coherence" and "log_likelihood" by sweep."""
    counts = np.bincount(documents.ids, minlength=len(vocabulary))
    counts[UNKNOWN] = 0
    wanted = counts >= settings.min_count
    if settings.drop_stop_words:
        wanted &= ~find_stop_words(vocabulary.words, counts)
    # Punctuation says nothing of a topic. The later choices serve corpora that would be left with no words at all.
    is_word = np.array([word[:1].isalnum() for word in vocabulary.words])
    known = next((flags for flags in (wanted & is_word, (counts > 0) & is_word) if flags.any()), counts > 0)

    sampler, sample = Sampler(documents, known, settings), documents.head(_LIKELIHOOD_DOCUMENTS)
    history = []
    with progress_bar("Topics", settings.topic_sweeps, unit="sweep") as bar:
        for sweep in range(1, settings.topic_sweeps + 1):
            sampler.sweep()
            if sweep in (1, settings.topic_sweeps) or sweep % max(settings.topic_sweeps // 20, 1) == 0:
                history.append((sweep, sampler.estimate().log_likelihood(sample)))
            bar.update()
    model = sampler.estimate()
    top_words = model.telling_words(10)
    return model, {
        "top_words": [[vocabulary.words[word] for word in words] for words in top_words],
        "coherence": coherence(top_words, documents).round(4).tolist(),
        "log_likelihood": history,
    }
