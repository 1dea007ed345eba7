"""Distillation: a second set of records, with texts that a teacher has labelled among the training rows."""

import dataclasses
import functools
import logging
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from tfmodels.classifier.blend import mix
from tfmodels.classifier.dataset import Dataset
from tfmodels.classifier.lessons import Lessons, needs_lessons
from tfmodels.classifier.linear import FOLDS, LinearPart
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.splits import Fold, deal_folds, related
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, inputs_of
from tfmodels.exports.profile import SeenTexts
from tfmodels.scoring.metrics import row_blocks
from tfmodels.settings import DEFAULT_VECTORS, MULTILINGUAL_VECTORS, ClassifierSettings
from tfmodels.system.progress import progress_bar
from tfmodels.text.cache import Cache
from tfmodels.text.documents import Documents
from tfmodels.text.encoder import EncodedTexts, SentenceEncoder
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.topics.dataset import Prepared, stored_order
from tfmodels.training import tfrecords
from tfmodels.training.run_folder import RunFolder

_log = logging.getLogger(__name__)

_MOST_ENCODED = 20_000  # labelled rows, and as many unlabelled ones
_LEAST_UNLABELED = 50
_ROWS_TO_BLEND_ON = 1000
_REPLACED_SHARE = 0.2
_ROWS_AT_ONCE = 2048


class Teacher(Protocol):
    """A larger model, whose answers to further texts the small one learns from.

    Attributes:
        key: What its answers depend on, besides the corpus and the settings.
        rows: How many texts it answers.
    """

    key: object
    rows: int

    def may_teach(self, fold: Fold) -> bool:
        """Whether a student of it can be judged on the fold's held-out rows."""

    def teach(self, learned: np.ndarray, random: np.random.Generator) -> tuple[Documents, Iterator[np.ndarray]]:
        """Returns texts and each one's probabilities, for a student that learns from the rows with these numbers."""


def choose_teacher(
    prepared: Prepared,
    linear: LinearPart,
    pretrained: PretrainedVectors | None,
    settings: ClassifierSettings,
    run: RunFolder,
) -> Teacher | None:
    """Returns the networks' teacher: the one that is named, or an encoder where there are enough unlabelled texts.

    Where labels are few, it also has the linear part learn from that encoder.
    """
    if settings.teacher:
        return ExportedTeacher(prepared, ServedModel(settings.teacher), settings.variants)
    if not (settings.distill and pretrained and pretrained.source in (DEFAULT_VECTORS, MULTILINGUAL_VECTORS)):
        return None
    labelled, unlabeled = len(prepared.corpus.train), len(prepared.corpus.unlabeled)
    has_texts = labelled <= _MOST_ENCODED and unlabeled >= max(labelled / 2, _LEAST_UNLABELED)
    # In other languages, the model on the pieces' vectors already brings what lessons would.
    gives_lessons = linear.wanted and pretrained.source == DEFAULT_VECTORS and needs_lessons(prepared)
    if not (has_texts or gives_lessons):
        return None
    _log.info("The model will also learn from the encoder %s; see the distill setting.", pretrained.source)
    encoder = SentenceEncoder(pretrained.source, prepared.preprocessor.vocabulary)
    encoded = EncodedTexts(encoder, prepared.preprocessor.tokenizer, Cache(run.cache), opening=settings.opening)
    if gives_lessons:
        linear.learn_from(encoded, Lessons.make(prepared, encoded, settings.seed))
    return EncoderTeacher(prepared, linear, encoded, settings.seed) if has_texts else None


def check_teacher(path: str, corpus: Corpus) -> Corpus:
    """Sees that an export answers the question of a split corpus. Returns that without the test rows that it knows."""
    metadata = (teacher := ServedModel(path)).metadata
    if teacher.kind != "classifier":
        raise TfmodelsError(f"--teacher must be a classifier, but {path} is a {teacher.kind} model.")
    if metadata["multi_label"] != corpus.multi_label:
        raise TfmodelsError(f"--teacher: of {path} and {corpus.name}, only one is multi-label.")
    if unshared := set(metadata["labels"]) ^ set(corpus.train.classes):
        raise TfmodelsError(
            f"--teacher: {path} and {corpus.name} must have the same labels, but only one has "
            f"{listed(sorted(unshared))}. Train the teacher on this data first."
        )
    if Part.TEST in corpus.learned_later:  # `may_teach` keeps it out of a backtest on rows that it knows.
        return corpus
    if (learned := SeenTexts.read(teacher)) is None:
        warn(f"{path} does not record which rows it trained on. Any test rows among them flatter its student.")
        return corpus
    if len(known := corpus.numbers(Part.TEST)[related(corpus.test, learned.trained_on(corpus.test.texts))]):
        warn(f"Left out {counted(len(known), 'test row')} that the teacher trained on.")
    return corpus.moved(known, Part.UNUSED)


