"""Fitting every model to the same rows, and deciding which rows each such fit learns from and holds out."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmodels.classifier.blend import Familiarity
from tfmodels.classifier.dataset import Dataset
from tfmodels.classifier.distillation import Teacher, distil
from tfmodels.classifier.linear import FOLDS, LinearPart
from tfmodels.classifier.trainer import TrainedNetwork, Trainer
from tfmodels.data.corpus import Part
from tfmodels.data.splits import Fold, deal_folds
from tfmodels.system.progress import timed
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.topics.dataset import Prepared, stored_order
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import chief_first

_log = logging.getLogger(__name__)

_HELD_OUT_ROWS, _HELD_OUT_CELLS = (
    20_000,
    5_000_000,
)  # the latter of rows times classes, whose logits are in memory at once
_HALF_LIFE, _LEAST_RECENCY = 0.1, 0.03  # A row's weight halves with each tenth of the rows that is later.
_CLEAR_GAIN = 0.03

Scores = dict[str, np.ndarray]


@dataclass(frozen=True)
class Ensemble:
    """The models that were fitted to one fold.

    Attributes:
        fold: The rows that they learned from, and those that they are judged on.
        members: The networks, and how each was trained.
        linear: The linear models, by their names in the blend.
        familiarity: None for a model that neither mends typos nor doubts unfamiliar texts.
        allowed: `Heads.allowed_pairs` of the rows that they learned from.
        scores: Each one's `[held-out rows, classes]` scores, by its name in the blend.
        blanked: The same with one feature blank, by its name, and under "" with all of them blank.
    """

    fold: Fold
    members: list[TrainedNetwork]
    linear: dict[str, Any]
    familiarity: Familiarity | None
    allowed: dict[str, np.ndarray]
    scores: Scores
    blanked: dict[str, Scores]


@dataclass
class EnsembleFitter:
    """Makes a run's fits: first those that are validated, then any backtest, and last the one to export.

    Attributes:
        favours_recent: Whether later rows weigh more, which the first fit decides.
    """

    prepared: Prepared
    public: np.ndarray
    pretrained: PretrainedVectors | None
    dataset: Dataset
    trainer: Trainer
    linear: LinearPart
    sentences: np.ndarray | None
    teacher: Teacher | None
    run: RunFolder
    favours_recent: bool = False

    def fit_with_held_out_rows(self) -> list[Ensemble]:
        """Fits to the training rows and holds out the validation rows; without any, cross-validates."""
        settings, train, validation = self.trainer.settings, self._rows(Part.TRAIN), self._rows(Part.VALIDATION)
        if not len(validation):
            wanted = settings.min_validation_rows if settings.validation_fraction else 0
            folds = deal_folds(self.prepared.corpus.rows, train, FOLDS, enough=wanted)
            return [self._fit(f"fold-{number}", fold) for number, fold in enumerate(folds, 1)]
        fold = Fold(train, np.sort(validation[: min(_HELD_OUT_ROWS, _HELD_OUT_CELLS // self.dataset.classes)]))
        if self.prepared.corpus.learned_later:
            # The export will know a class that is new among these rows, so they would set its threshold too high.
            fold = Fold(train, fold.held_out[~self.linear.unlearned(fold)])
            self.favours_recent = self._recency_helps(fold)
        return [self._fit("training", fold, stop_early=True)]

    def fit_backtest(self, trials: Sequence[Ensemble], known_tests: np.ndarray) -> Ensemble:
        """Fits to all that came before the test rows, and to the `known_tests` among those, and holds out the rest."""
        learned, tests = self._rows(Part.TRAIN, Part.VALIDATION), self._rows(Part.TEST)
        is_known = np.isin(tests, known_tests)
        fold = Fold(np.append(tests[is_known], learned), np.sort(tests[~is_known]))
        return self._fit(f"backtest-{len(fold.held_out)}", fold, like=self._validated(trials))

    def fit_final(self, trials: Sequence[Ensemble]) -> Ensemble:
        """Returns the ensemble to export: the one that was validated, unless there is more to learn from."""
        corpus, validation = self.prepared.corpus, self._rows(Part.VALIDATION)
        rows = self._rows(Part.TRAIN, *corpus.learned_later)
        if not len(validation):
            return self._fit("training", Fold(rows, rows[:0]))
        if self.trainer.settings.refit and not corpus.learned_later:
            known, labels = set(self.prepared.preprocessor.labels), corpus.rows.labels
            rows = np.append(rows, validation[[known.issuperset(labels[row]) for row in validation]])
        elif not corpus.learned_later and (not self.teacher or self.teacher.may_teach(trials[0].fold)):
            return trials[0]
        return self._fit("refit", Fold(rows, rows[:0]), like=self._validated(trials))

    def _validated(self, trials: Sequence[Ensemble]) -> Sequence[TrainedNetwork]:
        return trials[0].members if len(self.prepared.corpus.validation) else ()

    def _rows(self, *parts: Part) -> np.ndarray:
        """Returns the later parts first, since the linear models learn from only so many rows."""
        each = [stored_order(self.prepared.corpus, part, self.trainer.settings.seed) for part in reversed(parts)]
        return np.concatenate(each)

    def _recency_helps(self, fold: Fold) -> bool:
        if not self.linear.wanted or not len(fold.held_out):
            return False
        with timed("linear part"):
            even, recent = (self.linear.cross_fit([fold], None, each)[1] for each in (1.0, self._recency(fold.learned)))
        if helps := recent < even * (1 - _CLEAR_GAIN):
            _log.info("Recent rows weigh more, since that lowers the validation loss from %.3f to %.3f.", even, recent)
        return helps

    def _recency(self, rows: np.ndarray) -> np.ndarray:
        """Returns a factor for each row of the table. Those of `rows` average one, and a row with no date is old."""
        dates = np.nan_to_num(self.prepared.corpus.rows.dates, nan=-np.inf)
        later = 1 - np.searchsorted(np.sort(dates[rows]), dates, "right") / len(rows)
        factors = 0.5 ** (later / _HALF_LIFE) + _LEAST_RECENCY
        return factors / factors[rows].mean()

    def _fit(self, name: str, fold: Fold, *, stop_early: bool = False, like: Sequence[TrainedNetwork] = ()) -> Ensemble:
        """Fits every model to a fold. The networks train for as many epochs as those in `like`, if any."""
        prepared, settings = self.prepared, self.trainer.settings
        emphasis = self._recency(fold.learned) if self.favours_recent else 1.0
        held_out, read = self.dataset.select(fold.held_out), fold.learned
        learned = dataclasses.replace(self.dataset.select(fold.learned), weights=self.dataset.weights * emphasis)
        if self.teacher and self.teacher.may_teach(fold):
            with timed("teacher"), chief_first(self.trainer.strategy):
                learned = distil(self.teacher, prepared, settings, learned, self.run.file("distillation", name))
            read = np.append(read, prepared.corpus.numbers(Part.UNLABELED))
        with timed("steps"):
            members = self.trainer.fit(name, learned, held_out if stop_early else None, like)
        with timed("linear part"):
            linear = self.linear.fit(fold.learned, self.sentences, emphasis)
        with timed("calibration"):
            scores = {"network": self.trainer.logits(held_out)}
            scores |= {name: model.margins(fold.held_out) for name, model in linear.items()}
            names = prepared.preprocessor.features.names
            blanks = {"": names} | {name: [name] for name in names} if names else {}
            blanked = {key: self._without(blank, scores, held_out) for key, blank in blanks.items()}
            familiarity = None
            if settings.check_words:
                real_words = self.pretrained.whole_words if self.pretrained else ()
                documents, vocabulary = prepared.documents.blocks(read), prepared.preprocessor.vocabulary
                familiarity = Familiarity.of(documents, vocabulary, self.public, real_words)
        allowed = self.linear.heads.allowed_pairs(self.linear.truth[fold.learned])
        return Ensemble(fold, members, linear, familiarity, allowed, scores, blanked)

    def _without(self, blank: Sequence[str], scores: Scores, held_out: Dataset) -> Scores:
        features = self.prepared.preprocessor.features
        slots = ~np.isin(features.names, blank)[features.owners]
        silent = {name: 0 * part for name, part in scores.items() if name.partition(" ")[2] in blank}
        return scores | silent | {"network": self.trainer.logits(dataclasses.replace(held_out, slots=slots))}
