"""Fitting a classifier to its records: the networks and the linear models, then their blend and its calibration."""

import dataclasses
import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier.blend import LEAST_FAMILIARITY, blend_heads, doubt, mix
from tfmodels.classifier.calibration import Calibration, Goal, calibrate
from tfmodels.classifier.dataset import Dataset
from tfmodels.classifier.distillation import choose_teacher
from tfmodels.classifier.embeddings import initial_embeddings
from tfmodels.classifier.ensemble import Ensemble, EnsembleFitter, Scores
from tfmodels.classifier.heads import Heads
from tfmodels.classifier.linear import FOLDS, LinearPart
from tfmodels.classifier.trainer import Trainer
from tfmodels.data.corpus import Corpus, Part
from tfmodels.data.splits import Fold, deal_folds
from tfmodels.errors import TfmodelsError
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ACCURATE_VECTORS, DEFAULT_VECTORS, MULTILINGUAL_VECTORS, ClassifierSettings
from tfmodels.system.progress import timed
from tfmodels.text.cache import Cache
from tfmodels.text.encoder import EncodedTexts, SentenceEncoder, choose_encoder
from tfmodels.text.pieces import read_pieces
from tfmodels.text.pretrained import PretrainedVectors, load_pretrained
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.dataset import Prepared, Preprocessor, records_key, stored_order
from tfmodels.training import tfrecords
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import chief_first

_log = logging.getLogger(__name__)

_COMMON_WORDS = 10_000
_ROWS_TO_CHOOSE_ON = 1000
_CLEAR_GAIN = 0.03  # in cross-entropy, for which the slower encoder is worth its time


@dataclass(frozen=True)
class HeldOut:
    """What some fits answered for the rows that they did not learn from, fold by fold.

    Attributes:
        folds: Their rows.
        logits: `[rows, classes]`, before the temperature, by target.
        outputs: What a served model would give, by target.
        blanked: For each feature, the same as `outputs` with that one blank; under "", with all of them blank.
    """

    folds: list[Fold]
    logits: dict[str, np.ndarray]
    outputs: dict[str, dict[str, Any]]
    blanked: dict[str, dict[str, dict[str, Any]]] = dataclasses.field(default_factory=dict)

    @property
    def rows(self) -> np.ndarray:
        """Their numbers."""
        return np.concatenate([np.zeros(0, int), *(fold.held_out for fold in self.folds)])


@dataclass(frozen=True)
class Fitted:
    """A classifier that is ready to be written.

    Attributes:
        preprocessor: Its vocabulary and topics.
        shared: A flag for each word that two different texts have.
        public: A flag for each word that its export may hold: those, and the pretrained ones.
        heads: Its targets.
        pretrained: Its word vectors, if they are pretrained.
        encoder: The encoder whose states it reads in their place, if any.
        ensemble: Its models.
        blend: Their `[classes]` weights.
        calibrations: Each target's temperature and thresholds.
        validation: The answers that chose those two.
        backtest: The answers to the test rows, if the ensemble has gone on to learn from them.
    """

    preprocessor: Preprocessor
    shared: np.ndarray
    public: np.ndarray
    heads: Heads
    pretrained: PretrainedVectors | None
    encoder: SentenceEncoder | None
    ensemble: Ensemble
    blend: dict[str, np.ndarray]
    calibrations: dict[str, Calibration]
    validation: HeldOut
    backtest: HeldOut | None


@dataclass(frozen=True)
class Inherited:
    """What a model takes over from the version that it is to replace.

    Attributes:
        goals: By target, the goal for where the settings give none.
        known_tests: The numbers of the earliest test rows, if that version has learned from them. So does the backtest,
            which would otherwise lose to it by being older.
    """

    goals: Mapping[str, Goal] = dataclasses.field(default_factory=dict)
    known_tests: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))


