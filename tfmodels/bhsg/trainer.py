"""The custom training loop: sparse Adagrad on the three tables, under any mirrored strategy."""

import logging
import math
import time
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfmodels.bhsg import objective
from tfmodels.bhsg.dataset import Batch, Records, plan, read_batches
from tfmodels.bhsg.objective import Vectors
from tfmodels.errors import TfmodelsError
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import BHSGSettings
from tfmodels.system.progress import progress_bar
from tfmodels.training.checkpoints import Checkpoint
from tfmodels.training.strategy import input_context, next_batches

_START_LENGTH = 0.1
# A head start on a word's sum of squares keeps its first few sightings from counting for too much.
_WORD_SQUARES = 10.0
_DOCUMENT_SQUARES = 1e-3
_STEPS_PER_MEASUREMENT = 16
_STEPS_PER_CALL = 512
_TRAINING_PER_SAVING = 20

_log = logging.getLogger(__name__)


def _read_rows(variable: tf.Variable, rows: tf.Tensor) -> tf.Tensor:
    """Returns rows of the current replica's copy. `tf.gather` would first copy all of a mirrored variable."""
    return tf.raw_ops.ResourceGather(resource=variable.handle, indices=rows, dtype=variable.dtype)


class Table:
    """Vectors with one Adagrad sum a row, which damps the summed updates that frequent words receive."""

    def __init__(self, start: np.ndarray, squares: float):
        self.vectors = tf.Variable(start)
        self.squares = tf.Variable(np.full(len(start), squares, np.float32))

    def descend(self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """Steps the distinct `rows` on every replica's copy, and touches no other row."""

        def update(vectors: tf.Variable, squares: tf.Variable) -> None:
            sums = _read_rows(squares, rows) + objective.squared_lengths(gradients)
            squares.scatter_update(tf.IndexedSlices(sums, rows))
            moved = _read_rows(vectors, rows) - gradients * (rate * tf.math.rsqrt(sums))[:, None]
            vectors.scatter_update(tf.IndexedSlices(moved, rows))  # twice as fast as scatter_sub

        self.vectors.distribute_strategy.extended.update(self.vectors, update, (self.squares,))


class Trainer:
    """Learns d, w and c from records.

    Attributes:
        schedule: The epochs, steps and batch size.
        documents: The table of d.
        words: The table of w.
        contexts: The table of c.
    """

    def __init__(self, records: Records, settings: BHSGSettings, strategy: tf.distribute.Strategy):
        self._records, self._settings, self._strategy = records, settings, strategy
        workers = strategy.num_replicas_in_sync // len(strategy.extended.worker_devices)
        self.schedule = plan(records, settings, workers)
        # A collective op keeps its first shape for the rest of a call, and no two batches have the same shape.
        self._steps_per_call = 1 if strategy.num_replicas_in_sync > 1 else _STEPS_PER_CALL
        self._on_cpu = tf.DeviceSpec.from_string(strategy.extended.worker_devices[0]).device_type == "CPU"
        random = np.random.default_rng(settings.seed)

        def small(rows: int) -> np.ndarray:
            values = random.standard_normal((rows, settings.dimensions), np.float32)
            return np.multiply(values, _START_LENGTH / math.sqrt(settings.dimensions), out=values)

        with strategy.scope():
            self.documents = Table(small(records.documents), _DOCUMENT_SQUARES)
            self.words = Table(small(len(records.vocabulary)), _WORD_SQUARES)
            self.contexts = Table(np.zeros(self.words.vectors.shape, np.float32), _WORD_SQUARES)

    def train(self, checkpoints: str, board: Board) -> dict[str, float]:
        """Runs the epochs that the folder's checkpoint has not, and returns the last one's L1, L2 and E."""
        tables = (self.documents, self.words, self.contexts)
        variables = [variable for table in tables for variable in (table.vectors, table.squares)]
        checkpoint = Checkpoint(checkpoints, "bhsg", variables, self._strategy)
        state = {name: value.item() for name, value in (checkpoint.restore() or {}).items()}
        done, epochs, steps = state.pop("epochs", 0), self.schedule.epochs, self.schedule.steps
        if done:
            _log.info("Resuming after epoch %d of %d.", done, epochs)
        batches = iter(read_batches(self._records, self._settings, self.schedule, done, input_context(self._strategy)))
        run_steps = tf.function(self._run_steps, autograph=False)
        next_save = 0.0
        with progress_bar("Training BHSG", epochs * steps, unit="step", initial=done * steps) as bar:
            for epoch in range(done + 1, epochs + 1):
                started, sums = time.perf_counter(), np.zeros((3, 2))
                for first in range((epoch - 1) * steps, epoch * steps, self._steps_per_call):
                    count = min(self._steps_per_call, epoch * steps - first)
                    sums += run_steps(batches, tf.constant(first), tf.constant(first + count)).numpy()
                    bar.update(count)
                finished = time.perf_counter()
                state = self._means(sums, epoch)
                curves = {f"objective/{name}": value for name, value in state.items()}
                board.scalars({**curves, "words_per_second": self._records.tokens / (finished - started)}, epoch)
                if finished >= next_save or epoch == epochs:
                    checkpoint.save({"epochs": epoch, **state})
                    next_save = finished + _TRAINING_PER_SAVING * (time.perf_counter() - finished)
        return state

    def _means(self, sums: np.ndarray, epoch: int) -> dict[str, float]:
        first, second, spread = (sums[:, 0] / np.maximum(sums[:, 1], 1e-9)).tolist()
        untrained = (1 + self._settings.negatives) * math.log(2)
        if not (math.isfinite(second + spread) and first < 100 * untrained):
            raise TfmodelsError(
                f"Training diverged in epoch {epoch}. Lower learning_rate, which is {self._settings.learning_rate:g}."
            )
        return {"L1": -first, "L2": -second, "E": spread}

    def _run_steps(self, batches: Iterator[Batch], first: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        """Takes the steps numbered `first` up to `end`, and returns the sums of `objective.losses` over some."""

        def take_step(step: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            progress = tf.cast(step, tf.float32) / (self.schedule.epochs * self.schedule.steps)
            joint = progress >= self._settings.pretraining_fraction
            # Counted back from the epoch's last step, so that divergence is seen before the epoch is saved.
            measure = tf.equal((-1 - step) % self.schedule.steps % _STEPS_PER_MEASUREMENT, 0)
            batch = next_batches(self._strategy, batches)
            gradients, losses = self._strategy.run(self._differentiate, (batch, joint, measure))
            rate = self._settings.learning_rate * (1 - progress)
            # A document can come twice in the batch that ends an epoch, but a replica's words are distinct.
            self.documents.descend(*self._combine(batch.rows, gradients.documents, distinct=False), rate)
            self.words.descend(*self._combine(batch.words, gradients.words, distinct=True), rate)
            self.contexts.descend(*self._combine(batch.context_words, gradients.contexts, distinct=True), rate)
            return step + 1, sums + self._strategy.reduce("SUM", losses, axis=None)

        return tf.while_loop(lambda step, _: step < end, take_step, (first, tf.zeros((3, 2))), parallel_iterations=1)[1]

    def _differentiate(self, batch: Batch, joint: tf.Tensor, measure: tf.Tensor) -> tuple[Vectors, tf.Tensor]:
        vectors = Vectors(
            _read_rows(self.documents.vectors, batch.rows),
            _read_rows(self.words.vectors, batch.words),
            _read_rows(self.contexts.vectors, batch.context_words),
        )
        losses = tf.cond(measure, lambda: objective.losses(batch, vectors, self._settings), lambda: tf.zeros((3, 2)))
        return objective.gradients(batch, vectors, self._settings, joint, on_cpu=self._on_cpu), losses

    def _combine(self, rows: tf.Tensor, gradients: tf.Tensor, *, distinct: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the distinct rows of all replicas and their summed gradients, so that all take the same step."""
        if self._strategy.num_replicas_in_sync > 1:
            rows, gradients = self._strategy.gather(rows, 0), self._strategy.gather(gradients, 0)
        else:
            (rows,) = self._strategy.experimental_local_results(rows)
            if distinct:
                return rows, gradients
        rows, targets = tf.unique(rows)
        return rows, objective.sum_rows(gradients, targets, tf.size(rows))
