"""The topic-aware recurrent sentence encoder."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfmodels.layers.topic_aware import TopicAwareLayer
from tfmodels.text.layout import Layout


@keras.saving.register_keras_serializable(package="tfmodels")
class TopLSTM(TopicAwareLayer):
    """An LSTM over words and their topics (Zhao and Mao, 2017, section III-B).

    Call it on `(word_vectors, word_topics, sentence_topics)` with a mask. A text leaves the batch as soon as it ends,
    so no arithmetic is spent on padding. The cell is built from plain ops, which a server without cuDNN can run.

    Args:
        units: The width of the state.
        pooling: "last" for the final state, as in the paper, or "max" for each unit's maximum over the text.
        recurrent_initializer: How the weights on the previous state start.
        **kwargs: `topic_level`, `topic_width`, `topic_initializer`, `kernel_initializer`, and those of any layer.
    """

    def __init__(
        self, *, units: int = 128, pooling: str = "last", recurrent_initializer: Any = "orthogonal", **kwargs: Any
    ):
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"units must be positive. Received: units={units}")
        if pooling not in ("last", "max"):
            raise ValueError(f"pooling must be last or max. Received: pooling={pooling!r}")
        self.units, self.pooling = units, pooling
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)
        self._projected_width = 4 * units  # the input, forget, candidate and output gates, in Keras's order
        self._composed_width = units

    def build(self, input_shape: Sequence[Sequence[Any]]) -> None:
        """Creates the weights."""
        super().build(input_shape)
        self.recurrent_kernel = self.add_weight(
            shape=(self.units, 4 * self.units), initializer=self.recurrent_initializer, name="recurrent_kernel"
        )
        # It starts by remembering, and for longer where the first word must reach the last state. It then admits as
        # little as it forgets, or a text of twenty words would saturate the cell, and nothing would be learned.
        gates = [-3.0, 3.0, 0.0, 0.0] if self.pooling == "last" else [0.0, 1.0, 0.0, 0.0]
        self.bias = self._add_weight_from(tf.repeat(gates, self.units), "bias")

    def _compose(self, projected: tf.Tensor, layout: Layout) -> tf.Tensor:
        # Tokens are regrouped by step, longest text first, so the texts still running are always the leading rows.
        rows, positions, lengths, batch = layout
        steps = tf.maximum(tf.reduce_max(lengths), 1)
        ranks = tf.math.invert_permutation(tf.math.top_k(lengths, batch).indices)
        running = tf.math.unsorted_segment_sum(tf.ones_like(positions), positions, steps)
        places = tf.gather(tf.cumsum(running, exclusive=True), positions) + tf.gather(ranks, rows)
        order = tf.math.invert_permutation(places)
        states = self._recur(tf.gather(projected, order) + self.bias, running)

        if self.pooling == "max":
            pooled = tf.math.unsorted_segment_max(states, tf.gather(rows, order), batch)
            return tf.where(lengths[:, None] > 0, pooled, tf.zeros([], pooled.dtype))
        last = tf.where(positions + 1 == tf.gather(lengths, rows))[:, 0]
        return tf.math.unsorted_segment_sum(tf.gather(states, tf.gather(places, last)), tf.gather(rows, last), batch)

    def _recur(self, inputs: tf.Tensor, running: tf.Tensor) -> tf.Tensor:
        """Returns the `[tokens, units]` states for `inputs`, of which step `n` takes the next `running[n]` rows."""
        steps, kernel = tf.size(running), tf.convert_to_tensor(self.recurrent_kernel)

        def by_step(width: int) -> tf.TensorArray:
            return tf.TensorArray(inputs.dtype, steps, infer_shape=False, element_shape=[None, width])

        step_inputs = by_step(4 * self.units).split(inputs, running)

        def advance(step: tf.Tensor, state: tf.Tensor, memory: tf.Tensor, states: tf.TensorArray) -> tuple:
            gates = step_inputs.read(step) + tf.matmul(state[: running[step]], kernel)
            admit, keep, candidate, emit = tf.split(gates, 4, axis=1)
            memory = tf.sigmoid(keep) * memory[: running[step]] + tf.sigmoid(admit) * tf.tanh(candidate)
            state = tf.sigmoid(emit) * tf.tanh(memory)
            return step + 1, state, memory, states.write(step, state)

        zeros, shape = tf.zeros([running[0], self.units], inputs.dtype), tf.TensorShape([None, self.units])
        *_, states = tf.while_loop(
            lambda step, *_: step < steps,
            advance,
            (0, zeros, zeros, by_step(self.units)),
            shape_invariants=(tf.TensorShape([]), shape, shape, tf.TensorShape(None)),
        )
        return states.concat()

    def get_config(self) -> dict[str, Any]:
        """Returns the arguments that rebuild the layer."""
        return {
            **super().get_config(),
            "units": self.units,
            "pooling": self.pooling,
            "recurrent_initializer": keras.initializers.serialize(self.recurrent_initializer),
        }