class ExportedTeacher:
    """The export that `--teacher` names. It answers the unlabelled texts, and `variants` made-up ones."""

    def __init__(self, prepared: Prepared, model: ServedModel, variants: int):
        self._prepared, self._model, self._variants = prepared, model, variants
        self.key: object = model.metadata["files"]
        self.rows = len(prepared.corpus.unlabeled) + variants

    def may_teach(self, fold: Fold) -> bool:
        """Whether it has trained on none of the held-out rows, whose labels it would pass on."""
        learned, texts = SeenTexts.read(self._model), self._prepared.corpus.rows.take(fold.held_out).texts
        return not texts or (learned is not None and not learned.trained_on(texts).any())

    def teach(self, learned: np.ndarray, random: np.random.Generator) -> tuple[Documents, Iterator[np.ndarray]]:
        """Returns texts and each one's probabilities."""
        corpus, preprocessor = self._prepared.corpus, self._prepared.preprocessor
        documents = self._prepared.documents.take([*learned, *stored_order(corpus, Part.UNLABELED, 0)])
        varied = (vary(documents, random) for _ in range(self._variants))
        made_up = (" ".join(preprocessor.vocabulary.words[word] for word in ids) for ids in varied)
        texts = [*sorted(corpus.unlabeled.texts), *made_up]
        texts = [texts[place] for place in random.permutation(len(texts))]
        return preprocessor.encode(texts), self._answer(texts)

    def _answer(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        columns = [self._model.metadata["labels"].index(label) for label in self._prepared.preprocessor.labels]
        with progress_bar("Teacher", len(texts), unit="text") as bar:
            for start in range(0, len(texts), _ROWS_AT_ONCE):
                answers = self._model.run(
                    inputs_of(self._model, Rows(texts[start : start + _ROWS_AT_ONCE])), outputs=["probabilities"]
                )
                bar.update(len(answers["probabilities"]))
                yield from answers["probabilities"][:, columns]


class EncoderTeacher:
    """The linear models, one of them on an encoder's sentence embeddings. They answer the unlabelled texts."""

    def __init__(self, prepared: Prepared, linear: LinearPart, encoded: EncodedTexts, seed: int):
        self._prepared, self._linear, self._encoded, self._seed = prepared, linear, encoded, seed
        self._taught = stored_order(prepared.corpus, Part.UNLABELED, seed)[:_MOST_ENCODED]
        self.key: object = encoded.encoder.name
        self.rows = len(self._taught)

    @functools.cached_property
    def _sentences(self) -> np.ndarray:
        labelled = self._prepared.corpus.numbers(*self._prepared.corpus.labelled_parts)
        return self._linear.embed(self._encoded, np.append(labelled, self._taught))

    @functools.cached_property
    def _blend(self) -> dict[str, np.ndarray]:
        corpus = self._prepared.corpus
        folds = deal_folds(corpus.rows, stored_order(corpus, Part.TRAIN, self._seed), FOLDS, enough=_ROWS_TO_BLEND_ON)
        return self._linear.cross_fit(folds, self._sentences)[0]

    def may_teach(self, fold: Fold) -> bool:
        """It always may, since it is fitted anew to the student's own rows."""
        return True

    def teach(self, learned: np.ndarray, random: np.random.Generator) -> tuple[Documents, Iterator[np.ndarray]]:
        """Returns texts and each one's probabilities."""
        models, target = self._linear.fit(learned, self._sentences), self._linear.heads

        def answers() -> Iterator[np.ndarray]:
            for block in row_blocks(self.rows, len(target.classes)):
                scores = {name: model.margins(self._taught[block]) for name, model in models.items()}
                yield from target.probabilities(mix(scores, self._blend))

        return self._prepared.documents.take(self._taught), answers()


def distil(teacher: Teacher, prepared: Prepared, settings: ClassifierSettings, rows: Dataset, folder: str) -> Dataset:
    """Returns a dataset in `folder` that mixes some labelled rows with the texts that `teacher` labels."""
    first, size = len(rows.parts), len(rows.parts) + teacher.rows
    key = tfrecords.make_key(prepared.corpus.fingerprint, dataclasses.asdict(settings), teacher.key)
    if not tfrecords.reuse_or_clear(folder, key):
        random = np.random.default_rng(settings.seed)
        documents, answers = teacher.teach(rows.numbers, random)
        plain = prepared.preprocessor.records(range(first, size), [documents], Rows([""] * teacher.rows))
        sources = rows.records().as_numpy_iterator(), map(tfrecords.add_targets, plain, answers)
        turns = random.permutation(np.repeat([0, 1], [len(rows), teacher.rows]))
        tfrecords.write_shards(folder, "train", (next(sources[turn]) for turn in turns))
        tfrecords.write_manifest(folder, key, {})
    numbers, parts = np.append(rows.numbers, np.arange(first, size)), np.full(size, Part.UNUSED)
    parts[numbers] = Part.TRAIN
    weights = np.append(rows.weights, np.ones(teacher.rows))
    return dataclasses.replace(rows, folder=folder, parts=parts, weights=weights, numbers=numbers)


def vary(documents: Documents, random: np.random.Generator) -> np.ndarray:
    """Returns the ids of a new text: the start of one joined to the end of another, or one with some words replaced."""
    first, second = (
        documents.ids[documents.offsets[row] : documents.offsets[row + 1]]
        for row in random.integers(len(documents), size=2)
    )
    if random.random() < 0.5:
        cut = random.uniform(0.2, 0.8)
        return np.concatenate([first[: round(cut * len(first))], second[round(cut * len(second)) :]])
    return np.where(random.random(len(first)) < _REPLACED_SHARE, random.choice(documents.ids, len(first)), first)
