"""Fitting the Biterm Topic Model to a corpus's words."""

from typing import Any

from tfmodels.btm.parameters import TopicModel
from tfmodels.btm.sampler import Sampler
from tfmodels.progress import progress_bar
from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.text.vocabulary import Vocabulary
from tfmodels.topics.description import describe
from tfmodels.topics.words import choose_words

_LIKELIHOOD_DOCUMENTS = 2000


def fit_topics(
    documents: Documents, vocabulary: Vocabulary, settings: TopicSettings
) -> tuple[TopicModel, dict[str, Any]]:
    """Returns the model, and for people to read, its "top_words", "coherence" and "log_likelihood" by sweep."""
    documents, known = choose_words(documents, vocabulary, settings)
    sampler, sample = Sampler(documents, known, settings), documents.head(_LIKELIHOOD_DOCUMENTS)
    history = []
    with progress_bar("Topics", settings.topic_sweeps, unit="sweep") as bar:
        for sweep in range(1, settings.topic_sweeps + 1):
            sampler.sweep()
            if sweep in (1, settings.topic_sweeps) or sweep % max(settings.topic_sweeps // 20, 1) == 0:
                history.append((sweep, sampler.estimate().log_likelihood(sample)))
            bar.update()
    model = sampler.estimate()
    return model, {**describe(model, documents, vocabulary.words), "log_likelihood": history}
