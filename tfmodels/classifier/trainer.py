"""Training the ensemble's networks under any strategy: the step, epochs, early stopping, checkpoints and logs."""

import bisect
import dataclasses
import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier.calibration import fit_temperature
from tfmodels.classifier.dataset import BATCH_SPEC, Batch, Dataset
from tfmodels.classifier.embeddings import Embeddings, WordTable
from tfmodels.classifier.heads import Heads
from tfmodels.classifier.network import Member, Network, Texts
from tfmodels.errors import TfmodelsError
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ClassifierSettings
from tfmodels.system.progress import progress_bar, timed
from tfmodels.text.features import Cells, Features
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import WORD_NORM
from tfmodels.topics.inference import TopicInference
from tfmodels.training.checkpoints import Checkpoint
from tfmodels.training.optimizers import Adadelta, Adam
from tfmodels.training.strategy import agree, input_context, next_batches

_STEPS_PER_AVERAGE = 25
_BATCH_DOUBLES_AT = (300, 4000, 50_000, 200_000)  # rows
_MIN_STEPS = 300  # before this, a handful of validation rows would stop a small model that has hardly begun
_TRUSTED_ROWS = 1000  # so many are no handful
_FIXED_EPOCHS, _STEPS_PER_CLASS = 12, 6
_TRAINING_PER_SAVING = 20
_MIN_GAIN = 0.002
_GAIN_IN_A_BLEND = 0.01  # Beside a linear part, a network that gains less than this improves no answers by going on.
_DIVERGED = 50
_POOL = 4093  # a prime, so that strides through the pool seldom meet
_ROW_STRIDE = 61
_BLANKED_SHARE = 0.4  # of the rows, which a step sees without their features


@dataclass(frozen=True)
class TrainedNetwork:
    """A trained network, each epoch's losses and accuracies, and the epoch (from 1) whose weights it has."""

    member: Member
    history: list[dict[str, float]]
    best_epoch: int


