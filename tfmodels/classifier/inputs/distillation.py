"""Distillation: a second set of records, with texts that another model has labelled among the training rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import shuffled
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel, read_metadata
from tfmodels.progress import progress_bar
from tfmodels.records import manifest, schema, shards
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import Prepared, records_key
from tfmodels.training.run_folder import RunFolder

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


def write_taught(prepared: Prepared, settings: ClassifierSettings, run: RunFolder) -> None:
    """Copies the training and validation records to lessons/, adding the unlabelled texts and the variants."""
    assert settings.teacher is not None
    corpus, preprocessor, records, folder = prepared.corpus, prepared.preprocessor, run.records, run.file("lessons")
    key = f"{records_key(corpus, settings)} {settings.variants} {read_metadata(settings.teacher)['files']}"
    if manifest.reuse_or_clear(folder, key):
        return

    random, unlabeled = np.random.default_rng(settings.seed), sorted(corpus.unlabeled)
    last = range(len(prepared.documents) - len(unlabeled), len(prepared.documents))
    documents = prepared.documents.take([*shuffled(corpus.train, settings.seed), *last])
    varied = (vary(documents, random) for _ in range(settings.variants))
    taught = [*unlabeled, *(" ".join(preprocessor.vocabulary.words[word] for word in ids) for ids in varied)]
    taught = [taught[place] for place in random.permutation(len(taught))]

    sources = (
        shards.read_shards(records, "train").as_numpy_iterator(),
        _taught_records(ServedModel(settings.teacher), taught, preprocessor),
    )
    turns = random.permutation(np.repeat([0, 1], [len(corpus.train), len(taught)]))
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


def _taught_records(teacher: ServedModel, texts: Sequence[str], preprocessor: Preprocessor) -> Iterator[bytes]:
    columns = [teacher.metadata["labels"].index(label) for label in preprocessor.labels]
    records = preprocessor.records(Rows(texts), preprocessor.encode(texts), range(len(texts)))
    with progress_bar("Teacher", len(texts), unit="text") as bar:
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            answers = teacher.run(texts[start : start + _ROWS_AT_ONCE], outputs=["probabilities"])["probabilities"]
            bar.update(len(answers))
            for targets in answers[:, columns]:
                yield schema.add_targets(next(records), targets)
