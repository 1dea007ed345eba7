"""The word vectors during training: some fixed, some learned."""

import numpy as np
import tensorflow as tf

from tfmodels.settings import ClassifierSettings
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

_RANDOM_NORM = 1.0


def initial_word_vectors(
    vocabulary: Vocabulary, pretrained: PretrainedVectors | None, seen: np.ndarray, settings: ClassifierSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[words, width]` starting vectors, and the ids of the words whose vectors are to be learned.

    Args:
        vocabulary: The words.
        pretrained: Their vectors, if any.
        seen: A flag for each word that occurs in the training rows. Those with no pretrained vector start at random
            and are always learned; other words without one keep zeros, as new words do when served.
        settings: Whether to fine-tune pretrained vectors, and the width when there are none.
    """
    vectors = np.zeros((len(vocabulary), settings.vector_width), np.float32)
    if pretrained is not None:
        vectors = pretrained(tf.constant(list(vocabulary.words))).numpy()
    seen = seen & (np.arange(len(seen)) != UNKNOWN)
    missing = seen & ~vectors.any(axis=1)
    width = vectors.shape[1]
    vectors[missing] = np.random.default_rng(settings.seed).normal(0, _RANDOM_NORM / width**0.5, (missing.sum(), width))
    learned = seen if settings.tune_vectors else missing
    return vectors, np.flatnonzero(learned & (not settings.contextual))


class WordTable:
    """Looks up word vectors. Only the `learned` ids have a variable, so fixed words cost nothing in an update.

    Attributes:
        weights: That variable, or nothing if no word is learned.
    """

    def __init__(self, vectors: np.ndarray, learned: np.ndarray):
        self._fixed, self._learned = tf.Variable(vectors, trainable=False), learned
        slots = np.full(len(vectors), -1, np.int32)
        slots[learned] = np.arange(len(learned))
        self._slots = tf.constant(slots)
        self.weights = [tf.Variable(vectors[learned])] if len(learned) else []

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the `[ids, width]` vectors."""
        vectors = tf.gather(self._fixed, ids)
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
        """Returns the whole `[words, width]` table."""
        vectors = self._fixed.numpy()
        for weight in self.weights:
            vectors[self._learned] = weight.numpy()
        return vectors
