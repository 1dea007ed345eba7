"""The four ways to start the topic embeddings (Zhao and Mao, 2017, section III-C)."""

import numba
import numpy as np

from tfmodels.btm.parameters import TopicModel
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents

_ADDITIVE_WORDS = 10
_NEGATIVES = 5
_LEARNING_RATE = 0.025
_PASSES = 3
_TOKEN_BUDGET = 1_000_000  # a few hundred vectors need no more


def initial_topic_embeddings(
    model: TopicModel, word_vectors: np.ndarray, documents: Documents, settings: ClassifierSettings
) -> np.ndarray:
    """Returns `[topics, width]` embeddings: as wide as the word vectors, or at most `settings.topic_width`."""
    embeddings = _learn(model, word_vectors, documents, settings)
    if settings.topic_length is not None:
        # Topics are mixed with weights that sum to one, so what they all share is a mere bias, which slows learning.
        embeddings = embeddings - embeddings.mean(axis=0)
        embeddings *= settings.topic_length / max(np.linalg.norm(embeddings, axis=1).mean(), 1e-12)
    if settings.topic_width is None:
        return embeddings
    # K vectors span only K dimensions, so down to that width this keeps every length and angle, and saves much work.
    directions = np.linalg.svd(embeddings, full_matrices=False)[2][: settings.topic_width]
    return embeddings @ directions.T


def _learn(
    model: TopicModel, word_vectors: np.ndarray, documents: Documents, settings: ClassifierSettings
) -> np.ndarray:
    random = np.random.default_rng(settings.seed)
    shape = (len(model.theta), word_vectors.shape[1])
    if settings.topic_embedding == "random":
        return random.uniform(-0.25, 0.25, shape).astype(np.float32)
    if settings.topic_embedding == "additive":
        return word_vectors[model.top_words(_ADDITIVE_WORDS)].mean(axis=1)  # Eq. 13

    documents = documents.head(max(int(np.searchsorted(documents.offsets, _TOKEN_BUDGET // _PASSES)), 1))
    topics = most_probable_topics(model, documents)
    words = word_vectors if settings.topic_embedding == "joint" else word_vectors[:, :0]
    inputs = (random.uniform(-0.5, 0.5, shape) / shape[1]).astype(np.float32)
    outputs = np.zeros(shape, np.float32)
    window, cbow = settings.topic_embedding_window, settings.topic_embedding_objective == "cbow"
    for rates in np.linspace(_LEARNING_RATE, 0, _PASSES * len(topics), dtype=np.float32).reshape(_PASSES, -1):
        # A token drawn at random is a draw from the pseudo-words' frequencies.
        negatives = random.integers(max(len(topics), 1), size=(len(topics), _NEGATIVES))
        train_pass(
            *(documents.ids, documents.offsets, topics, negatives, rates),
            *(np.ascontiguousarray(words), inputs, outputs, window, cbow),
        )
    return inputs


def most_probable_topics(model: TopicModel, documents: Documents) -> np.ndarray:
    """Returns the topic with the highest p(z|w,s) (Eq. 1) for every token."""
    phi = np.where(model.known[:, None], model.phi, 1)
    pairs = zip(documents, model.transform(documents), strict=True)
    return np.concatenate([(phi[ids] * mixture).argmax(axis=1) for ids, mixture in pairs])


@numba.njit(cache=True, nogil=True, fastmath=True)
def train_pass(
    ids: np.ndarray,
    offsets: np.ndarray,
    topics: np.ndarray,
    negatives: np.ndarray,
    rates: np.ndarray,
    words: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    window: int,
    cbow: bool,
) -> None:
    """Makes one pass of word2vec with negative sampling over the tokens' pseudo-words (Eqs. 14 to 17).

    A pseudo-word is a frozen row of `words` joined to a row of `inputs` (as context) or `outputs` (as target). With
    `words` of no width, this is the topical model. Token `n` is predicted from the mean of its neighbours (CBOW) or
    from each in turn (skip-gram), against the tokens `negatives[n]`, at the rate `rates[n]`.
    """
    word_half, topic_half = np.empty(words.shape[1], np.float32), np.empty(inputs.shape[1], np.float32)
    change = np.empty_like(topic_half)
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        for token in range(start, end):
            near = [
                other for other in range(max(start, token - window), min(end, token + window + 1)) if other != token
            ]
            size = max(len(near), 1) if cbow else 1
            for first in range(0, len(near), size):
                word_half[:], topic_half[:], change[:] = 0, 0, 0
                for other in near[first : first + size]:
                    _add(word_half, words[ids[other]], 1 / size)
                    _add(topic_half, inputs[topics[other]], 1 / size)
                for draw in range(negatives.shape[1] + 1):
                    target = token if draw == 0 else negatives[token, draw - 1]
                    score = _dot(word_half, words[ids[target]]) + _dot(topic_half, outputs[topics[target]])
                    step = rates[token] * ((draw == 0) - 0.5 * (1 + np.tanh(score / 2)))
                    _add(change, outputs[topics[target]], step)
                    _add(outputs[topics[target]], topic_half, step)
                for other in near[first : first + size]:
                    _add(inputs[topics[other]], change, 1 / size)


@numba.njit(cache=True, fastmath=True)
def _add(total: np.ndarray, vector: np.ndarray, scale: float) -> None:
    for place in range(len(total)):
        total[place] += np.float32(scale) * vector[place]


@numba.njit(cache=True, fastmath=True)
def _dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(one)):
        total += one[place] * other[place]
    return total
