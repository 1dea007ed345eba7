"""Fitting a classifier to its records: the networks and linear models of each round, then their blend."""

import dataclasses
import itertools
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier.blend import DOUBT_FLOOR, DOUBT_POWER, LEAST_FAMILIARITY, Familiarity, blend_weights, mix
from tfmodels.classifier.calibration import Calibration, calibrate
from tfmodels.classifier.inputs.batches import BatchReader
from tfmodels.classifier.inputs.distillation import MOST_ENCODED, EncoderTeacher, ExportedTeacher, Teacher, write_taught
from tfmodels.classifier.inputs.states import EncodedTexts, write_states
from tfmodels.classifier.linear.models import LinearModels
from tfmodels.classifier.training.epochs import Epochs, Fit
from tfmodels.classifier.training.members import fit_members, member_logits
from tfmodels.classifier.training.rounds import Round, fold_rounds, held_out_rows, plan_rounds
from tfmodels.classifier.training.start import class_weights, make_start
from tfmodels.data.splits import shuffled
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.progress import timed
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ACCURATE_VECTORS, DEFAULT_VECTORS, ClassifierSettings
from tfmodels.text.pretrained import PretrainedVectors, load_pretrained
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import Prepared
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import chief_first

_log = logging.getLogger(__name__)

_COMMON_WORDS = 10_000
_LEAST_UNLABELED = 50
_ROWS_TO_CHOOSE_ON = 1000
_CLEAR_GAIN = 0.03  # in cross-entropy, for which the slower encoder is worth its time


@dataclass(frozen=True)
class Fitted:
    """A classifier that is ready to be written.

    Attributes:
        preprocessor: Its vocabulary, topics and labels.
        fits: Its networks, and how each was trained.
        linear: Its linear models, by their names in the blend.
        weights: The blend.
        familiarity: None unless it doubts unfamiliar texts.
        calibration: Its temperature and thresholds.
        pretrained: Its word vectors, if they are pretrained.
        contextual: The encoder whose states it reads in their place, if any.
        rounds: Which rows each fit learned from and held out.
        held_out: The outputs for those held-out rows, round by round and in the order of their numbers.
    """

    preprocessor: Preprocessor
    fits: list[Fit]
    linear: dict[str, Any]
    weights: dict[str, float]
    familiarity: Familiarity | None
    calibration: Calibration
    pretrained: PretrainedVectors | None
    contextual: ContextualVectors | None
    rounds: list[Round]
    held_out: dict[str, Any]


def fit_classifier(
    prepared: Prepared, settings: ClassifierSettings, run: RunFolder, strategy: tf.distribute.Strategy, board: Board
) -> Fitted:
    """Trains on the corpus's records, going on from the run's checkpoints. Every worker calls it."""
    with timed("word vectors"):
        pretrained = None
        if settings.vectors != "none" and not settings.contextual:
            pretrained = _load_vectors(prepared, settings.vectors, settings.vector_width)
            prepared = _with_common_words(prepared, pretrained) if settings.check_words else prepared
    corpus, vocabulary, labels = prepared.corpus, prepared.preprocessor.vocabulary, prepared.preprocessor.labels
    with timed("linear part"):
        linear = LinearModels(prepared, settings, class_weights(prepared, settings), pretrained)
    with timed("word vectors"):
        encoded = _choose_encoder(prepared, linear, settings, run) if settings.contextual else None
        if encoded:  # beside its states, these only start the topic embeddings and tell which words are real
            pretrained = _load_vectors(prepared, encoded.contextual.name, encoded.contextual.width)
        teacher = _choose_teacher(prepared, linear, pretrained, settings, run)
        start = make_start(prepared, pretrained, settings, taught=teacher is not None)
        probe = None
        if encoded:
            with chief_first(strategy):
                write_states(corpus, settings, encoded, run)
            probe = linear.probe(encoded.embed, np.arange(linear.truth.shape[0])) if linear.wanted else None

    epochs = Epochs(settings, start, strategy, run.checkpoints, board)
    rounds = plan_rounds(corpus, settings, len(labels))
    records = BatchReader(run.records, len(labels), settings.topics * settings.uses_topics, len(corpus.train))
    if encoded:  # such records are large, and were shuffled when they were written
        records = dataclasses.replace(records, folder=run.file("states"), shuffle_rows=2000)
    fits: list[Fit] = []
    parts: dict[str, list[np.ndarray]] = {"network": [np.zeros((0, len(labels)), np.float32)]}
    familiarity, shares = None, []
    for round_ in rounds:
        with timed("teacher"), chief_first(strategy):
            reader = _reader(round_, records, teacher, prepared, settings, run)
        with timed("steps"):
            fits = fit_members(epochs, round_, reader, fits if round_.name == "refit" else ())
        with timed("linear part"):
            models = linear.fit(round_.learned, probe)
        with timed("calibration"):
            if len(rows := round_.held_out):
                split, first = ("validation", len(corpus.train)) if len(corpus.validation) else ("train", 0)
                parts["network"].append(member_logits(epochs, records.only(split, rows - first)))
            for name, model in models.items():
                parts.setdefault(name, []).append(model.margins(rows))
            if settings.check_words:
                read = prepared.documents.take(np.append(round_.learned, prepared.unlabeled_rows if teacher else []))
                familiarity = Familiarity.of(read, vocabulary, pretrained.whole_words if pretrained else ())
            shares.append(familiarity.shares(prepared.documents.take(rows)) if familiarity else np.ones(len(rows), "f"))

    with timed("calibration"):
        scores = {name: np.concatenate(each) for name, each in parts.items()}
        blend, calibration, answers = _settle(scores, np.concatenate(shares), rounds, linear, prepared, settings)
    contextual = encoded.contextual if encoded else None
    return Fitted(
        prepared.preprocessor, fits, models, blend, familiarity, calibration, pretrained, contextual, rounds, answers
    )


