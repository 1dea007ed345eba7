"""What TopCNN and TopLSTM share: the topic embeddings, and how topics join words and sentences."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfmodels.text.layout import Layout

_LEVELS = ("none", "word", "sentence", "both")
# Up to this width, one product for every token costs less than sharing a word's product and adding its topics'.
_NARROW = 96


class PackedWords(NamedTuple):
    """A batch of texts laid end to end, with no padding.

    Attributes:
        vectors: `[distinct, width]` word vectors. A word that recurs in the batch need appear only once.
        index: `[tokens]` int32, each token's row in `vectors`; or None, if each token has its own.
        topics: `[tokens, topics]`, p(z|w,s).
        layout: Where the tokens lie.
    """

    vectors: tf.Tensor
    index: Any
    topics: tf.Tensor
    layout: Layout

    def by_token(self, values: tf.Tensor) -> tf.Tensor:
        """Returns `[distinct, ...]` values as `[tokens, ...]`."""
        return values if self.index is None else tf.gather(values, self.index)


class TopicAwareLayer(keras.layers.Layer):
    """The frame of Zhao and Mao (2017); a subclass supplies the composition of words into a sentence.

    Args:
        topic_level: Where topics enter: "word" (Eq. 3), "sentence" (Eq. 11), "both" or "none".
        topic_width: The width of the topic embeddings; by default that of the word vectors.
        topic_initializer: How the `[topics, topic_width]` embeddings start; by default U(-0.25, 0.25).
        kernel_initializer: How the weights on the inputs start.
    """

    _projected_width: int  # of the linear map that the composition applies to each token
    _composed_width: int  # of the composition's result

    def __init__(
        self,
        *,
        topic_level: str = "both",
        topic_width: int | None = None,
        topic_initializer: Any = None,
        kernel_initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        if topic_level not in _LEVELS:
            raise ValueError(f"topic_level must be one of {', '.join(_LEVELS)}. Received: topic_level={topic_level!r}")
        if topic_width is not None and topic_width < 1:
            raise ValueError(f"topic_width must be positive. Received: topic_width={topic_width}")
        self.topic_level, self.topic_width = topic_level, topic_width
        self.topic_initializer = keras.initializers.get(topic_initializer)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self._word_level, self._sentence_level = topic_level in ("word", "both"), topic_level in ("sentence", "both")
        self.supports_jit = False  # the number of tokens changes with every batch

    def _compose(self, projected: tf.Tensor, layout: Layout) -> tf.Tensor:
        """Turns `[tokens, _projected_width]` into `[batch, _composed_width]`."""
        raise NotImplementedError

    def build(self, input_shape: Sequence[Sequence[Any]]) -> None:
        """Creates the topic embeddings and the weights on the inputs."""
        if [len(shape) if isinstance(shape, Sequence) else 0 for shape in input_shape] != [3, 3, 2]:
            raise ValueError(
                "The inputs must be (word_vectors, word_topics, sentence_topics), shaped [batch, length, width], "
                f"[batch, length, topics] and [batch, topics]. Received: shapes {input_shape}"
            )
        word_width, topics = input_shape[0][-1], input_shape[2][-1]
        if input_shape[1][-1] != topics:
            raise ValueError(f"Words and sentences must have the same number of topics. Received: shapes {input_shape}")
        topic_width = self.topic_width or word_width
        if self.topic_level != "none":
            initializer = self.topic_initializer or keras.initializers.RandomUniform(-0.25, 0.25)
            self.topic_embeddings = self.add_weight(
                shape=(topics, topic_width), initializer=initializer, name="topic_embeddings"
            )
        # The weights on the concatenation of Eq. 3 are drawn as one matrix, and kept as its two halves.
        kernel = self.kernel_initializer((word_width + topic_width * self._word_level, self._projected_width))
        self.word_kernel = self._add_weight_from(kernel[:word_width], "word_kernel")
        if self._word_level:
            self.topic_kernel = self._add_weight_from(kernel[word_width:], "topic_kernel")

    def _add_weight_from(self, value: tf.Tensor, name: str) -> keras.Variable:
        return self.add_weight(shape=value.shape, initializer=lambda shape, dtype: tf.cast(value, dtype), name=name)

    def call(self, inputs: Sequence[tf.Tensor], mask: Any = None) -> tf.Tensor:
        """Returns the sentence vectors of Eq. 11.

        Args:
            inputs: `word_vectors` `[batch, length, width]`, `word_topics` `[batch, length, topics]` and
                `sentence_topics` `[batch, topics]`.
            mask: `[batch, length]`, false at padding. By default, the Keras mask of `word_vectors`.
        """
        word_vectors, word_topics, sentence_topics = inputs
        if isinstance(mask, list | tuple):
            mask = mask[0]
        mask = tf.ones(tf.shape(word_vectors)[:2], tf.bool) if mask is None else tf.cast(mask, tf.bool)
        real = tf.where(mask)
        words = PackedWords(
            vectors=tf.gather_nd(word_vectors, real),
            index=None,
            topics=tf.gather_nd(word_topics, real),
            layout=Layout.of(tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)),
        )
        return self.encode_packed(words, sentence_topics)

    def encode_packed(self, words: PackedWords, sentence_topics: tf.Tensor) -> tf.Tensor:
        """Returns what `call` does, for texts that are packed end to end. The package's classifier never pads."""
        # Eq. 2 is linear, so the topic embeddings fold into the kernel: a token costs one row for each topic.
        topic_kernel = tf.matmul(self.topic_embeddings, self.topic_kernel) if self._word_level else None
        if topic_kernel is not None and self.word_kernel.shape[0] <= _NARROW:
            joined = tf.concat([words.by_token(words.vectors), words.topics], axis=1)
            projected = tf.matmul(joined, tf.concat([self.word_kernel, topic_kernel], axis=0))
        else:
            projected = words.by_token(tf.matmul(words.vectors, self.word_kernel))
            projected = projected if topic_kernel is None else projected + tf.matmul(words.topics, topic_kernel)
        composed = self._compose(projected, words.layout)
        composed.set_shape([None, self._composed_width])
        if not self._sentence_level:
            return composed
        return tf.concat([composed, tf.matmul(sentence_topics, self.topic_embeddings)], axis=1)  # Eqs. 10 and 11

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        """Ends the mask: a sentence vector has no padding."""

    def compute_output_shape(self, input_shape: Sequence[Sequence[Any]]) -> tuple[Any, int]:
        """Returns `(batch, width of the sentence vector)`."""
        topic_width = self.topic_width or input_shape[0][-1]
        return input_shape[0][0], self._composed_width + topic_width * self._sentence_level

    def get_config(self) -> dict[str, Any]:
        """Returns the arguments that rebuild the layer."""
        return {
            **super().get_config(),
            "topic_level": self.topic_level,
            "topic_width": self.topic_width,
            "topic_initializer": self.topic_initializer and keras.initializers.serialize(self.topic_initializer),
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
        }


def shrink_columns(kernels: Sequence[tf.Variable], norms: tf.Tensor, max_norm: float) -> None:
    """Scales each column of the kernels down by as much as its entry in `norms` exceeds `max_norm`."""

    def shrink() -> None:
        for kernel in kernels:
            kernel.assign(kernel * (max_norm / tf.maximum(norms, max_norm)))

    # In most steps no column is too long, and rewriting millions of weights would be wasted.
    tf.cond(tf.reduce_max(norms) > max_norm, shrink, lambda: None)
