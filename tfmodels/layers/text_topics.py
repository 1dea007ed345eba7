"""From strings to what TopCNN and TopLSTM take, by a fitted Biterm Topic Model."""

import base64
import dataclasses
import io
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfmodels.exports import migrations
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import UNKNOWN, word_table
from tfmodels.topics.inference import TopicInference
from tfmodels.topics.model import TopicModel


@keras.saving.register_keras_serializable(package="tfmodels")
class TextTopics(keras.layers.Layer):
    """Turns `[batch]` or `[batch, 1]` strings into `(token_ids, word_topics, sentence_topics)`.

    `BitermTopicModel.as_layer` makes one. The outputs are `[batch, length]` int32, `[batch, length, topics]` and
    `[batch, topics]`, padded with zeros to the batch's longest text. Id 0 is padding and 1 is any unknown word. Nothing
    in it is trained, so its configuration holds all of it.

    Args:
        words: The vocabulary, beginning with "" for unknown words.
        topic_model: The model, with a row of `phi` for each of those.
        tokenizer: How texts are read.

    Attributes:
        vocabulary_size: The number of ids, which is the `input_dim` for an `Embedding`.
    """

    def __init__(self, words: Sequence[str], topic_model: TopicModel, tokenizer: Tokenizer, **kwargs: Any):
        super().__init__(**kwargs)
        self.vocabulary_size = len(words) + 1
        self._words = "\n".join(words)  # Keras would track a list, item by item
        self._topic_model, self._tokenizer = topic_model, tokenizer
        with tf.init_scope():
            self._ids, self._inference = word_table(words, missing=UNKNOWN), TopicInference.of(topic_model)
        self.supports_jit, self.built = False, True

    def __call__(self, texts: Any, **kwargs: Any) -> Any:
        """Also takes a list, array or Series of strings, which Keras would refuse."""
        if not (tf.is_tensor(texts) or isinstance(texts, keras.KerasTensor)):
            texts = tf.constant(np.asarray(texts, object), tf.string)
        if texts.dtype != "string" or tuple(texts.shape)[1:] not in ((), (1,)) or not len(texts.shape):
            raise ValueError(
                'The input must be strings shaped [batch] or [batch, 1], as from keras.Input((), dtype="string"). '
                f"Received: dtype={texts.dtype}, shape={texts.shape}"
            )
        return super().__call__(texts, **kwargs)

    def call(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the token ids, p(z|w,s) for each token and p(z|s) for each text."""
        words, layout, _ = self._tokenizer(tf.reshape(texts, [-1]))
        ids = self._ids.lookup(words)
        word_topics, sentence_topics = self._inference.topics(ids, layout)
        places = tf.stack([layout.rows, layout.positions], axis=1)
        shape = [layout.batch, tf.maximum(tf.reduce_max(layout.lengths), 1)]
        return (
            tf.scatter_nd(places, tf.cast(ids + 1, tf.int32), shape),
            tf.scatter_nd(places, word_topics, [*shape, len(self._topic_model.theta)]),
            sentence_topics,
        )

    def compute_output_spec(self, texts: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        """Returns the outputs' shapes and types."""
        batch, topics = texts.shape[0], len(self._topic_model.theta)
        shapes = [((batch, None), "int32"), ((batch, None, topics), "float32"), ((batch, topics), "float32")]
        return tuple(keras.KerasTensor(*shape) for shape in shapes)

    def get_config(self) -> dict[str, Any]:
        """Returns what `from_config` takes."""
        arrays = io.BytesIO()
        np.savez(arrays, **dataclasses.asdict(self._topic_model))
        return {
            **super().get_config(),
            **migrations.stamp("layer"),
            "words": self._words,
            "topic_model": base64.b64encode(arrays.getvalue()).decode(),
            "tokenizer": self._tokenizer.config,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Rebuilds the layer."""
        config = migrations.upgrade("layer", config, "The TextTopics layer")
        del config["format_version"]
        arrays = np.load(io.BytesIO(base64.b64decode(config.pop("topic_model"))), allow_pickle=False)
        model = TopicModel(**{name: array if array.ndim else array.item() for name, array in arrays.items()})
        return cls(config.pop("words").split("\n"), model, Tokenizer.from_config(config.pop("tokenizer")), **config)
