"""One vector for each text, joined from three views of it: its meaning, its exact words and its mix of BTM topics."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from tfmodels.discovery.inbox import Inbox, unit
from tfmodels.linear.tfidf import count_terms, rarity, unit_rows
from tfmodels.settings import TopicSettings
from tfmodels.topics.sampler import Sampler

_WORDS_WEIGHT, _BTM_WEIGHT = 0.35, 0.3  # beside 1 for the meaning
_WORD_WIDTH, _WIDTH = 128, 160
_BTM_TOPICS, _BTM_SWEEPS, _BTM_WORDS = 20, 60, 48
_TEXTS_AT_ONCE = 10_000


def join_views(inbox: Inbox, sample: np.ndarray, seed: int) -> np.ndarray:
    """Returns `[texts, width]` unit vectors for all the inbox's texts, in a space that is fitted to some of them."""
    counts = count_terms(inbox.documents, len(inbox.words))
    holders = counts[sample].getnnz(axis=0)
    shared = (holders > 1) & np.array([word[:1].isalpha() for word in inbox.words])
    views = []
    if shared.any():
        views.append(
            (_WORDS_WEIGHT, _latent_words(counts[:, shared], rarity(holders[shared], len(sample)), sample, seed))
        )
    if (known := shared & inbox.telling).any():
        views.append((_BTM_WEIGHT, np.sqrt(_mixtures(inbox, known, sample, seed))))
    means = [view[sample].mean(axis=0) for _, view in views]

    def joined(texts: np.ndarray) -> np.ndarray:
        others = (weight * unit(view[texts] - mean) for (weight, view), mean in zip(views, means, strict=True))
        return unit(np.hstack([inbox.meanings[texts], *others]))

    fitted = joined(sample)
    axes = np.linalg.eigh(fitted.T @ fitted)[1][:, -_WIDTH:]
    blocks = np.split(np.arange(len(inbox.texts)), range(_TEXTS_AT_ONCE, len(inbox.texts), _TEXTS_AT_ONCE))
    return np.concatenate([unit(joined(texts) @ axes) for texts in blocks])


def _latent_words(counts: sparse.csr_matrix, rarities: np.ndarray, sample: np.ndarray, seed: int) -> np.ndarray:
    """Latent semantic analysis of TF-IDF."""
    counts.data = 1 + np.log(counts.data)
    weights = unit_rows(counts, rarities)
    axes = randomized_svd(weights[sample], _WORD_WIDTH, n_iter=3, random_state=seed)[2]
    return unit(weights @ axes.T)


def _mixtures(inbox: Inbox, known: np.ndarray, sample: np.ndarray, seed: int) -> np.ndarray:
    documents = inbox.documents.keep_words(known).first(_BTM_WORDS)
    sampler = Sampler(documents.take(sample), known, TopicSettings(topics=_BTM_TOPICS, seed=seed))
    for _ in range(_BTM_SWEEPS):
        sampler.sweep()
    return sampler.estimate().transform(documents)
