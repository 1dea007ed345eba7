"""Distillation: a second set of records, with texts that a teacher has labelled among the training rows."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.special

from tfmodels.classifier.blend import mix
from tfmodels.classifier.linear.models import Embed, LinearModels
from tfmodels.classifier.linear.probe import Probe
from tfmodels.classifier.training.rounds import Round, fold_rounds
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import shuffled
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel, read_metadata
from tfmodels.metrics import row_blocks
from tfmodels.progress import progress_bar
from tfmodels.records import manifest, schema, shards
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents
from tfmodels.topics.records import Prepared, records_key

MOST_ENCODED = 20_000
"""How many labelled rows, and how many unlabelled ones, an `EncoderTeacher` takes."""

_ROWS_TO_BLEND_ON = 1000
_REPLACED_SHARE = 0.2
_ROWS_AT_ONCE = 2048


def require_fitting_teacher(teacher: str, corpus: Corpus) -> None:
    """Raises `TfmodelsError` unless the export answers the same question as the corpus's labels do."""
    metadata = read_metadata(teacher)
    if metadata["kind"] != "classifier":
        raise TfmodelsError(f"--teacher must be a classifier, but {teacher} is a {metadata['kind']} model.")
    if metadata["multi_label"] != corpus.multi_label:
        raise TfmodelsError(f"--teacher: of {teacher} and {corpus.name}, only one is multi-label.")
    if unshared := set(metadata["labels"]) ^ {name for names in corpus.train.labels or () for name in names}:
        raise TfmodelsError(
            f"--teacher: {teacher} and {corpus.name} must have the same labels, but only one has "
            f"{listed(sorted(unshared))}. Train the teacher on this data first."
        )


class Teacher(Protocol):
    """A larger model, whose answers to further texts the small one learns from."""

    @property
    def key(self) -> str:
        """What its answers depend on, besides the corpus and the records."""

    @property
    def rows(self) -> int:
        """How many texts it answers."""

    def teach(self, learned: np.ndarray, random: np.random.Generator) -> tuple[Documents, Iterator[np.ndarray]]:
        """Returns texts and each one's probabilities, for a student that learns from these training rows."""


@dataclass(frozen=True)
class ExportedTeacher:
    """The export that `--teacher` names. It answers the unlabelled texts, and `variants` made-up ones."""

    prepared: Prepared
    path: str
    variants: int

    @property
    def key(self) -> str:
        """What its answers depend on."""
        return f"{self.variants} {read_metadata(self.path)['files']}"

    @property
    def rows(self) -> int:
        """How many texts it answers."""
        return len(self.prepared.corpus.unlabeled) + self.variants

    def teach(self, learned: np.ndarray, random: np.random.Generator) -> tuple[Documents, Iterator[np.ndarray]]:
        """Returns texts and each one's probabilities."""
        preprocessor, unlabeled = self.prepared.preprocessor, sorted(self.prepared.corpus.unlabeled)
        documents = self.prepared.documents.take([*learned, *self.prepared.unlabeled_rows])
        varied = (vary(documents, random) for _ in range(self.variants))
        texts = [*unlabeled, *(" ".join(preprocessor.vocabulary.words[word] for word in ids) for ids in varied)]
        texts = [texts[place] for place in random.permutation(len(texts))]
        return preprocessor.encode(texts), self._answer(texts)

    def _answer(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        model, labels = ServedModel(self.path), self.prepared.preprocessor.labels
        columns = [model.metadata["labels"].index(label) for label in labels]
        with progress_bar("Teacher", len(texts), unit="text") as bar:
            for start in range(0, len(texts), _ROWS_AT_ONCE):
                answers = model.run(texts[start : start + _ROWS_AT_ONCE], outputs=["probabilities"])["probabilities"]
                bar.update(len(answers))
                yield from answers[:, columns]


class EncoderTeacher:
    """The linear models, one of them on an encoder's sentence embeddings. They answer the unlabelled texts.

    Args:
        prepared: The corpus.
        linear: Its linear models.
        embed: The encoder.
        seed: For the choice of texts, where there are too many.
    """

    key = "encoder"

    def __init__(self, prepared: Prepared, linear: LinearModels, embed: Embed, seed: int):
        self._prepared, self._linear, self._embed = prepared, linear, embed
        self._train = np.array(shuffled(prepared.corpus.train, seed), int)
        self._taught = np.random.default_rng(seed).permutation(prepared.unlabeled_rows)[:MOST_ENCODED]
        self.rows = len(self._taught)

    @functools.cached_property
    def _probe(self) -> Probe:
        return self._linear.probe(self._embed, np.append(np.arange(self._linear.truth.shape[0]), self._taught))

    @functools.cached_property
    def _weights(self) -> dict[str, float]:
        corpus = self._prepared.corpus
        return self._linear.cross_fit(fold_rounds(corpus.train, self._train, _ROWS_TO_BLEND_ON), self._probe)[0]

    def teach(self, learned: np.ndarray, random: np.random.Generator) -> tuple[Documents, Iterator[np.ndarray]]:
        """Returns texts and each one's probabilities, from models that know no other rows' labels."""
        models, multi_label = self._linear.fit(learned, self._probe), self._prepared.corpus.multi_label

        def answers() -> Iterator[np.ndarray]:
            for block in row_blocks(self.rows, self._linear.truth.shape[1]):
                logits = mix(
                    {name: model.margins(self._taught[block]) for name, model in models.items()}, self._weights
                )
                yield from scipy.special.expit(logits) if multi_label else scipy.special.softmax(logits, axis=1)

        return self._prepared.documents.take(self._taught), answers()


def write_taught(
    teacher: Teacher, prepared: Prepared, settings: ClassifierSettings, round_: Round, records: str, folder: str
) -> None:
    """Copies the records that a round learns from and validates on to `folder`, adding those that `teacher` labels."""
    key = f"{records_key(prepared.corpus, settings)} {teacher.key}"
    if manifest.reuse_or_clear(folder, key):
        return
    random, learned = np.random.default_rng(settings.seed), round_.learned[round_.learned < len(prepared.corpus.train)]
    documents, answers = teacher.teach(learned, random)
    plain = prepared.preprocessor.records(Rows([""] * len(documents)), documents, range(len(documents)))
    wanted, stored = set(learned.tolist()), shards.read_shards(records, "train").as_numpy_iterator()
    sources = (
        (record for record in stored if schema.row_number(record) in wanted),
        map(schema.add_targets, plain, answers),
    )
    turns = random.permutation(np.repeat([0, 1], [len(learned), len(documents)]))
    shards.write_shards(folder, "train", (next(sources[turn]) for turn in turns))
    shards.write_shards(folder, "validation", shards.read_shards(records, "validation").as_numpy_iterator())
    manifest.write_manifest(folder, key, {})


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