def fit_classifier(
    prepared: Prepared,
    settings: ClassifierSettings,
    run: RunFolder,
    strategy: tf.distribute.Strategy,
    board: Board,
    inherited: Inherited | None = None,
) -> Fitted:
    """Trains on the corpus's records, going on from the run's checkpoints. Every worker calls it."""
    corpus, inherited = prepared.corpus, inherited or Inherited()
    heads = Heads.of(corpus, prepared.preprocessor)
    weights = _row_weights(corpus, heads, settings.class_weight)
    with timed("word vectors"):
        texts = corpus.select(Part.TRAIN, Part.UNLABELED).texts
        source = choose_encoder(texts) if settings.vectors == "auto" else settings.vectors
        prepared, pretrained, public = _add_word_vectors(prepared, source, settings)
    with timed("linear part"):
        linear = LinearPart(prepared, heads, weights, public, pretrained, settings, source == MULTILINGUAL_VECTORS)
    with timed("teacher"):
        teacher = choose_teacher(prepared, linear, pretrained, settings, run)
    with timed("word vectors"):
        labelled, topics = corpus.numbers(*corpus.labelled_parts), settings.topics * settings.uses_topics
        slots = np.ones(len(prepared.preprocessor.features.owners), bool)
        dataset = Dataset(run.records, len(heads.classes), topics, corpus.parts, weights, labelled, slots)
        encoder, sentences = None, None
        if settings.contextual:
            encoded = _best_encoder(prepared, source, linear, settings, run)
            encoder, key = encoded.encoder, tfrecords.make_key(records_key(corpus, settings), encoded.encoder.name)
            with chief_first(strategy):
                dataset = dataset.with_states(corpus, encoded, run.file("states"), key, settings.seed)
            sentences = linear.embed(encoded, labelled) if linear.wanted else None
            # Beside its states, its word vectors only start the topic embeddings and tell which words are real.
            pretrained = load_pretrained(encoder.name, prepared.preprocessor.vocabulary, encoder.width)
        embeddings = initial_embeddings(prepared, pretrained, public, teacher is not None, settings)

    trainer = Trainer(settings, heads, embeddings, prepared.preprocessor.features, strategy, run.checkpoints, board)
    fitter = EnsembleFitter(prepared, public, pretrained, dataset, trainer, linear, sentences, teacher, run)
    trials = fitter.fit_with_held_out_rows()
    backtest = fitter.fit_backtest(trials, inherited.known_tests) if Part.TEST in corpus.learned_later else None
    final = fitter.fit_final(trials)
    with timed("calibration"):
        goal = Goal(settings.target_precision, settings.coverage)
        goals = {name: goal if goal.given else inherited.goals.get(name, goal) for name in heads.targets}
        judge = _Judge(prepared, linear, trials or [final], weights, goals)
        validation = judge.answer(trials or [final])
    return Fitted(
        preprocessor=prepared.preprocessor,
        shared=prepared.spread.shared,
        public=public,
        heads=heads,
        pretrained=pretrained,
        encoder=encoder,
        ensemble=final,
        blend=judge.blend,
        calibrations={name: judge.with_coverage(name, validation) for name in heads.targets},
        validation=validation,
        backtest=judge.answer([backtest]) if backtest else None,
    )


