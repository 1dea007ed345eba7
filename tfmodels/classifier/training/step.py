"""One network's training steps, under any strategy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier.inputs.batches import BATCH_SPEC, Batch
from tfmodels.classifier.network import Member, Network, Texts
from tfmodels.classifier.training.noise import Noise
from tfmodels.classifier.training.start import Start
from tfmodels.classifier.vectors.words import WordTable
from tfmodels.layers.topic_inference import TopicInference
from tfmodels.settings import ClassifierSettings
from tfmodels.text.layout import Layout
from tfmodels.training.optimizers import Adadelta, Adam
from tfmodels.training.replicas import next_batches


class _Model:
    """A network with its word table and topic inference."""

    def __init__(self, settings: ClassifierSettings, level: str, start: Start):
        self._contextual, self._width = settings.contextual, start.word_vectors.shape[1]
        model, classes = start.topic_model, len(start.class_weights)
        inference = TopicInference.of(model) if model else None
        self.network = Network(settings, level, start.topic_embeddings, start.word_vectors, classes, inference)
        self.table = WordTable(start.word_vectors, start.learned_words)
        self.weights = [*self.network.weights, *self.table.weights]

    def logits(self, batch: Batch, noise: Noise | None = None, step: tf.Tensor | None = None) -> tf.Tensor:
        kept, lengths, mask = tf.range(tf.size(batch.ids)), batch.lengths, None
        if noise:
            kept, lengths = noise.drop_words(batch.lengths, step)
            mask = noise.dropout_mask(tf.size(lengths), self.network.feature_width, step)
        ids = tf.gather(batch.ids, kept)
        if self._contextual:
            words, index = ids, tf.range(tf.size(ids))
            vectors = tf.gather(tf.reshape(batch.states, [-1, self._width]), kept)
        else:
            words, index = tf.unique(ids)
            vectors = self.table(words)
        vectors = noise.perturb(vectors, words, step) if noise else vectors
        return self.network.logits(Texts(vectors, index, ids, Layout.of(lengths), batch.topics), dropout_mask=mask)


class Trainer:
    """Holds a mirrored model that learns, and a local copy, which follows its average and is the one exported.

    Attributes:
        kept: The local copy's weights.
        variables: All that a checkpoint needs.
    """

    def __init__(self, settings: ClassifierSettings, level: str, start: Start, strategy: tf.distribute.Strategy):
        self._settings, self._start, self._strategy = settings, start, strategy
        self._noise = Noise(settings, start.word_vectors.shape[1])
        with strategy.scope():
            self._learning = _Model(settings, level, start)
            optimizer = Adam if settings.optimizer == "adam" else Adadelta
            self._optimizer = optimizer(self._learning.weights, settings.learning_rate)
        self._kept = _Model(settings, level, start)
        self.kept = self._kept.weights
        self.variables = [*self._learning.weights, *self._optimizer.variables, *self.kept]
        self._initial = [variable.numpy() for variable in self.kept]
        self._step = tf.function(self._step_once, autograph=False)
        self._follow = tf.function(self._move_kept, autograph=False)
        self._predict = tf.function(self._kept.logits, input_signature=[BATCH_SPEC], autograph=False)

    def reset(self) -> None:
        """Goes back to the start, for another fit that need not trace the step again."""
        for learning, kept, value in zip(self._learning.weights, self.kept, self._initial, strict=True):
            learning.assign(value)
            kept.assign(value)
        for accumulator in self._optimizer.variables:
            accumulator.assign(tf.zeros(accumulator.shape))

    def run(self, batches: Iterator[Any], steps: range) -> np.ndarray:
        """Makes the numbered steps. Returns their sums of weighted loss, of weight, of right answers and of rows."""
        return np.sum([self._step(batches, tf.constant(step + 1, tf.int64)).numpy() for step in steps], axis=0)

    def follow(self, rate: float) -> None:
        """Moves the kept weights this share of the way to the learning ones."""
        self._follow(tf.constant(rate, tf.float32))

    def predict(self, batches: tf.data.Dataset) -> tuple[np.ndarray, ...]:
        """Returns the kept model's logits, with the rows' class flags, weights and numbers."""
        parts = [
            (self._predict(batch), batch.truth, self._start.row_weights(batch.truth, batch.weights), batch.rows)
            for batch in batches
        ]
        return tuple(np.concatenate(column) for column in zip(*parts, strict=True))

    def member(self) -> Member:
        """Returns the kept model."""
        return Member(self._kept.network, self._kept.table.numpy())

    def _step_once(self, batches: Iterator[Any], step: tf.Tensor) -> tf.Tensor:
        gradients, sums = self._strategy.run(self._gradients, (next_batches(self._strategy, batches), step))
        self._optimizer.apply(self._strategy, gradients, step)
        if self._settings.max_norm is not None:
            self._learning.network.limit_norms(self._settings.max_norm)
        return self._strategy.reduce("SUM", sums, axis=None)

    def _gradients(self, batch: Batch, step: tf.Tensor) -> tuple[list[Any], tf.Tensor]:
        weights, rows = self._start.row_weights(batch.truth, batch.weights), tf.cast(tf.size(batch.lengths), tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(self._learning.table.weights)
            logits = self._learning.logits(batch, self._noise, step)
            if self._start.multi_label:
                losses = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(batch.truth, logits), axis=1)
                right = tf.reduce_all(tf.equal(logits > 0, batch.truth > 0.5), axis=1)
            else:
                smoothing = self._settings.label_smoothing
                targets = batch.truth * (1 - smoothing) + smoothing / batch.truth.shape[1]
                losses = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)
                right = tf.equal(tf.argmax(logits, axis=1), tf.argmax(batch.truth, axis=1))
            total = tf.reduce_sum(losses * weights)
            loss = total / (rows * self._strategy.num_replicas_in_sync)
        sums = tf.stack([total, tf.reduce_sum(weights), tf.reduce_sum(tf.cast(right, tf.float32)), rows])
        return tape.gradient(loss, self._learning.weights), sums

    def _move_kept(self, rate: tf.Tensor) -> None:
        for kept, learning in zip(self.kept, self._learning.weights, strict=True):
            kept.assign_add(rate * (learning - kept))
