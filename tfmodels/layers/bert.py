"""A frozen BERT encoder. keras-hub has one, but it does not import on every Keras that this package supports."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf


class Bert(keras.layers.Layer):
    """Maps `[batch, length]` piece ids and their mask to `[batch, length, width]` final states.

    Args:
        config: The encoder's config.json.
        weights: Its tensors, by their names in Hugging Face's `BertModel`.
    """

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]):
        super().__init__(trainable=False)
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]

        def loaded(layer: keras.layers.Layer, inputs: int, *values: np.ndarray) -> keras.layers.Layer:
            layer.build((None, inputs))
            layer.set_weights(values)
            return layer

        def table(values: np.ndarray) -> keras.layers.Layer:
            return loaded(keras.layers.Embedding(*values.shape, embeddings_initializer="zeros"), 1, values)

        def dense(*names: str) -> keras.layers.Layer:
            kernel, bias = (
                np.concatenate([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")
            )
            return loaded(keras.layers.Dense(len(bias), kernel_initializer="zeros"), kernel.shape[1], kernel.T, bias)

        def norm(name: str) -> keras.layers.Layer:
            layer = keras.layers.LayerNormalization(epsilon=config["layer_norm_eps"])
            return loaded(layer, self._width, weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"])

        self.pieces = table(weights["embeddings.word_embeddings.weight"])
        # A text is always the first segment, so that segment's embedding is added here once.
        segment = weights["embeddings.token_type_embeddings.weight"][0]
        self.positions = table(weights["embeddings.position_embeddings.weight"] + segment)
        self.norm = norm("embeddings")
        self.blocks = [
            {
                "attend": dense(*(f"{block}.attention.self.{part}" for part in ("query", "key", "value"))),
                "mix": dense(f"{block}.attention.output.dense"),
                "attention_norm": norm(f"{block}.attention.output"),
                "widen": dense(f"{block}.intermediate.dense"),
                "narrow": dense(f"{block}.output.dense"),
                "output_norm": norm(f"{block}.output"),
            }
            for block in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"]))
        ]
        self.built = True

    def call(self, ids: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
        """Returns the states. Those where `real` is false mean nothing, and do not affect the others."""
        batch, length = tf.shape(ids)[0], tf.shape(ids)[1]
        head_width, blocked = self._width // self._heads, tf.where(real, 0.0, -1e9)[:, None, None, :]
        states = self.norm(tf.reshape(self.pieces(ids) + self.positions(tf.range(length)), [-1, self._width]))
        for block in self.blocks:
            heads = tf.reshape(block["attend"](states), [batch, length, 3, self._heads, head_width])
            queries, keys, values = tf.unstack(tf.transpose(heads, [2, 0, 3, 1, 4]))
            attention = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) * head_width**-0.5 + blocked)
            attended = tf.reshape(tf.transpose(tf.matmul(attention, values), [0, 2, 1, 3]), [-1, self._width])
            states = block["attention_norm"](states + block["mix"](attended))
            states = block["output_norm"](states + block["narrow"](tf.nn.gelu(block["widen"](states))))
        return tf.reshape(states, [batch, length, self._width])
