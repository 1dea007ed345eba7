"""Topic inference in the graph, from a fitted Biterm Topic Model's parameters."""

import numpy as np
import tensorflow as tf

from tfmodels.text.layout import Layout
from tfmodels.text.tables import frozen
from tfmodels.topics.model import TopicModel


class TopicInference(tf.Module):
    """Gives texts and their words topic distributions. Texts are packed: `[tokens]` ids and their layout.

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
        self._rows = frozen(np.where(known, np.cumsum(known), 0).astype(np.int32))
        self._phi = frozen(np.concatenate([np.ones_like(phi[:1]), rows]))
        self._theta, self._window = theta, window

    @classmethod
    def of(cls, model: TopicModel) -> "TopicInference":
        """Returns the inference of a fitted model."""
        return cls(model.theta, model.phi, model.window)

    def sentence_topics(self, ids: tf.Tensor, layout: Layout) -> tf.Tensor:
        """Returns `[batch, topics]`, p(z|s): the mean of p(z|b) over a text's biterms.

        One known word gives normalised θφ, and none gives θ.
        """
        return self.topics(ids, layout)[1]

    def topics(self, ids: tf.Tensor, layout: Layout, sentences: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[tokens, topics]`, p(z|w,s) ∝ p(w|z) p(z|s) (Eq. 1), and p(z|s), which is inferred unless given.

        An unknown word takes p(z|s).
        """
        phi_rows = tf.gather(self._rows, ids)
        phi = tf.gather(self._phi, phi_rows)
        if sentences is None:
            known, rows = (tf.dynamic_partition(each, tf.sign(phi_rows), 2)[1] for each in (phi, layout.rows))
            sentences = self._infer(known, rows, layout.batch)
        return _normalize(phi * tf.gather(sentences, layout.rows)), sentences

    def _infer(self, phi: tf.Tensor, rows: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
        texts, tokens = tf.expand_dims(rows, 0), tf.size(rows)
        remaining = tf.raw_ops.UpperBound(sorted_inputs=texts, values=texts) - tf.range(tokens)
        distances = np.array([[tf.int32.max], *([n] for n in range(1, self._window))], np.int32)  # never with itself
        (apart, first), weighted = tf.unstack(tf.where(remaining > distances), 2, axis=1), phi * self._theta
        second = tf.gather(phi, first + apart)
        shares = second / tf.reduce_sum(tf.gather(weighted, first) * second, axis=1, keepdims=True)
        # Each fallback is too small to show beside what comes before it, which saves choosing between them.
        by_word = weighted * (tf.math.unsorted_segment_sum(shares, first, tokens) + 1e-10)
        return _normalize(tf.math.unsorted_segment_sum(by_word, rows, batch) + 1e-28 * self._theta)


def _normalize(weights: tf.Tensor) -> tf.Tensor:
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)
