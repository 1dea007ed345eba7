"""What a network's word vectors and topic embeddings start from (Zhao and Mao, 2017, section III-C)."""

import functools
from dataclasses import dataclass

import numba
import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Part
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.dataset import Prepared, stored_order
from tfmodels.topics.model import TopicModel

_RANDOM_NORM = 1.0
_ADDITIVE_WORDS = 10
_NEGATIVES = 5
_LEARNING_RATE = 0.025
_PASSES = 3
_WORDS_AT_ONCE = 5000
_TOKEN_BUDGET = 1_000_000  # a few hundred vectors need no more


@dataclass(frozen=True)
class Embeddings:
    """What a network starts from.

    Attributes:
        words: `[words, width]` in half precision, since a large vocabulary's are much of a run's memory.
        learned_words: The ids of the words whose vectors change.
        topics: `[topics, width]`.
        topic_model: None if no topics are used.
    """

    words: np.ndarray
    learned_words: np.ndarray
    topics: np.ndarray
    topic_model: TopicModel | None

    @functools.cached_property
    def table(self) -> tf.Variable:
        """The same words for the graph, once for all the networks and their replicas."""
        return tf.Variable(self.words, trainable=False)


def initial_embeddings(
    prepared: Prepared,
    pretrained: PretrainedVectors | None,
    public: np.ndarray,
    distilled: bool,
    settings: ClassifierSettings,
) -> Embeddings:
    """Returns the starting vectors. A word with no pretrained one starts at random if it is learned, else at zeros.

    Args:
        prepared: The corpus.
        pretrained: The word vectors, if any.
        public: A flag for each word that an export may hold. No other is learned: when served, it is a new word.
        distilled: Whether the network learns from the unlabelled rows too.
        settings: The settings.
    """
    corpus, vocabulary, model = prepared.corpus, prepared.preprocessor.vocabulary, prepared.preprocessor.topic_model
    vectors = np.zeros((len(vocabulary), settings.vector_width), np.float32)
    if pretrained is not None:
        blocks = [slice(start, start + _WORDS_AT_ONCE) for start in range(0, len(vocabulary), _WORDS_AT_ONCE)]
        vectors = np.concatenate([pretrained(tf.constant(vocabulary.words[block])).numpy() for block in blocks])
    rows = corpus.numbers(
        Part.TRAIN, *corpus.learned_later, *[Part.VALIDATION] * settings.refit, *[Part.UNLABELED] * distilled
    )
    openings = (block.first(settings.opening) for block in prepared.documents.blocks(rows))
    seen = public & (sum(np.bincount(block.ids, minlength=len(public)) for block in openings) > 0)
    seen[UNKNOWN] = False
    missing, width = seen & ~vectors.any(axis=1), vectors.shape[1]
    vectors[missing] = np.random.default_rng(settings.seed).normal(0, _RANDOM_NORM / width**0.5, (missing.sum(), width))
    learned = np.flatnonzero((seen if settings.tune_vectors else missing) & (not settings.contextual))
    sample = prepared.documents.within(stored_order(corpus, Part.TRAIN, settings.seed), _TOKEN_BUDGET)
    documents = prepared.documents.take(sample).first(settings.opening)
    topics = initial_topic_embeddings(model, vectors, documents, settings) if model else vectors[:0]
    return Embeddings(vectors.astype(np.float16), learned, topics, model)


class WordTable:
    """Looks up word vectors. Only the `learned` ids have a variable, so fixed words cost nothing in an update.

    Attributes:
        weights: That variable, or nothing if no word is learned.
    """

    def __init__(self, embeddings: Embeddings):
        vectors, learned, self._embeddings = embeddings.words, embeddings.learned_words, embeddings
        slots = np.full(len(vectors), -1, np.int32)
        slots[learned] = np.arange(len(learned))
        self._fixed, self._slots = embeddings.table, tf.constant(slots)
        self.weights = [tf.Variable(vectors[learned].astype(np.float32))] if len(learned) else []

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the `[ids, width]` vectors."""
        vectors = tf.cast(tf.gather(self._fixed, ids), tf.float32)
        for weight in self.weights:
            slots = tf.gather(self._slots, ids)
            places = tf.where(slots >= 0)
            # tf.gather would first copy the whole of a mirrored variable.
            rows = tf.raw_ops.ResourceGather(
                resource=weight.handle, indices=tf.gather_nd(slots, places), dtype=tf.float32
            )
            vectors = tf.tensor_scatter_nd_update(vectors, places, rows)
        return vectors

    def numpy(self) -> np.ndarray:
        """Returns the whole `[words, width]` table, in half precision."""
        vectors = self._embeddings.words.copy() if self.weights else self._embeddings.words
        for weight in self.weights:
            vectors[self._embeddings.learned_words] = weight.numpy()
        return vectors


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
