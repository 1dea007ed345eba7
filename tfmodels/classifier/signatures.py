"""The served classifier: raw strings in, answers out."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfmodels.classifier.calibration import Calibration
from tfmodels.classifier.network import Member, Texts
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.text.tables import QuantizedTable
from tfmodels.text.tokenizer import split_words, to_strings
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.preprocessor import Preprocessor

_TOPICS_SHOWN = 3
_WORDS_OF_A_TOPIC = 5
_ROWS_AT_ONCE = 128

LinearModel = Callable[[tf.RaggedTensor, tf.Tensor | None], tf.Tensor]
"""A `tf.Module` from tokens, and gates that scale what each brings, to `[batch, classes]` margins."""


@dataclass(frozen=True)
class _Batch:
    """A batch of raw texts, read. `states` are the tokens' contextual vectors, if the model has such."""

    tokens: tf.RaggedTensor
    truncated: tf.Tensor
    texts: Texts
    states: tf.Tensor | None


class ServedClassifier:
    """The tokenizer, topic inference, networks and calibration, as functions to trace.

    Attributes:
        module: Holds every variable and table. It holds no Keras object, which the C++ loader could not restore.
        calibration: Read when a signature is traced.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        members: Sequence[Member],
        pretrained: PretrainedVectors | ContextualVectors | None,
        *,
        multi_label: bool,
    ):
        self._preprocessor, self._multi_label = preprocessor, multi_label
        self._networks = [member.network for member in members]
        self.calibration = Calibration()
        self._linear_weights: list[float] = []
        self.module = tf.Module()
        self.module.ids = preprocessor.vocabulary.table()
        self._contextual = pretrained if isinstance(pretrained, ContextualVectors) else None
        self.module.pretrained = self._contextual.module if self._contextual else pretrained
        self.module.tables = [QuantizedTable(member.word_vectors) for member in members if not self._contextual]
        self.module.topics = [network.inference for network in self._networks if network.inference]
        self.module.linear = []
        self.module.weights = [weight for network in self._networks for weight in network.weights]

    def add_linear(self, model: LinearModel, weight: float) -> None:
        """Adds this much of a linear model's margins to the logits."""
        self.module.linear.append(model)
        self._linear_weights.append(weight)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the `[texts, classes]` logits that the export will compute, before calibration."""
        return self._by_class(lambda strings: self._logits(self._read(strings)), texts)

    def margins(self, model: LinearModel, texts: Sequence[str]) -> np.ndarray:
        """Returns the `[texts, classes]` that a linear model would add at a weight of one."""
        return self._by_class(
            lambda strings: model(split_words(strings, self._preprocessor.max_tokens)[0], None), texts
        )

    def _by_class(self, function: Callable[[tf.Tensor], tf.Tensor], texts: Sequence[str]) -> np.ndarray:
        compute = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([None], tf.string))
        parts = [
            compute(to_strings(texts[start : start + _ROWS_AT_ONCE])) for start in range(0, len(texts), _ROWS_AT_ONCE)
        ]
        return np.concatenate([np.zeros((0, len(self._preprocessor.labels)), np.float32), *parts])

    def classify(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `serving_default` signature."""
        batch, labels = self._read(texts), self._preprocessor.labels
        logits = self._logits(batch)
        scaled = logits / self.calibration.temperature
        probabilities = tf.sigmoid(scaled) if self._multi_label else tf.nn.softmax(scaled)
        confidence, has_words = tf.reduce_max(probabilities, axis=1), batch.texts.layout.lengths > 0
        outputs = {
            "label": tf.gather(labels, tf.argmax(logits, axis=1)),
            "confidence": confidence,
            "abstain": ~has_words | (confidence < self.calibration.abstain_below),
            "probabilities": probabilities,
            "labels": tf.tile(tf.constant([labels]), [tf.size(texts), 1]),
            "truncated": batch.truncated,
        }
        if self.calibration.select_from is not None:
            outputs["selected"] = (probabilities >= self.calibration.select_from) & has_words[:, None]
            outputs["abstain"] |= ~tf.reduce_any(outputs["selected"], axis=1)
        return outputs

    def explain(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `explain` signature. A token's weight is its vector times the gradient of the label's log-odds."""
        batch = self._read(texts)
        gates = tf.ones([tf.size(batch.texts.ids), 1])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(gates)
            logits = self._logits(batch, gates) / self.calibration.temperature
            label = tf.argmax(logits, axis=1)
            chosen = tf.one_hot(label, logits.shape[1])
            log_odds = tf.reduce_sum(logits * chosen, axis=1)
            if not self._multi_label:
                log_odds -= tf.reduce_logsumexp(logits - 1e9 * chosen, axis=1)
        weights = tf.convert_to_tensor(tape.gradient(log_odds, gates))[:, 0]
        shape = [None, self._preprocessor.max_tokens]
        return {
            "label": tf.gather(self._preprocessor.labels, label),
            "tokens": batch.tokens.to_tensor("", shape=shape),
            "weights": batch.tokens.with_values(weights).to_tensor(0.0, shape=shape),
            "topics": self._name_topics(batch),
            "truncated": batch.truncated,
        }

    def _read(self, texts: tf.Tensor) -> _Batch:
        tokens, truncated = self._preprocessor.split(texts)
        lengths = Layout.of(tf.cast(tokens.row_lengths(), tf.int32))
        ids, states, topics = self.module.ids.lookup(tokens.values), None, None
        if self._contextual:
            states, too_many_pieces = self._contextual(tokens)
            truncated |= too_many_pieces
        if self.module.topics:
            topics = self.module.topics[0].sentence_topics(ids, lengths)
        keys = tf.range(tf.size(ids)) if self._contextual else tokens.values
        return _Batch(tokens, truncated, Texts(keys, ids, lengths, topics), states)

    def _look_up(self, batch: _Batch, member: int, keys: tf.Tensor) -> tf.Tensor:
        """Returns a member's vectors. Word pieces are worked out for new words only."""
        if self._contextual:
            return batch.states
        ids = self.module.ids.lookup(keys)
        vectors = self.module.tables[member](ids)
        if self.module.pretrained is None:
            return vectors
        new = tf.where(tf.equal(ids, UNKNOWN))
        return tf.tensor_scatter_nd_update(vectors, new, self.module.pretrained(tf.gather(keys, new[:, 0])))

    def _logits(self, batch: _Batch, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]`. `[tokens, 1]` gates scale what each token brings."""
        logits = self._network_logits(batch, gates)
        for model, weight in zip(self.module.linear, self._linear_weights, strict=True):
            logits += weight * model(batch.tokens, gates)
        return logits

    def _network_logits(self, batch: _Batch, gates: tf.Tensor | None) -> tf.Tensor:
        """Returns the logits of the members' mean probability."""
        each = [
            network.logits(batch.texts, functools.partial(self._look_up, batch, member), gates=gates)
            for member, network in enumerate(self._networks)
        ]
        if len(each) == 1:
            return each[0]
        logits = tf.stack(each)
        if self._multi_label:
            return tf.reduce_logsumexp(-tf.nn.softplus(-logits), 0) - tf.reduce_logsumexp(-tf.nn.softplus(logits), 0)
        return tf.reduce_logsumexp(tf.nn.log_softmax(logits), 0)

    def _name_topics(self, batch: _Batch) -> tf.Tensor:
        """Returns each text's leading topics by their top words, with "" for those that it hardly has."""
        if batch.texts.topics is None:
            return tf.fill([tf.size(batch.texts.layout.lengths), _TOPICS_SHOWN], "")
        names = [", ".join(words[:_WORDS_OF_A_TOPIC]) for words in self._preprocessor.topics["top_words"]]
        shares, topics = tf.math.top_k(tf.pad(batch.texts.topics, [[0, 0], [0, _TOPICS_SHOWN]]), _TOPICS_SHOWN)
        shown = (shares >= 0.25 * shares[:, :1]) & (batch.texts.layout.lengths > 0)[:, None]
        return tf.where(shown, tf.gather(names + [""] * _TOPICS_SHOWN, topics), "")