@dataclass
class Trainer:
    """Trains a network for each topic level, as often as it is asked. Each fit's networks replace the last one's."""

    settings: ClassifierSettings
    heads: Heads
    embeddings: Embeddings
    features: Features
    strategy: tf.distribute.Strategy
    checkpoints: str
    board: Board

    def __post_init__(self) -> None:
        self._learners: dict[str, Learner] = {}

    def fit(
        self, name: str, rows: Dataset, validation: Dataset | None, like: Sequence[TrainedNetwork] = ()
    ) -> list[TrainedNetwork]:
        """Returns the trained networks, going on from the checkpoints of this name if there are any.

        Args:
            name: What the checkpoints, progress bars and curves are called.
            rows: The rows to learn from.
            validation: The rows that decide when to stop, if any.
            like: Earlier fits, whose numbers of epochs and histories are kept.
        """
        ensemble, fits = self.settings.topic_level == "ensemble", []
        for place, level in enumerate(("word", "sentence", "both") if ensemble else (self.settings.topic_level,)):
            epochs = like[place].best_epoch if like else self.settings.epochs if validation else self._epochs(len(rows))
            fit = self._fit_network(f"{name}-{level}" if ensemble else name, level, rows, validation, epochs)
            fits.append(dataclasses.replace(like[place], member=fit.member) if like else fit)
        return fits

    def logits(self, rows: Dataset) -> np.ndarray:
        """Returns the logits of the latest networks' mean probability, in the order of the rows' numbers."""
        if not len(rows):
            return np.zeros((0, len(self.heads.classes)), np.float32)
        answers = (learner.predict(rows.batches()) for learner in self._learners.values())
        return np.asarray(self.heads.average([logits[np.argsort(order)] for logits, *_, order in answers]))

    def _epochs(self, rows: int) -> int:
        """Returns the epochs for a fit that no validation rows will stop. Averaging makes a few too many harmless."""
        if not self.settings.validation_fraction:
            return self.settings.epochs
        steps = max(_MIN_STEPS / 2, _STEPS_PER_CLASS * len(self.heads.classes))
        return min(max(_FIXED_EPOCHS, math.ceil(steps * self._batch_size(rows) / rows)), self.settings.epochs)

    def _fit_network(
        self, name: str, level: str, rows: Dataset, validation: Dataset | None, epochs: int
    ) -> TrainedNetwork:
        if level in self._learners:
            self._learners[level].reset()
        else:
            with timed("tracing"):
                values = self.features.size if self.features else 0
                self._learners[level] = Learner(
                    self.settings, level, self.heads, self.embeddings, self.strategy, values
                )
        learner = self._learners[level]
        checkpoint = Checkpoint(self.checkpoints, name, learner.variables, self.strategy)
        state = checkpoint.restore() or {}
        history = json.loads(str(state.pop("history", "[]")))
        best = [state[f"best_{index}"] for index in range(len(state))]

        size = self._batch_size(len(rows))
        steps = math.ceil(len(rows) / size)
        remaining = range(len(history), epochs)
        context, seed = input_context(self.strategy), self.settings.seed
        batches = iter(rows.training(context, batch_size=size, steps=steps, epochs=remaining, seed=seed))
        held_out = validation.cached_batches() if validation else None
        first = 0 if validation and len(validation) >= _TRUSTED_ROWS else _MIN_STEPS / steps
        next_save, gain = 0.0, _GAIN_IN_A_BLEND if self.settings.naive_bayes else _MIN_GAIN

        def finished() -> bool:
            return len(history) >= epochs or len(history) - _best_epoch(history, first, gain) >= self.settings.patience

        with progress_bar(name.capitalize(), epochs * steps, unit="step", initial=len(history) * steps) as bar:
            while not finished():
                scores = self._train_epoch(learner, batches, len(history), steps, bar)
                history.append(scores if held_out is None else {**scores, **self._validate(learner, held_out)})
                if _best_epoch(history, first) == len(history):
                    best = [weight.numpy() for weight in learner.kept]
                if (now := time.perf_counter()) >= next_save or finished():
                    kept = {f"best_{n}": value for n, value in enumerate(best)}
                    checkpoint.save({"history": json.dumps(history), **kept})
                    next_save = now + _TRAINING_PER_SAVING * (time.perf_counter() - now)
                self.board.scalars({f"{name}/{key}": value for key, value in history[-1].items()}, len(history))
                shown = "validation_accuracy" if validation else "accuracy"
                bar.set_postfix_str(f"epoch {len(history)}, {shown.replace('_', ' ')} {history[-1][shown]:.1%}", False)
            bar.total = bar.n
        for weight, value in zip(learner.kept, best, strict=True):
            weight.assign(value)
        return TrainedNetwork(learner.member(), history, _best_epoch(history, first))

    def _batch_size(self, rows: int) -> int:
        """Returns the global batch size: smaller for little data, and a multiple of the number of replicas."""
        size = self.settings.batch_size or 16 * 2 ** bisect.bisect(_BATCH_DOUBLES_AT, rows)
        return math.ceil(size / self.strategy.num_replicas_in_sync) * self.strategy.num_replicas_in_sync

    def _train_epoch(self, learner: "Learner", batches: Any, epoch: int, steps: int, bar: Any) -> dict[str, float]:
        sums, started = np.zeros(4), time.perf_counter()
        for first in range(epoch * steps, (epoch + 1) * steps, _STEPS_PER_AVERAGE):
            stretch = range(first, min(first + _STEPS_PER_AVERAGE, (epoch + 1) * steps))
            sums += learner.run(batches, stretch)
            if not sums[0] <= _DIVERGED * self.heads.guessing_loss * sums[1]:
                raise TfmodelsError(
                    f"Training diverged in epoch {epoch + 1}: the loss is {sums[0] / sums[1]:.3g}. Nothing was "
                    f"exported. Lower the rate, now {self.settings.learning_rate:g}, with --set learning_rate=X."
                )
            # Polynomial-decay averaging (Shamir and Zhang, 2013): mostly the last third of the steps so far.
            learner.follow(min(3 * len(stretch) / stretch.stop, 1) if self.settings.average_weights else 1)
            bar.update(len(stretch))
        loss, weight, right, rows = sums.tolist()
        return {"loss": loss / max(weight, 1e-9), "accuracy": right / rows, "seconds": time.perf_counter() - started}

    def _validate(self, learner: "Learner", batches: Iterable[Batch]) -> dict[str, float]:
        logits, truth, weights, _ = learner.predict(batches)
        loss, right = 0.0, np.ones(len(logits), bool)
        for name, known in self.heads.known(truth).items():
            target, cells = self.heads.targets[name], (known, self.heads.spans[name])
            # The export is calibrated, so growing overconfidence is no reason to stop.
            loss += fit_temperature(logits[cells], target, truth[cells], weights[known] + 1e-9)[1] if known.any() else 0
            right[known] &= (target.choose(logits[cells]) == truth[cells]).all(axis=1)
        return {"validation_loss": agree(self.strategy, loss), "validation_accuracy": float(right.mean())}