class _Judge:
    """Fits the blend and each target's calibration to some fits' held-out rows, and then answers as the export will."""

    def __init__(
        self,
        prepared: Prepared,
        linear: LinearPart,
        trials: Sequence[Ensemble],
        weights: np.ndarray,
        goals: Mapping[str, Goal],
    ):
        self._prepared, self._heads = prepared, linear.heads
        rows = np.concatenate([each.fold.held_out for each in trials])
        truth, self._known = linear.truth[rows], self._heads.known(linear.truth[rows])
        self.blend = {"network": np.ones(len(self._heads.classes), np.float32)}
        if len(trials[0].scores) > 1:
            # A row of a class that its fold never learned would teach the blend to distrust every model.
            counted = weights[rows] * ~np.concatenate([linear.unlearned(each.fold) for each in trials])
            # It must suit callers who know no feature too.
            cases = [(each, each.scores) for each in trials] + [(e, e.blanked[""]) for e in trials if e.blanked]
            doubted = [self._doubted(*case) for case in cases]
            parts = {name: np.concatenate([scores[name] for scores in doubted]) for name in doubted[0]}
            again = np.tile(np.arange(len(rows)), len(cases) // len(trials))
            self.blend = blend_heads(parts, self._heads, truth[again], counted[again])[0]
        own_weights = np.fromiter(prepared.corpus.rows.take(rows).weights, float)
        logits = self._choose(trials, None)[0]
        self._calibrations = {
            name: calibrate(logits[name], target, truth[:, span], own_weights * self._known[name], goals[name])
            for (name, target), span in zip(self._heads.targets.items(), self._heads.spans.values(), strict=True)
        }

    def answer(self, trials: Sequence[Ensemble]) -> HeldOut:
        """Returns some fits' answers."""
        logits, outputs = self._outputs(trials, None)
        blanked = {name: self._outputs(trials, name)[1] for name in trials[0].blanked}
        return HeldOut([each.fold for each in trials if len(each.fold.held_out)], logits, outputs, blanked)

    def with_coverage(self, name: str, validation: HeldOut) -> Calibration:
        """Returns a target's calibration, with the share of its validation rows that it answers."""
        abstain = validation.outputs[name]["abstain"][self._known[name]]
        return dataclasses.replace(
            self._calibrations[name], coverage=1 - float(abstain.mean()) if len(abstain) else None
        )

    def _outputs(self, trials: Sequence[Ensemble], blank: str | None) -> tuple[Scores, dict[str, dict[str, Any]]]:
        logits, unlabelled = self._choose(trials, blank)
        unfamiliar = np.concatenate([self._familiarity(each) for each in trials]) < LEAST_FAMILIARITY
        outputs: dict[str, dict[str, Any]] = {}
        for name in self._heads.broad_first:
            own = outputs[name] = self._calibrations[name].answer(logits[name], self._heads.targets[name])
            own["label"][unlabelled[name]] = ""
            own["abstain"] |= unfamiliar | unlabelled[name]
            if name in self._heads.broader:
                own["abstain"] |= outputs[self._heads.broader[name]]["abstain"]
        return logits, {name: outputs[name] for name in self._heads.targets}

    def _choose(self, trials: Sequence[Ensemble], blank: str | None) -> tuple[Scores, Scores]:
        """Returns by target the logits, and flags for the rows that get no label."""
        mixed = (mix(self._doubted(e, e.scores if blank is None else e.blanked[blank]), self.blend) for e in trials)
        each = [self._heads.choose(tf.constant(x, tf.float32), e.allowed) for x, e in zip(mixed, trials, strict=True)]
        logits, labels = ({name: np.concatenate([c[name][side] for c in each]) for name in each[0]} for side in (0, 1))
        return logits, {name: labels[name] == logits[name].shape[1] for name in logits}

    def _doubted(self, ensemble: Ensemble, scores: Scores) -> Scores:
        factors = doubt(self._familiarity(ensemble), self._heads)
        return {name: part * factors for name, part in scores.items()}

    def _familiarity(self, ensemble: Ensemble) -> np.ndarray:
        if ensemble.familiarity is None:
            return np.ones(len(ensemble.fold.held_out), np.float32)
        return np.concatenate(
            [*map(ensemble.familiarity.shares, self._prepared.documents.blocks(ensemble.fold.held_out))]
        )


def _best_encoder(
    prepared: Prepared, source: str, linear: LinearPart, settings: ClassifierSettings, run: RunFolder
) -> EncodedTexts:
    """Returns the encoder `source`, unless that was chosen for English and E5's embeddings do better out of fold."""
    corpus, preprocessor = prepared.corpus, prepared.preprocessor
    names = (source, ACCURATE_VECTORS) if (settings.vectors, source) == ("auto", DEFAULT_VECTORS) else (source,)
    reading, vocabulary = (preprocessor.tokenizer, Cache(run.cache)), preprocessor.vocabulary
    choices = [
        EncodedTexts(SentenceEncoder(name, vocabulary), *reading, opening=settings.opening, by_token=True)
        for name in names
    ]
    if len(choices) == 1:
        return choices[0]
    sample = stored_order(corpus, Part.TRAIN, settings.seed)[:_ROWS_TO_CHOOSE_ON]
    folds = deal_folds(corpus.rows, sample, FOLDS)
    losses = [linear.cross_fit(folds, linear.embed(each, sample))[1] for each in choices]
    chosen = choices[int(losses[1] < losses[0] * (1 - _CLEAR_GAIN))]
    _log.info("The encoder is %s (out-of-fold losses: MiniLM %.3f, E5 %.3f).", chosen.encoder.name, *losses)
    return chosen


def _row_weights(corpus: Corpus, heads: Heads, class_weight: str) -> np.ndarray:
    """Returns each row's own weight times the largest among its labels'. Those of the training rows average one."""
    weights, train = np.fromiter(corpus.rows.weights, float), corpus.numbers(Part.TRAIN)
    if not weights[train].any():
        raise TfmodelsError("Every training row has a weight of zero.")
    if class_weight == "balanced":
        truth = next(iter(heads.targets.values())).flags(corpus.rows.labels)
        by_class = 1 / truth[corpus.numbers(Part.TRAIN, *corpus.learned_later)].sum(axis=0)
        weights *= np.maximum((truth * by_class).max(axis=1).toarray().ravel(), by_class.min())
    return weights / weights[train].mean()


def _add_word_vectors(
    prepared: Prepared, source: str, settings: ClassifierSettings
) -> tuple[Prepared, PretrainedVectors | None, np.ndarray]:
    """Returns the corpus with any common words added, its word vectors, and flags for the public words."""
    pretrained, entries = None, set()
    if settings.contextual:  # the two English encoders have one vocabulary
        entries = set(read_pieces(source).words())
    elif source != "none":
        pretrained = load_pretrained(source, prepared.preprocessor.vocabulary, settings.vector_width)
        entries, known = set(pretrained.entries), set(prepared.preprocessor.vocabulary.words)
        if settings.check_words:  # so that what a common new word needs is done ahead of time
            common = [word for word in itertools.islice(pretrained.whole_words, _COMMON_WORDS) if word not in known]
            prepared = prepared.with_words(common)
    public = prepared.spread.shared | [word in entries for word in prepared.preprocessor.vocabulary.words]
    public[UNKNOWN] = True
    return prepared, pretrained, public
