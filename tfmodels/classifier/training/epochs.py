"""The epochs of one fit: validation, early stopping, checkpoints and logs."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier.calibration import fit_temperature
from tfmodels.classifier.inputs.batches import BatchReader
from tfmodels.classifier.network import Member
from tfmodels.classifier.training.rounds import most_held_out
from tfmodels.classifier.training.start import Start
from tfmodels.classifier.training.step import Trainer
from tfmodels.errors import TfmodelsError
from tfmodels.progress import progress_bar, timed
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ClassifierSettings
from tfmodels.training.checkpoints import Checkpoint
from tfmodels.training.replicas import input_context
from tfmodels.training.strategy import agree

_STEPS_PER_AVERAGE = 25
_MIN_STEPS = 300  # before this, a handful of validation rows would stop a small model that has hardly begun
_FIXED_EPOCHS, _STEPS_PER_CLASS = 12, 6
_TRAINING_PER_SAVING = 20
_MIN_GAIN = 0.002
_DIVERGED = 50


@dataclass(frozen=True)
class Fit:
    """A trained network, each epoch's losses and accuracies, and the epoch (from 1) whose weights it has."""

    member: Member
    history: list[dict[str, float]]
    best_epoch: int


@dataclass
class Epochs:
    """What all the fits of a run share."""

    settings: ClassifierSettings
    start: Start
    strategy: tf.distribute.Strategy
    checkpoints: str
    board: Board

    def __post_init__(self) -> None:
        self._trainers: dict[str, Trainer] = {}

    def fixed_epochs(self, rows: int) -> int:
        """Returns the epochs for a fit that no validation rows will stop. Averaging makes a few too many harmless."""
        if not (self.settings.validation_fraction and self.settings.min_validation_rows):
            return self.settings.epochs
        steps = max(_MIN_STEPS / 2, _STEPS_PER_CLASS * len(self.start.class_weights))
        return min(max(_FIXED_EPOCHS, math.ceil(steps * self._batch_size(rows) / rows)), self.settings.epochs)

    def logits(self, level: str, batches: tf.data.Dataset) -> np.ndarray:
        """Returns the logits of the level's latest network, in the order of the rows' numbers."""
        logits, _, _, rows = self._trainers[level].predict(batches)
        return logits[np.argsort(rows)]

    def fit(self, name: str, level: str, reader: BatchReader, epochs: int, *, validate: bool) -> Fit:
        """Trains one network for at most `epochs`, going on from the checkpoint called `name` if there is one.

        The network is valid until the next fit of the same level.
        """
        if level in self._trainers:
            self._trainers[level].reset()
        else:
            with timed("tracing"):
                self._trainers[level] = Trainer(self.settings, level, self.start, self.strategy)
        trainer = self._trainers[level]
        checkpoint = Checkpoint(self.checkpoints, name, trainer.variables, self.strategy)
        state = checkpoint.restore() or {}
        history = json.loads(str(state.pop("history", "[]")))
        best = [state[f"best_{index}"] for index in range(len(state))]

        size = self._batch_size(reader.rows)
        steps = math.ceil(reader.rows / size)
        remaining = range(len(history), epochs)
        context, seed = input_context(self.strategy), self.settings.seed
        batches = iter(reader.training(context, batch_size=size, steps=steps, epochs=remaining, seed=seed))
        validation = reader.whole("validation", most_held_out(reader.classes)) if validate else None
        next_save = 0.0

        def finished() -> bool:
            return len(history) >= epochs or len(history) - _best_epoch(history, steps) >= self.settings.patience

        with progress_bar(name.capitalize(), epochs * steps, unit="step", initial=len(history) * steps) as bar:
            while not finished():
                scores = self._train_epoch(trainer, batches, len(history), steps, bar)
                history.append(scores if validation is None else {**scores, **self._validate(trainer, validation)})
                if _best_epoch(history, steps) == len(history):
                    best = [weight.numpy() for weight in trainer.kept]
                if (now := time.perf_counter()) >= next_save or finished():
                    kept = {f"best_{n}": value for n, value in enumerate(best)}
                    checkpoint.save({"history": json.dumps(history), **kept})
                    next_save = now + _TRAINING_PER_SAVING * (time.perf_counter() - now)
                self.board.scalars({f"{name}/{key}": value for key, value in history[-1].items()}, len(history))
                shown = "validation_accuracy" if validate else "accuracy"
                bar.set_postfix_str(f"epoch {len(history)}, {shown.replace('_', ' ')} {history[-1][shown]:.1%}", False)
            bar.total = bar.n
        for weight, value in zip(trainer.kept, best, strict=True):
            weight.assign(value)
        return Fit(trainer.member(), history, _best_epoch(history, steps))

    def _batch_size(self, rows: int) -> int:
        """Returns the global batch size: smaller for little data, and a multiple of the number of replicas."""
        small = 300 if self.settings.min_validation_rows else 1000  # folds multiply the cost of small steps
        size = self.settings.batch_size or (16 if rows < small else 32 if rows < 4000 else 64)
        return math.ceil(size / self.strategy.num_replicas_in_sync) * self.strategy.num_replicas_in_sync

    def _train_epoch(self, trainer: Trainer, batches: Any, epoch: int, steps: int, bar: Any) -> dict[str, float]:
        classes = len(self.start.class_weights)
        guessing = classes * math.log(2) if self.start.multi_label else math.log(classes)
        sums, started = np.zeros(4), time.perf_counter()
        for first in range(epoch * steps, (epoch + 1) * steps, _STEPS_PER_AVERAGE):
            stretch = range(first, min(first + _STEPS_PER_AVERAGE, (epoch + 1) * steps))
            sums += trainer.run(batches, stretch)
            if not sums[0] <= _DIVERGED * guessing * sums[1]:
                raise TfmodelsError(
                    f"Training diverged in epoch {epoch + 1}: the loss is {sums[0] / sums[1]:.3g}. Nothing was "
                    f"exported. Lower the rate, now {self.settings.learning_rate:g}, with --set learning_rate=X."
                )
            # Polynomial-decay averaging (Shamir and Zhang, 2013): mostly the last third of the steps so far.
            trainer.follow(min(3 * len(stretch) / stretch.stop, 1) if self.settings.average_weights else 1)
            bar.update(len(stretch))
        loss, weight, right, rows = sums.tolist()
        return {"loss": loss / max(weight, 1e-9), "accuracy": right / rows, "seconds": time.perf_counter() - started}

    def _validate(self, trainer: Trainer, batches: tf.data.Dataset) -> dict[str, float]:
        logits, truth, weights, _ = trainer.predict(batches)
        multi_label = self.start.multi_label
        # The export is calibrated, so growing overconfidence is no reason to stop.
        _, loss = fit_temperature(logits, truth, weights + 1e-9, multi_label=multi_label)
        right = ((logits > 0) == truth).all(axis=1) if multi_label else truth[np.arange(len(truth)), logits.argmax(1)]
        return {"validation_loss": agree(self.strategy, loss), "validation_accuracy": float(right.mean())}


def _best_epoch(history: list[dict[str, float]], steps: int) -> int:
    """Returns the last epoch that clearly lowered the validation loss."""
    best, lowest = 0, math.inf
    for epoch, scores in enumerate(history, 1):
        if "validation_loss" not in scores or epoch * steps < _MIN_STEPS:
            best = epoch
        elif scores["validation_loss"] < lowest * (1 - _MIN_GAIN):
            best, lowest = epoch, scores["validation_loss"]
    return best
