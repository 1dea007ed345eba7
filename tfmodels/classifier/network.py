"""The classifier's network: word vectors, TopCNN or TopLSTM, dense layers and the logits."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmodels.layers import TopCNN, TopLSTM
from tfmodels.layers.max_norm import shrink_columns
from tfmodels.layers.topic_aware import PackedWords, TopicAwareLayer, locate_tokens
from tfmodels.settings import ClassifierSettings
from tfmodels.text.pretrained import WORD_NORM


class Network(keras.Model):
    """Maps packed words to logits. The table of word vectors is kept outside, since exports store it in eight bits.

    Args:
        settings: The architecture and the seed.
        topic_level: This network's level; an ensemble has one network for each.
        topic_embeddings: The `[topics, topic width]` starting values.
        width: The width of the word vectors.
        classes: The number of classes.
    """

    def __init__(
        self, settings: ClassifierSettings, topic_level: str, topic_embeddings: np.ndarray, width: int, classes: int
    ):
        super().__init__()
        seeds = iter(np.random.default_rng([settings.seed, *topic_level.encode()]).integers(2**30, size=64).tolist())

        def glorot() -> keras.Initializer:
            return keras.initializers.GlorotUniform(next(seeds))

        topics, topic_width = topic_embeddings.shape
        shared: dict[str, Any] = {
            "topic_width": topic_width,
            "topic_level": topic_level,
            "topic_initializer": lambda shape, dtype: tf.constant(topic_embeddings, dtype),
            "kernel_initializer": glorot(),
        }
        self.encoder: TopicAwareLayer = (
            TopCNN(filter_widths=settings.filter_widths, filters=settings.filters, **shared)
            if settings.model == "topcnn"
            else TopLSTM(
                units=settings.lstm_units or width,
                pooling=settings.lstm_pooling,
                recurrent_initializer=keras.initializers.Orthogonal(seed=next(seeds)),
                **shared,
            )
        )
        self.hidden = [keras.layers.Dense(units, "relu", kernel_initializer=glorot()) for units in settings.dense_units]
        self.logits = keras.layers.Dense(classes, kernel_initializer="zeros")
        self._mean_vector = settings.mean_vector

        shapes = [(None, None, width), (None, None, topics), (None, topics)]
        self.encoder.build(shapes)
        shape = (None, self.encoder.compute_output_shape(shapes)[1] + width * self._mean_vector)
        for layer in (*self.hidden, self.logits):
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        self.built = True

    @property
    def feature_width(self) -> int:
        """The width of the last layer's input, where dropout applies."""
        return self.logits.kernel.shape[0]

    def call(self, words: PackedWords, sentence_topics: tf.Tensor, dropout_mask: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]` logits. In training, `dropout_mask` scales the last layer's input."""
        features = self.encoder._encode(words, sentence_topics)
        if self._mean_vector:
            rows, _ = locate_tokens(words.lengths)
            sums = tf.sparse.segment_sum(words.vectors, words.index, rows, num_segments=tf.size(words.lengths))
            features = tf.concat([features, WORD_NORM * tf.math.l2_normalize(sums, axis=1, epsilon=1e-3)], axis=1)
        for layer in self.hidden:
            features = layer(features)  # Eq. 12
        return self.logits(features if dropout_mask is None else features * dropout_mask)

    def limit_norms(self, max_norm: float) -> None:
        """Shrinks the filters and the dense units whose weights are longer than `max_norm`."""
        if isinstance(self.encoder, TopCNN):
            self.encoder._limit_norms(max_norm)
        for layer in (*self.hidden, self.logits):
            shrink_columns([layer.kernel.value], tf.norm(layer.kernel.value, axis=0), max_norm)
