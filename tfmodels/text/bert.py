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

    Its matrices and its token table are rounded to eight bits, in training as in an export. Each product leaves the
    processor's caches cold, which makes the small ops between them slow. So every constant factor and shift is folded
    into a product, and the norms leave out their epsilon, which matters far less than that rounding.

    Args:
        config: The encoder's config.json.
        weights: Its tensors, by their names in Hugging Face's `BertModel`.
        rows: For each piece id, its row in the token table.
    """

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray], rows: np.ndarray):
        super().__init__()
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        blocks = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]

        def stacked(names: tuple[str, ...], part: str) -> np.ndarray:
            return np.stack([np.concatenate([weights[f"{at}.{name}.{part}"] for name in names]).T for at in blocks])

        self.pieces = QuantizedTable(weights["embeddings.word_embeddings.weight"][rows])
        # A text is always the first segment, so that segment's embedding is added here once.
        segment = weights["embeddings.token_type_embeddings.weight"][0]
        positions = weights["embeddings.position_embeddings.weight"][: config["max_position_embeddings"]]
        self.positions = tf.Variable(positions + segment, trainable=False)
        norms = ["embeddings", *(f"{at}.{name}" for at in blocks for name in ("attention.output", "output"))]
        gains, shifts = (
            np.stack([weights[f"{name}.LayerNorm.{part}"] for name in norms]) for part in ("weight", "bias")
        )
        kernels, biases = (
            {job: stacked(names, part) for job, names in _PRODUCTS.items()} for part in ("weight", "bias")
        )

        # A norm's shift goes to the product that reads it, and to the one that is added to it.
        for reads, added, own in (("attend", "mix", shifts[:-1:2]), ("widen", "narrow", shifts[1::2])):
            biases[reads] += np.einsum("li,lio->lo", own, kernels[reads])
            biases[added] += own
        for values in (kernels, biases):
            values["attend"][..., : self._width] *= (self._width // self._heads) ** -0.5
            values["widen"] *= -(0.5**0.5)  # gelu(x) is -u erfc(u) / √2, for u = -x / √2
        kernels["narrow"] *= -(0.5**0.5)

        self.kernels = {job: ExpandedMatrices(each) for job, each in kernels.items()}
        self.biases = {job: tf.Variable(each, trainable=False) for job, each in biases.items()}
        self.gains, self._shift = tf.Variable(gains * self._width**0.5, trainable=False), shifts[-1]

    def __call__(self, ids: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
        """Returns the states. Those where `real` is false mean nothing, and do not affect the others."""
        batch, length = tf.unstack(tf.shape(ids))
        by_head = tf.stack([batch, length, 3, self._heads, self._width // self._heads])
        blocked, gains = tf.where(real, 0.0, -1e9)[:, None, None, :], iter(tf.unstack(self.gains))
        products = {job: zip(self.kernels[job](), tf.unstack(self.biases[job]), strict=True) for job in _PRODUCTS}

        def dense(job: str, inputs: tf.Tensor) -> tf.Tensor:
            kernel, bias = next(products[job])
            return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)

        def norm(inputs: tf.Tensor) -> tf.Tensor:
            centred = inputs - tf.reduce_mean(inputs, 1, keepdims=True)
            return centred / tf.math.reduce_euclidean_norm(centred, 1, keepdims=True) * next(gains)

        states = norm(tf.reshape(self.pieces(ids) + tf.gather(self.positions, tf.range(length)), [-1, self._width]))
        for _ in range(self.biases["mix"].shape[0]):
            heads = tf.reshape(dense("attend", states), by_head)
            queries, keys, values = tf.unstack(tf.transpose(heads, [2, 0, 3, 1, 4]))
            attention = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + blocked)
            attended = tf.reshape(tf.transpose(tf.matmul(attention, values), [0, 2, 1, 3]), [-1, self._width])
            states = norm(states + dense("mix", attended))
            wide = dense("widen", states)
            states = norm(states + dense("narrow", wide * tf.math.erfc(wide)))
        return tf.reshape(states + self._shift, [batch, length, self._width])