def _settle(
    scores: dict[str, np.ndarray],
    familiar: np.ndarray,
    rounds: list[Round],
    linear: LinearModels,
    prepared: Prepared,
    settings: ClassifierSettings,
) -> tuple[dict[str, float], Calibration, dict[str, Any]]:
    """Returns the blend and the calibration that the held-out rows' scores call for, and those rows' outputs."""
    rows, multi_label = held_out_rows(rounds), prepared.corpus.multi_label
    truth, blend = linear.truth[rows], {"network": 1.0}
    if not multi_label:
        for part in scores.values():
            part *= np.maximum(familiar, DOUBT_FLOOR)[:, None] ** DOUBT_POWER
    if len(scores) > 1:
        blend = blend_weights(scores, truth, linear.weights[rows], multi_label=multi_label)[0]
    logits = mix(scores, blend)
    calibration = calibrate(logits, truth, linear.sample_weights[rows], settings, multi_label=multi_label)
    answers = calibration.answer(logits, prepared.preprocessor.labels, multi_label)
    answers["abstain"] |= familiar < LEAST_FAMILIARITY
    return blend, calibration, answers


def _reader(
    round_: Round,
    records: BatchReader,
    teacher: Teacher | None,
    prepared: Prepared,
    settings: ClassifierSettings,
    run: RunFolder,
) -> BatchReader:
    """Returns the records that a round trains on, having written those that its teacher adds."""
    train, reader = len(prepared.corpus.train), dataclasses.replace(records, rows=len(round_.learned))
    if round_.learned.max() >= train:
        aside = np.setdiff1d(np.arange(len(prepared.corpus.validation)), round_.learned - train)
        reader = dataclasses.replace(reader, splits=("train", "validation"), kept_aside=aside.tolist())
    elif len(round_.learned) < train and teacher is None:
        reader = dataclasses.replace(reader, kept_aside=round_.held_out.tolist())
    if teacher is None:
        return reader
    folder = run.file("folds", round_.name) if len(round_.learned) < train else run.file("lessons")
    write_taught(teacher, prepared, settings, round_, records.folder, folder)
    return dataclasses.replace(reader, folder=folder, rows=reader.rows + teacher.rows)


def _load_vectors(prepared: Prepared, source: str, width: int) -> PretrainedVectors:
    return PretrainedVectors(load_pretrained(source, prepared.preprocessor.vocabulary, width))


def _with_common_words(prepared: Prepared, pretrained: PretrainedVectors) -> Prepared:
    """Adds the language's common words to the vocabulary, so that what a new word needs is done ahead of time."""
    known = set(prepared.preprocessor.vocabulary.words)
    common = [word for word in itertools.islice(pretrained.whole_words, _COMMON_WORDS) if word not in known]
    return dataclasses.replace(prepared, preprocessor=prepared.preprocessor.with_words(common))


def _choose_encoder(
    prepared: Prepared, linear: LinearModels, settings: ClassifierSettings, run: RunFolder
) -> EncodedTexts:
    """Returns the encoder that is named, or else the one whose embeddings do better out of fold."""
    assert run.cache is not None
    if settings.vectors != "auto":
        return EncodedTexts(ContextualVectors(settings.vectors), settings, run.cache)
    sample = np.array(shuffled(prepared.corpus.train, settings.seed)[:_ROWS_TO_CHOOSE_ON], int)
    rounds = fold_rounds(prepared.corpus.train, sample, len(sample))
    quick, slow = (
        EncodedTexts(ContextualVectors(name), settings, run.cache) for name in (DEFAULT_VECTORS, ACCURATE_VECTORS)
    )
    losses = [linear.cross_fit(rounds, linear.probe(each.embed, sample))[1] for each in (quick, slow)]
    chosen = slow if losses[1] < losses[0] * (1 - _CLEAR_GAIN) else quick
    _log.info("The encoder is %s (out-of-fold losses: MiniLM %.3f, E5 %.3f).", chosen.contextual.name, *losses)
    return chosen


def _choose_teacher(
    prepared: Prepared,
    linear: LinearModels,
    pretrained: PretrainedVectors | None,
    settings: ClassifierSettings,
    run: RunFolder,
) -> Teacher | None:
    """Returns the teacher that is named; or an encoder, where there are enough unlabelled texts that it can read."""
    corpus = prepared.corpus
    if settings.teacher:
        return ExportedTeacher(prepared, settings.teacher, settings.variants)
    helpful = len(corpus.train) <= MOST_ENCODED and len(corpus.unlabeled) >= max(
        len(corpus.train) / 2, _LEAST_UNLABELED
    )
    english = pretrained is not None and pretrained.source == DEFAULT_VECTORS
    if not (settings.distill and helpful and english) or settings.contextual:
        return None
    assert run.cache is not None
    _log.info(
        "%s will label the unlabelled texts for the model to learn from; see the distill setting.", DEFAULT_VECTORS
    )
    encoded = EncodedTexts(ContextualVectors(DEFAULT_VECTORS), settings, run.cache)
    return EncoderTeacher(prepared, linear, encoded.embed, settings.seed)
