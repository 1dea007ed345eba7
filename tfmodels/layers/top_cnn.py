"""The topic-aware convolutional sentence encoder."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmodels.layers.topic_aware import TopicAwareLayer, shrink_columns
from tfmodels.text.layout import Layout, column

_NOWHERE = np.iinfo(np.int32).min  # a segment op leaves out the rows with a negative id


@keras.saving.register_keras_serializable(package="tfmodels")
class TopCNN(TopicAwareLayer):
    """Convolution and max-pooling over words and their topics (Zhao and Mao, 2017, Eqs. 2 to 11).

    Call it on `(word_vectors, word_topics, sentence_topics)` with a mask. No arithmetic is spent on padding. A text
    shorter than a filter is read as one window, completed with zeros.

    Args:
        filter_widths: How many words each kind of filter spans.
        filters: How many filters there are of each width.
        **kwargs: `topic_level`, `topic_width`, `topic_initializer`, `kernel_initializer`, and those of any layer.
    """

    def __init__(self, *, filter_widths: Sequence[int] = (1, 2, 3), filters: int = 128, **kwargs: Any):
        super().__init__(**kwargs)
        if min(filter_widths, default=0) < 1 or filters < 1:
            raise ValueError(
                f"Widths and counts must be positive. Received: filter_widths={filter_widths}, filters={filters}"
            )
        self.filter_widths, self.filters = tuple(filter_widths), filters
        # A tap is one position of one width's filters. The kernels hold the taps side by side, narrowest first.
        self._tap_offsets = np.concatenate([np.arange(width, dtype=np.int32) for width in filter_widths])
        self._tap_kinds = np.repeat(np.arange(len(filter_widths), dtype=np.int32), filter_widths)
        self._projected_width = sum(filter_widths) * filters
        self._composed_width = len(filter_widths) * filters

    def build(self, input_shape: Sequence[Sequence[Any]]) -> None:
        """Creates the weights."""
        super().build(input_shape)
        self.bias = self.add_weight(shape=(self._composed_width,), initializer="zeros", name="bias")

    def _compose(self, projected: tf.Tensor, layout: Layout) -> tf.Tensor:
        kinds, widest, tokens = len(self.filter_widths), max(self.filter_widths), tf.size(layout.rows)
        # What a token may take part in depends on its distance from its text's ends, and is looked up by that.
        distances = np.arange(widest + 1, dtype=np.int32)[:, None]

        # Eq. 5: tap t of token n goes to the window at token n - offset[t]. Before the text's start, it is left out.
        moves = np.where(distances >= self._tap_offsets, self._tap_kinds - kinds * self._tap_offsets, _NOWHERE)
        places = tf.minimum(layout.positions, widest)
        targets = tf.gather(moves, places) + column(tf.range(0, tokens * kinds, kinds))
        taps = tf.reshape(projected, [-1, len(self._tap_kinds), self.filters])
        windows = tf.reshape(tf.math.unsorted_segment_sum(taps, targets, tokens * kinds), [-1, self._composed_width])

        # Eqs. 6 and 7, over the windows that fit and the first. The ReLU keeps order, so it follows the maximum.
        remaining = tf.minimum(tf.gather(layout.lengths, layout.rows) - layout.positions, widest)
        fits = np.repeat(distances >= self.filter_widths, self.filters, axis=1)
        biases = tf.constant(np.where(fits, 0, -np.inf), projected.dtype) + self.bias
        windows += tf.gather(biases, tf.where(layout.positions > 0, remaining, widest))
        return tf.nn.relu(tf.math.unsorted_segment_max(windows, layout.rows, layout.batch))

    def limit_norms(self, max_norm: float) -> None:
        """Shrinks each filter whose weights, over all its taps, are longer than `max_norm`."""
        kernels = [self.word_kernel.value, *([self.topic_kernel.value] if self._word_level else [])]
        squares = tf.add_n([tf.reduce_sum(tf.square(kernel), axis=0) for kernel in kernels])
        norms = tf.sqrt(tf.math.segment_sum(tf.reshape(squares, [-1, self.filters]), self._tap_kinds))
        shrink_columns(kernels, tf.reshape(tf.gather(norms, self._tap_kinds), [-1]), max_norm)

    def get_config(self) -> dict[str, Any]:
        """Returns the arguments that rebuild the layer."""
        return {**super().get_config(), "filter_widths": list(self.filter_widths), "filters": self.filters}
