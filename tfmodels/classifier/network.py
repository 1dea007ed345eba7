"""The classifier's network: word vectors, TopCNN or TopLSTM, dense layers and the logits."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfmodels.layers import TopCNN, TopLSTM
from tfmodels.layers.topic_aware import PackedWords, TopicAwareLayer, shrink_columns
from tfmodels.settings import ClassifierSettings
from tfmodels.text.features import Cells
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import WORD_NORM
from tfmodels.topics.inference import TopicInference

_FREQUENT_WORDS = 5000
_VALUE_WIDTH = 16


class Texts(NamedTuple):
    """A batch of texts laid end to end, as training and serving both hand it to the network.

    Attributes:
        vectors: `[distinct, width]`. Tokens of one word share a row, and so the work on it.
        index: `[tokens]` int32, each token's row; or None, if each token has its own.
        ids: `[tokens]` word ids, for the topic model.
        layout: Where the tokens lie.
        topics: `[batch, topics]`, p(z|s), where the records hold it.
        cells: The features, if the model has any.
        narrowed: `Network.narrow` of the vectors, where an export holds it.
    """

    vectors: tf.Tensor
    index: Any
    ids: tf.Tensor
    layout: Layout
    topics: tf.Tensor | None = None
    cells: Cells | None = None
    narrowed: tf.Tensor | None = None


class Network:
    """Maps texts to logits. The word vectors are kept outside, since exports store them in eight bits.

    Args:
        settings: The architecture and the seed.
        topic_level: This network's level; an ensemble has one network for each.
        topic_embeddings: The `[topics, topic width]` starting values.
        word_vectors: The `[words, width]` starting values, frequent words first.
        classes: The number of classes.
        inference: The topic model, if topics are used.
        values: How many values its features have in all, if it has any.

    Attributes:
        weights: The layers' variables, in the order in which checkpoints hold them.
    """

    def __init__(
        self,
        settings: ClassifierSettings,
        topic_level: str,
        topic_embeddings: np.ndarray,
        word_vectors: np.ndarray,
        classes: int,
        inference: TopicInference | None,
        values: int = 0,
    ):
        self.inference = inference
        seeds = iter(np.random.default_rng([settings.seed, *topic_level.encode()]).integers(2**30, size=64).tolist())

        def glorot() -> keras.Initializer:
            return keras.initializers.GlorotUniform(next(seeds))

        (topics, topic_width), width = topic_embeddings.shape, word_vectors.shape[1]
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
        self.hidden = [
            keras.layers.Dense(units, "relu", kernel_initializer=keras.initializers.HeUniform(next(seeds)))
            for units in settings.dense_units
        ]
        # Zeros would keep the gradient from hidden layers for most of an epoch.
        self.head = keras.layers.Dense(classes, kernel_initializer=glorot() if self.hidden else "zeros")
        self._mean_vector = settings.mean_vector

        self.projection = None
        if settings.rank is not None and settings.rank < width:
            axes = _principal_axes(word_vectors, settings.rank)
            self.projection = keras.layers.Dense(
                settings.rank, use_bias=False, kernel_initializer=lambda *_, **__: axes
            )
            self.projection.build((None, width))

        shapes = [(None, None, min(settings.rank or width, width)), (None, None, topics), (None, topics)]
        self.encoder.build(shapes)
        shape = (None, self.encoder.compute_output_shape(shapes)[1] + width * self._mean_vector)
        # The features' embeddings scale and shift what the text gives. Those that training never met stay at zero.
        self._value_layers = []
        if values:
            table = keras.layers.Embedding(values, _VALUE_WIDTH, embeddings_initializer="zeros")
            self._value_layers = [table, keras.layers.Dense(2 * shape[1], use_bias=False, kernel_initializer=glorot())]
        for layer in self._value_layers:
            layer.build((None, _VALUE_WIDTH))
        for layer in (*self.hidden, self.head):
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        layers = (self.encoder, *self.hidden, self.head, *filter(None, [self.projection]), *self._value_layers)
        self._variables = [weight for layer in layers for weight in layer.weights]
        self.weights = [weight.value for weight in self._variables]

    @property
    def feature_width(self) -> int:
        """The width of the last layer's input, where dropout applies."""
        return self.head.kernel.shape[0]

    def narrow(self, vectors: tf.Tensor) -> tf.Tensor:
        """Returns `[words, width]` vectors as the encoder reads them: projected, if the network has a rank."""
        return self.projection(vectors) if self.projection else vectors

    def logits(
        self,
        texts: Texts,
        *,
        dropout_mask: tf.Tensor | None = None,
        gates: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns `[batch, classes]`.

        Args:
            texts: The batch.
            dropout_mask: In training, factors for the last layer's input.
            gates: To explain an answer, `[tokens, 1]` factors for what each token brings.
        """
        vectors, index, layout = texts.vectors, texts.index, texts.layout
        topics, sentences = self.inference.topics(texts.ids, layout, texts.topics) if self.inference else (None, None)
        if gates is not None:
            vectors, index = (vectors if index is None else tf.gather(vectors, index)) * gates, None
            topics = None if topics is None else topics * gates
        narrowed = self.narrow(vectors) if texts.narrowed is None or gates is not None else texts.narrowed
        features = self.encoder.encode_packed(PackedWords(narrowed, index, topics, layout), sentences)
        if self._mean_vector:
            sums = (
                tf.math.unsorted_segment_sum(vectors, layout.rows, layout.batch)
                if index is None
                else tf.sparse.segment_sum(vectors, index, layout.rows, num_segments=layout.batch)
            )
            features = tf.concat([features, WORD_NORM * tf.math.l2_normalize(sums, axis=1, epsilon=1e-3)], axis=1)
        if self._value_layers and texts.cells is not None:
            table, modulation = self._value_layers
            embedded = texts.cells.sum(tf.gather(tf.convert_to_tensor(table.embeddings), texts.cells.ids))
            scales, shifts = tf.split(modulation(embedded), 2, axis=1)
            features += features * scales + shifts
        for layer in self.hidden:
            features = layer(features)  # Eq. 12
        return self.head(features if dropout_mask is None else features * dropout_mask)

    def constants(self, scale: Any = 1, shift: Any = 0) -> list[tuple[keras.Variable, np.ndarray]]:
        """Returns the weights as they are now, for a `keras.StatelessScope`. A server can fold constants together.

        With them, the network gives its logits times the `[classes]` `scale`, plus the `shift`.
        """
        kernel, bias = (weight.numpy() * scale for weight in self.head.weights)
        changed = {id(self.head.kernel): kernel, id(self.head.bias): bias + shift}
        return [(weight, changed.get(id(weight), weight.numpy()).astype(np.float32)) for weight in self._variables]

    def limit_norms(self, max_norm: float) -> None:
        """Shrinks the filters and the dense units whose weights are longer than `max_norm`."""
        if isinstance(self.encoder, TopCNN):
            self.encoder.limit_norms(max_norm)
        for layer in (*self.hidden, self.head):
            shrink_columns([layer.kernel.value], tf.norm(layer.kernel.value, axis=0), max_norm)


def _principal_axes(word_vectors: np.ndarray, count: int) -> np.ndarray:
    """Returns the `[width, count]` directions that keep most of the frequent words' vectors."""
    frequent = word_vectors[:_FREQUENT_WORDS].astype(np.float64)
    return np.linalg.eigh(frequent.T @ frequent)[1][:, ::-1][:, :count].astype(np.float32)


class Member(NamedTuple):
    """A trained network with its `[words, width]` word vectors. An ensemble has three."""

    network: Network
    word_vectors: np.ndarray
