"""From texts to TFRecords: the vocabulary, the topic model, and the records that they produce."""

import dataclasses
import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmodels.btm.coherence import coherence
from tfmodels.btm.parameters import TopicModel
from tfmodels.btm.sampler import Sampler
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError
from tfmodels.records import files, manifest, schema, shards
from tfmodels.reports.progress import progress_bar
from tfmodels.settings import TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary, index_texts

_log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")

_CHUNK_ROWS = 20_000
_LIKELIHOOD_DOCUMENTS = 2000


@dataclass(frozen=True)
class Preprocessor:
    """All that is fitted before the network, and that turns rows into records.

    Attributes:
        vocabulary: The words of the training, unlabelled and validation texts. Validation words are there only so
            that they can have their pretrained vectors, as new words do when served.
        topic_model: Fitted on the training and unlabelled texts; None if the network uses no topics.
        labels: The names of the training classes, in the order of their ids.
        max_tokens: Where texts are cut.
        topics: For people to read: each topic's "top_words" and "coherence", and the "log_likelihood" by sweep.
    """

    vocabulary: Vocabulary
    topic_model: TopicModel | None
    labels: Sequence[str]
    max_tokens: int
    topics: dict[str, Any]

    def records(self, rows: Rows, numbers: Sequence[int] | None = None) -> Iterator[bytes]:
        """Yields the records of the rows with these `numbers`, or of all. A label unseen in training gets no id."""
        label_ids = {label: position for position, label in enumerate(self.labels)}
        numbers = range(len(rows)) if numbers is None else numbers
        for start in range(0, len(numbers), _CHUNK_ROWS):
            chunk_numbers = numbers[start : start + _CHUNK_ROWS]
            chunk = rows.take(chunk_numbers)
            documents = self.vocabulary.encode(chunk.texts, self.max_tokens)
            topics = self.topic_model.transform(documents) if self.topic_model else [None] * len(chunk)
            for place, (number, ids) in enumerate(zip(chunk_numbers, documents, strict=True)):
                labels = [label_ids[name] for name in chunk.labels[place] if name in label_ids] if chunk.labels else []
                yield schema.serialize(number, ids, labels, topics[place], chunk.weights[place] if chunk.weights else 1)

    def save(self, folder: str, key: str = "") -> None:
        """Writes the preprocessor beside finished records, and so marks them as whole. `key` is for `prepare`."""
        arrays = {
            "counts": self.vocabulary.counts,
            **(dataclasses.asdict(self.topic_model) if self.topic_model else {}),
        }
        files.write_arrays(os.path.join(folder, "topic_model.npz"), arrays)
        files.write_bytes(os.path.join(folder, "words.txt"), "\n".join(self.vocabulary.words).encode())
        manifest.write_manifest(folder, key, {"labels": self.labels, "max_tokens": self.max_tokens, **self.topics})

    @classmethod
    def load(cls, folder: str) -> "Preprocessor":
        """Reads what `save` wrote."""
        content, arrays = manifest.read_manifest(folder), files.read_arrays(os.path.join(folder, "topic_model.npz"))
        words = files.read_bytes(os.path.join(folder, "words.txt")).decode().split("\n")
        model = TopicModel(arrays["theta"], arrays["phi"], int(arrays["window"])) if "phi" in arrays else None
        topics = {name: content[name] for name in ("top_words", "coherence", "log_likelihood") if model}
        return cls(Vocabulary(words, arrays["counts"]), model, content["labels"], content["max_tokens"], topics)


def fit_preprocessor(corpus: Corpus, settings: TopicSettings) -> Preprocessor:
    """Fits the vocabulary and the topic model of a corpus that has been split."""
    # Rows go in an order of their own, so that neither a sorted file nor a shuffled one changes the result.
    learned = [corpus.train.texts[row] for row in shuffled(corpus.train, settings.seed)] + sorted(corpus.unlabeled)
    vocabulary, documents = index_texts(
        [*learned, *corpus.validation.texts], max_tokens=settings.max_tokens, max_vocabulary=settings.max_vocabulary
    )
    documents = documents.head(len(learned))
    if not len(documents.ids):
        raise TfmodelsError(f"The training texts of {corpus.name} hold no words. Is --text-column right?")
    labels = sorted({name for names in corpus.train.labels or () for name in names})
    model, topics = _fit_topics(documents, vocabulary, settings) if settings.uses_topics else (None, {})
    return Preprocessor(vocabulary, model, labels, settings.max_tokens, topics)


def prepare(corpus: Corpus, settings: TopicSettings, folder: str) -> Preprocessor:
    """Fits the preprocessor and writes every split's records into `folder`, unless they are already there."""
    key = records_key(corpus, settings)
    if manifest.reuse_or_clear(folder, key):
        _log.info("Reusing the records and the topic model in %s.", folder)
        return Preprocessor.load(folder)
    preprocessor = fit_preprocessor(corpus, settings)
    for split in SPLITS:
        rows: Rows = getattr(corpus, split)
        # Training rows are stored shuffled, because tf.data's shuffle buffer sees only part of a large file.
        numbers = shuffled(rows, settings.seed) if split == "train" else None
        shards.write_shards(folder, split, preprocessor.records(rows, numbers))
    preprocessor.save(folder, key)
    return preprocessor


def records_key(corpus: Corpus, settings: TopicSettings) -> str:
    """Returns a hash of all that the records depend on."""
    names = [field.name for field in dataclasses.fields(TopicSettings) if field.name not in ("model", "preset")]
    described = [corpus.fingerprint(), settings.uses_topics, *(getattr(settings, name) for name in names)]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def shuffled(rows: Rows, seed: int) -> list[int]:
    """Returns the rows' numbers in a random order that depends on their content and the seed, not their places."""
    labels: Iterable[Any] = rows.labels or [()] * len(rows)
    by_content = sorted(zip(rows.texts, labels, range(len(rows)), strict=True))
    return [by_content[place][2] for place in np.random.default_rng(seed).permutation(len(rows))]


def _fit_topics(
    documents: Documents, vocabulary: Vocabulary, settings: TopicSettings
) -> tuple[TopicModel, dict[str, Any]]:
    counts = np.bincount(documents.ids, minlength=len(vocabulary))
    counts[UNKNOWN] = 0
    wanted = counts >= settings.min_count
    if settings.drop_stop_words:
        wanted &= ~find_stop_words(vocabulary.words, counts)
    # Punctuation says nothing of a topic. The later choices serve corpora that would be left with no words at all.
    is_word = np.array([word[:1].isalnum() for word in vocabulary.words])
    known = next((flags for flags in (wanted & is_word, (counts > 0) & is_word) if flags.any()), counts > 0)

    sampler, sample = Sampler(documents, known, settings), documents.head(_LIKELIHOOD_DOCUMENTS)
    history = []
    with progress_bar("Topics", settings.topic_sweeps, unit="sweep") as bar:
        for sweep in range(1, settings.topic_sweeps + 1):
            sampler.sweep()
            if sweep in (1, settings.topic_sweeps) or sweep % max(settings.topic_sweeps // 20, 1) == 0:
                history.append((sweep, sampler.estimate().log_likelihood(sample)))
            bar.update()
    model = sampler.estimate()
    top_words = model.telling_words(10)
    return model, {
        "top_words": [[vocabulary.words[word] for word in words] for words in top_words],
        "coherence": coherence(top_words, documents).round(4).tolist(),
        "log_likelihood": history,
    }
