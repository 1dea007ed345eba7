"""Topic inference in the graph, from a fitted Biterm Topic Model's parameters."""

import numpy as np
import tensorflow as tf

from tfmodels.btm.parameters import TopicModel
from tfmodels.layers.topic_aware import locate_tokens


class TopicInference(tf.Module):
    """Gives texts and their words topic distributions. Texts are packed: `[tokens]` ids and `[batch]` lengths.

    Args:
        theta: `[topics]`, p(z).
        phi: `[words, topics]`, p(w|z), with zeros for unknown words.
        window: Two known words form a biterm when they are less than this far apart.
    """

    def __init__(self, theta: np.ndarray, phi: np.ndarray, window: int):
        super().__init__()
        # Both results are normalised over topics, so each word's row may be rescaled and the unknown ones dropped.
        known = phi[:, 0] > 0
        rows = phi[known] / phi[known].sum(axis=1, keepdims=True)
        self._rows = tf.Variable(np.where(known, np.cumsum(known), 0).astype(np.int32), trainable=False)
        self._phi = tf.Variable(np.concatenate([np.ones_like(phi[:1]), rows]), trainable=False)
        self._theta, self._window = theta, window

    @classmethod
    def of(cls, model: TopicModel) -> "TopicInference":
        """Returns the inference of a fitted model."""
        return cls(model.theta, model.phi, model.window)

    def sentence_topics(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, topics]`, p(z|s): the mean of p(z|b) over a text's biterms.

        One known word gives normalised θφ, and none gives θ.
        """
        batch, phi_rows = tf.size(lengths), tf.gather(self._rows, ids)
        known = tf.where(phi_rows > 0)[:, 0]
        texts = tf.gather(locate_tokens(lengths)[0], known)
        phi = tf.gather(self._phi, tf.gather(phi_rows, known))
        counts = tf.math.unsorted_segment_sum(tf.ones_like(texts), texts, batch)
        remaining = tf.gather(tf.cumsum(counts), texts) - tf.range(tf.size(texts))

        pairs = tf.where(remaining[:, None] > tf.range(1, self._window))
        first, second = pairs[:, 0], pairs[:, 0] + pairs[:, 1] + 1
        weighted = phi * self._theta
        biterms = _normalize(tf.gather(weighted, first) * tf.gather(phi, second))
        from_biterms = tf.math.unsorted_segment_sum(biterms, tf.gather(texts, first), batch)
        from_words = tf.math.unsorted_segment_sum(weighted, texts, batch)
        counts = counts[:, None]
        return _normalize(tf.where(counts > 1, from_biterms, tf.where(counts > 0, from_words, self._theta)))

    def word_topics(self, ids: tf.Tensor, lengths: tf.Tensor, sentence_topics: tf.Tensor) -> tf.Tensor:
        """Returns `[tokens, topics]`, p(z|w,s) ∝ p(w|z) p(z|s) (Eq. 1). An unknown word takes p(z|s)."""
        phi = tf.gather(self._phi, tf.gather(self._rows, ids))
        return _normalize(phi * tf.gather(sentence_topics, locate_tokens(lengths)[0]))


def _normalize(weights: tf.Tensor) -> tf.Tensor:
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)
