"""The classifier's network: word vectors, TopCNN or TopLSTM, dense layers and the logits."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfmodels.layers import TopCNN, TopLSTM
from tfmodels.layers.max_norm import shrink_columns
from tfmodels.layers.topic_aware import PackedWords, TopicAwareLayer, locate_tokens
from tfmodels.layers.topic_inference import TopicInference
from tfmodels.settings import ClassifierSettings
from tfmodels.text.pretrained import WORD_NORM


class Texts(NamedTuple):
    """A batch of texts laid end to end, as training and serving both hand it to the network.

    Attributes:
        keys: `[tokens]`, by which the vectors are looked up. Tokens with equal keys share the work.
        ids: `[tokens]` word ids, for the topic model.
        lengths: `[batch]` int32.
        topics: `[batch, topics]`, p(z|s).
    """

    keys: tf.Tensor
    ids: tf.Tensor
    lengths: tf.Tensor
    topics: tf.Tensor | None


class Network:
    """Maps texts to logits. The word vectors are kept outside, since exports store them in eight bits.

    Args:
        settings: The architecture and the seed.
        topic_level: This network's level; an ensemble has one network for each.
        topic_embeddings: The `[topics, topic width]` starting values.
        width: The width of the word vectors.
        classes: The number of classes.
        inference: The topic model, if topics are used.

    Attributes:
        weights: The layers' variables, in the order in which checkpoints hold them.
    """

    def __init__(
        self,
        settings: ClassifierSettings,
        topic_level: str,
        topic_embeddings: np.ndarray,
        width: int,
        classes: int,
        inference: TopicInference | None,
    ):
        self.inference = inference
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
        self.head = keras.layers.Dense(classes, kernel_initializer="zeros")
        self._mean_vector = settings.mean_vector

        shapes = [(None, None, width), (None, None, topics), (None, topics)]
        self.encoder.build(shapes)
        shape = (None, self.encoder.compute_output_shape(shapes)[1] + width * self._mean_vector)
        for layer in (*self.hidden, self.head):
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        self.weights = [weight.value for layer in (self.encoder, *self.hidden, self.head) for weight in layer.weights]

    @property
    def feature_width(self) -> int:
        """The width of the last layer's input, where dropout applies."""
        return self.head.kernel.shape[0]

    def logits(
        self,
        texts: Texts,
        look_up: Callable[[tf.Tensor], tf.Tensor],
        *,
        dropout_mask: tf.Tensor | None = None,
        gates: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns `[batch, classes]`.

        Args:
            texts: The batch.
            look_up: From distinct keys to their `[keys, width]` vectors.
            dropout_mask: In training, factors for the last layer's input.
            gates: To explain an answer, `[tokens, 1]` factors for what each token brings.
        """
        keys, index = tf.unique(texts.keys)
        vectors = look_up(keys)
        topics = self.inference and self.inference.word_topics(texts.ids, texts.lengths, texts.topics)
        if gates is not None:
            vectors, index = tf.gather(vectors, index) * gates, tf.range(tf.size(index))
            topics = None if topics is None else topics * gates
        words = PackedWords(vectors, index, topics, texts.lengths)
        features = self.encoder.encode_packed(words, texts.topics)
        if self._mean_vector:
            rows, _ = locate_tokens(words.lengths)
            sums = tf.sparse.segment_sum(words.vectors, words.index, rows, num_segments=tf.size(words.lengths))
            features = tf.concat([features, WORD_NORM * tf.math.l2_normalize(sums, axis=1, epsilon=1e-3)], axis=1)
        for layer in self.hidden:
            features = layer(features)  # Eq. 12
        return self.head(features if dropout_mask is None else features * dropout_mask)

    def limit_norms(self, max_norm: float) -> None:
        """Shrinks the filters and the dense units whose weights are longer than `max_norm`."""
        if isinstance(self.encoder, TopCNN):
            self.encoder.limit_norms(max_norm)
        for layer in (*self.hidden, self.head):
            shrink_columns([layer.kernel.value], tf.norm(layer.kernel.value, axis=0), max_norm)


class Member(NamedTuple):
    """A trained network with its `[words, width]` word vectors. An ensemble has three."""

    network: Network
    word_vectors: np.ndarray
