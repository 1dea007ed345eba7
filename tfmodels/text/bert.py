"""A frozen BERT encoder. keras-hub has one, but it does not import on every Keras that this package supports."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.text.tables import ExpandedMatrices, QuantizedTable

_PRODUCTS = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
}


class Bert(tf.Module):
    """Maps `[batch, length]` piece ids and their mask to `[batch, length, width]` final states.

    Its matrices and its token table are rounded to eight bits, in training as in an export.

    Args:
        config: The encoder's config.json.
        weights: Its tensors, by their names in Hugging Face's `BertModel`.
        rows: For each piece id, its row in the token table.
    """

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray], rows: np.ndarray):
        super().__init__()
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        self._epsilon = config["layer_norm_eps"]
        blocks = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]

        def stacked(names: tuple[str, ...], part: str) -> np.ndarray:
            return np.stack([np.concatenate([weights[f"{at}.{name}.{part}"] for name in names]).T for at in blocks])

        self.pieces = QuantizedTable(weights["embeddings.word_embeddings.weight"][rows])
        # A text is always the first segment, so that segment's embedding is added here once.
        segment = weights["embeddings.token_type_embeddings.weight"][0]
        self.positions = tf.Variable(weights["embeddings.position_embeddings.weight"] + segment, trainable=False)
        self.kernels = {job: ExpandedMatrices(stacked(names, "weight")) for job, names in _PRODUCTS.items()}
        self.biases = {job: tf.Variable(stacked(names, "bias"), trainable=False) for job, names in _PRODUCTS.items()}
        norms = ["embeddings", *(f"{at}.{name}" for at in blocks for name in ("attention.output", "output"))]
        self.gains, self.shifts = (
            tf.Variable(np.stack([weights[f"{name}.LayerNorm.{part}"] for name in norms]), trainable=False)
            for part in ("weight", "bias")
        )

    def __call__(self, ids: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
        """Returns the states. Those where `real` is false mean nothing, and do not affect the others."""
        batch, length = tf.shape(ids)[0], tf.shape(ids)[1]
        head_width, blocked = self._width // self._heads, tf.where(real, 0.0, -1e9)[:, None, None, :]
        products = {job: zip(self.kernels[job](), tf.unstack(self.biases[job]), strict=True) for job in _PRODUCTS}
        norms = zip(tf.unstack(self.gains), tf.unstack(self.shifts), strict=True)

        def dense(job: str, inputs: tf.Tensor) -> tf.Tensor:
            kernel, bias = next(products[job])
            return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)

        def norm(inputs: tf.Tensor) -> tf.Tensor:
            (gain, shift), centred = next(norms), inputs - tf.reduce_mean(inputs, 1, keepdims=True)
            scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + self._epsilon)
            return tf.nn.bias_add(centred * scale * gain, shift)

        states = norm(tf.reshape(self.pieces(ids) + tf.gather(self.positions, tf.range(length)), [-1, self._width]))
        for _ in range(self.biases["mix"].shape[0]):
            heads = tf.reshape(dense("attend", states), [batch, length, 3, self._heads, head_width])
            queries, keys, values = tf.unstack(tf.transpose(heads, [2, 0, 3, 1, 4]))
            attention = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) * head_width**-0.5 + blocked)
            attended = tf.reshape(tf.transpose(tf.matmul(attention, values), [0, 2, 1, 3]), [-1, self._width])
            states = norm(states + dense("mix", attended))
            states = norm(states + dense("narrow", tf.nn.gelu(dense("widen", states))))
        return tf.reshape(states, [batch, length, self._width])