def _best_epoch(history: list[dict[str, float]], first: float, gain: float = _MIN_GAIN) -> int:
    """Returns the last epoch to lower the validation loss by the share `gain`. It counts from epoch `first`."""
    best, lowest = 0, math.inf
    for epoch, scores in enumerate(history, 1):
        if "validation_loss" not in scores or epoch < first:
            best = epoch
        elif scores["validation_loss"] < lowest * (1 - gain):
            best, lowest = epoch, scores["validation_loss"]
    return best


class Noise:
    """Draws that depend only on the seed, the step and a row's place in the global batch.

    So a resumed run, or one on more replicas, sees the very same noise. Call the methods inside `strategy.run`.
    """

    def __init__(self, settings: ClassifierSettings, width: int):
        self._settings = settings
        # Normal draws are slow, so a step picks from a fixed pool of them.
        scale = settings.vector_noise * WORD_NORM / width**0.5
        self._vectors = tf.constant(np.random.default_rng(settings.seed).normal(0, scale, (_POOL, width)), tf.float32)

    def drop_words(self, lengths: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Leaves a share of the packed tokens out. Returns the positions of the rest, and the texts' new lengths."""
        rows, positions, *_ = Layout.of(lengths)
        places = ((rows + _first_row(tf.size(lengths))) * _ROW_STRIDE + positions) % _POOL
        kept = tf.gather(self._uniform([_POOL], step, 0), places) >= self._settings.word_dropout
        return tf.where(kept)[:, 0], tf.math.unsorted_segment_sum(tf.cast(kept, tf.int32), rows, tf.size(lengths))

    def perturb(self, vectors: tf.Tensor, ids: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Returns the `[ids, width]` word vectors with noise added."""
        if not self._settings.vector_noise:
            return vectors
        choices = tf.cast(self._uniform([_POOL], step, 1) * (_POOL - 1), tf.int32)
        return vectors + tf.gather(self._vectors, tf.gather(choices, ids % _POOL))

    def dropout_mask(self, rows: tf.Tensor, width: int, step: tf.Tensor) -> tf.Tensor:
        """Returns `[rows, width]` factors: zero for a dropped feature, and else what keeps the mean."""
        replicas, rate = tf.distribute.get_replica_context().num_replicas_in_sync, self._settings.dropout
        draws = self._uniform([rows * replicas, width], step, 2)[_first_row(rows) : _first_row(rows) + rows]
        return tf.cast(draws >= rate, tf.float32) / (1 - rate)

    def blank(self, cells: Cells, step: tf.Tensor) -> Cells:
        """Leaves out the features of some rows, so that the network does as well as it can without them."""
        places = (tf.range(rows := tf.shape(cells.ids)[0]) + _first_row(rows)) % _POOL
        kept = tf.gather(self._uniform([_POOL, 1], -step, 0), places) >= _BLANKED_SHARE
        return Cells(cells.ids, tf.where(kept, cells.shares, 0.0))

    def _uniform(self, shape: list, step: tf.Tensor, stream: int) -> tf.Tensor:
        return tf.random.stateless_uniform(
            shape, tf.stack([tf.constant(3 * self._settings.seed + stream, tf.int64), step])
        )


def _first_row(rows: tf.Tensor) -> tf.Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group * rows


class _Model:
    """A network with its word table and topic inference."""

    def __init__(self, settings: ClassifierSettings, level: str, embeddings: Embeddings, classes: int, values: int):
        self._has_features = values > 0
        self._contextual, self._width = settings.contextual, embeddings.words.shape[1]
        inference = TopicInference.of(embeddings.topic_model) if embeddings.topic_model else None
        self.network = Network(settings, level, embeddings.topics, embeddings.words, classes, inference, values)
        self.table = WordTable(embeddings)
        self.weights = [*self.network.weights, *self.table.weights]

    def logits(self, batch: Batch, noise: Noise | None = None, step: tf.Tensor | None = None) -> tf.Tensor:
        kept, lengths, mask = tf.range(tf.size(batch.ids)), batch.lengths, None
        if noise:
            kept, lengths = noise.drop_words(batch.lengths, step)
            mask = noise.dropout_mask(tf.size(lengths), self.network.feature_width, step)
        ids = tf.gather(batch.ids, kept)
        if self._contextual:
            words, index = ids, None
            vectors = tf.gather(tf.reshape(batch.states, [-1, self._width]), kept)
        else:
            words, index = tf.unique(ids)
            vectors = self.table(words)
        vectors = noise.perturb(vectors, words, step) if noise else vectors
        cells = noise.blank(batch.cells, step) if noise and self._has_features else batch.cells
        texts = Texts(vectors, index, ids, Layout.of(lengths), batch.topics, cells)
        return self.network.logits(texts, dropout_mask=mask)


class Learner:
    """Holds a mirrored model that learns, and a local copy, which follows its average and is the one exported.

    Attributes:
        kept: The local copy's weights.
        variables: All that a checkpoint needs.
    """

    def __init__(
        self,
        settings: ClassifierSettings,
        level: str,
        heads: Heads,
        embeddings: Embeddings,
        strategy: tf.distribute.Strategy,
        values: int = 0,
    ):
        self._settings, self._heads, self._strategy = settings, heads, strategy
        self._noise = Noise(settings, embeddings.words.shape[1])
        self._kept = _Model(settings, level, embeddings, len(heads.classes), values)  # first, for `embeddings.table`
        with strategy.scope():
            self._learning = _Model(settings, level, embeddings, len(heads.classes), values)
            optimizer = Adam if settings.optimizer == "adam" else Adadelta
            self._optimizer = optimizer(self._learning.weights, settings.learning_rate)
        self.kept = self._kept.weights
        self.variables = [*self._learning.weights, *self._optimizer.variables, *self.kept]
        self._initial = [variable.numpy() for variable in self.kept]
        self._steps = tf.function(self._make_steps, autograph=False)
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
        # A call costs a quarter of a step. But in a loop, replicas cannot gather rows whose number changes.
        count = len(steps) if self._strategy.num_replicas_in_sync == 1 else 1
        ends = np.array([[first, first + count] for first in steps[::count]], np.int64)
        return np.sum([self._steps(batches, *map(tf.constant, pair)).numpy() for pair in ends], axis=0)

    def follow(self, rate: float) -> None:
        """Moves the kept weights this share of the way to the learning ones."""
        self._follow(tf.constant(rate, tf.float32))

    def predict(self, batches: Iterable[Batch]) -> tuple[np.ndarray, ...]:
        """Returns the kept model's logits, with the rows' class flags, weights and numbers."""
        parts = [(self._predict(batch), batch.truth, batch.weights, batch.rows) for batch in batches]
        return tuple(np.concatenate(column) for column in zip(*parts, strict=True))

    def member(self) -> Member:
        """Returns the kept model."""
        return Member(self._kept.network, self._kept.table.numpy())

    def _make_steps(self, batches: Iterator[Any], first: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        def one_more(done: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return done + 1, sums + self._step_once(batches, done + 1)

        return tf.while_loop(lambda done, _: done < stop, one_more, (first, tf.zeros([4])), parallel_iterations=1)[1]

    def _step_once(self, batches: Iterator[Any], step: tf.Tensor) -> tf.Tensor:
        gradients, sums = self._strategy.run(self._gradients, (next_batches(self._strategy, batches), step))
        self._optimizer.apply(self._strategy, gradients, step)
        if self._settings.max_norm is not None:
            self._learning.network.limit_norms(self._settings.max_norm)
        return self._strategy.reduce("SUM", sums, axis=None)

    def _gradients(self, batch: Batch, step: tf.Tensor) -> tuple[list[Any], tf.Tensor]:
        weights, rows = batch.weights, tf.cast(tf.size(batch.lengths), tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(self._learning.table.weights)
            logits = self._learning.logits(batch, self._noise, step)
            losses, right = self._heads.tensor_losses(logits, batch.truth, self._settings.label_smoothing)
            total = tf.reduce_sum(losses * weights)
            loss = total / (rows * self._strategy.num_replicas_in_sync)
        sums = tf.stack([total, tf.reduce_sum(weights), tf.reduce_sum(tf.cast(right, tf.float32)), rows])
        return tape.gradient(loss, self._learning.weights), sums

    def _move_kept(self, rate: tf.Tensor) -> None:
        for kept, learning in zip(self.kept, self._learning.weights, strict=True):
            kept.assign_add(rate * (learning - kept))
