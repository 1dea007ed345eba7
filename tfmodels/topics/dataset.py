"""From a corpus that has been split to its vocabulary, its topic model and its TFRecords."""

import dataclasses
import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.splits import shuffled
from tfmodels.errors import TfmodelsError
from tfmodels.exports.profile import Profile, count_features, count_values
from tfmodels.settings import TopicSettings
from tfmodels.system import storage
from tfmodels.system.progress import with_progress
from tfmodels.system.sequences import taken
from tfmodels.text.documents import Documents, StoredDocuments
from tfmodels.text.features import Feature, Features
from tfmodels.text.privacy import Spread
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import Vocabulary, index_on_disk
from tfmodels.topics.fitting import fit_topics
from tfmodels.topics.model import TopicModel
from tfmodels.training import tfrecords
from tfmodels.training.run_folder import RunFolder

_log = logging.getLogger(__name__)

SPLITS = {Part.TRAIN: "train", Part.VALIDATION: "validation", Part.TEST: "test", Part.UNLABELED: "unlabeled"}
"""The parts that have records, and what their files are called."""

_TOPIC_TOKENS, _ROWS_AT_ONCE = 2_000_000, 2000
_MOST_DESCRIBED = 200_000  # rows, whose features' values are counted
_PROFILED_TEXTS, _PROFILED_TOKENS = 3000, 100_000


@dataclass(frozen=True)
class Preprocessor:
    """All that is fitted before the network, and that turns rows into records.

    Attributes:
        vocabulary: The words of the labelled parts and the unlabelled texts. Those of held-out rows are there so that
            they can have their pretrained vectors, as new words do when served.
        topic_model: Fitted on the training and unlabelled texts; None if the network uses no topics.
        topics: For people to read: each topic's "top_words" and "coherence", and the "log_likelihood" by sweep.
        classes: For each target, the names of its classes. Their ids follow this order, from one target to the next.
        tokenizer: Fitted on the training and unlabelled texts.
        opening: How many of a text's first tokens the topic model was fitted on, and a network reads; None for all.
        features: The categories and numbers that it knows.
    """

    vocabulary: Vocabulary
    topic_model: TopicModel | None
    topics: dict[str, Any]
    classes: Sequence[Sequence[str]]
    tokenizer: Tokenizer
    opening: int | None
    features: Features

    @property
    def labels(self) -> Sequence[str]:
        """The classes of the first target."""
        return self.classes[0]

    def with_words(self, words: Sequence[str]) -> Self:
        """Returns a copy whose vocabulary ends with some further words, which no text had."""
        vocabulary = Vocabulary([*self.vocabulary.words, *words], np.pad(self.vocabulary.counts, (0, len(words))))
        if (model := self.topic_model) is not None:
            model = dataclasses.replace(model, phi=np.pad(model.phi, [(0, len(words)), (0, 0)]))
        return dataclasses.replace(self, vocabulary=vocabulary, topic_model=model)

    def keeping(self, flags: np.ndarray) -> Self:
        """Returns a copy that knows only the flagged words. To be used on texts, it must keep `UNKNOWN`."""
        words = [word for word, kept in zip(self.vocabulary.words, flags, strict=True) if kept]
        model = self.topic_model and dataclasses.replace(self.topic_model, phi=self.topic_model.phi[flags])
        return dataclasses.replace(self, vocabulary=Vocabulary(words, self.vocabulary.counts[flags]), topic_model=model)

    def encode(self, texts: Sequence[str]) -> Documents:
        """Returns texts as the ids of their words."""
        return self.vocabulary.encode(texts, self.tokenizer)

    def records(
        self, numbers: Sequence[int], blocks: Iterable[Documents], rows: Rows, other_targets: Iterable[str] = ()
    ) -> Iterator[bytes]:
        """Yields a record for each row, given its number and, in blocks, its words. A new label gets no id."""
        targets, ids, places = ["", *other_targets], itertools.count(), range(0)
        label_ids = {
            (target, name): next(ids) for target, own in zip(targets, self.classes, strict=False) for name in own
        }
        for block in blocks:
            places = range(places.stop, places.stop + len(block))
            mixtures = (
                self.topic_model.transform(block.first(self.opening)) if self.topic_model else [None] * len(block)
            )
            cells = self.features.encode(taken(rows.features, places))
            for place, words, topics, *values in zip(places, block, mixtures, *cells, strict=True):
                labels = {"": rows.labels[place], **rows.other_labels[place]}
                keys = ((target, name) for target, names in labels.items() for name in names)
                classes = [label_ids[key] for key in keys if key in label_ids]
                yield tfrecords.serialize(numbers[place], words, classes, topics, *values, opening=self.opening)

    def profile(self, documents: Documents, unknown: np.ndarray) -> Profile:
        """Counts documents as drift is measured, given a flag for each word that is to count as unknown."""
        documents = Documents.from_lengths(documents.ids, np.append(documents.lengths, 0))
        topics = {"topics": self.topic_model.transform(documents)} if self.topic_model else {}
        features = {"tokens": documents.lengths, "unknown": unknown[documents.ids], **topics}
        return count_features(features, self.topics.get("top_words", ()))

    def save(self, folder: str, key: str = "") -> None:
        """Writes the preprocessor beside finished records, and so marks them as whole. `key` is for `prepare`."""
        model = dataclasses.asdict(self.topic_model) if self.topic_model else {}
        storage.write_arrays(os.path.join(folder, "topic_model.npz"), {"counts": self.vocabulary.counts, **model})
        storage.write_bytes(os.path.join(folder, "words.txt"), "\n".join(self.vocabulary.words).encode())
        features = list(map(dataclasses.asdict, self.features.each))
        reading = {"tokenizer": self.tokenizer.config, "opening": self.opening}
        tfrecords.write_manifest(folder, key, {"classes": self.classes, "features": features, **reading, **self.topics})

    @classmethod
    def load(cls, folder: str) -> Self:
        """Reads what `save` wrote."""
        content, arrays = tfrecords.read_manifest(folder), storage.read_arrays(os.path.join(folder, "topic_model.npz"))
        words = storage.read_bytes(os.path.join(folder, "words.txt")).decode().split("\n")
        model = TopicModel(arrays["theta"], arrays["phi"], int(arrays["window"])) if "phi" in arrays else None
        topics = {name: content[name] for name in ("top_words", "coherence", "log_likelihood") if model}
        reading = content["classes"], Tokenizer.from_config(content["tokenizer"]), content["opening"]
        return cls(
            Vocabulary(words, arrays["counts"]),
            model,
            topics,
            *reading,
            Features([Feature(**each) for each in content["features"]]),
        )


@dataclass(frozen=True)
class Prepared:
    """A corpus with what has been fitted to it before any network.

    Attributes:
        corpus: The rows.
        preprocessor: Their vocabulary, topics and labels.
        documents: The words of each row. Rows that are only ever scored have none, so nothing can learn from them.
    """

    corpus: Corpus
    preprocessor: Preprocessor
    documents: StoredDocuments

    @functools.cached_property
    def spread(self) -> Spread:
        """How widely each word is used."""
        blocks = with_progress(self.documents.blocks(), "Finding shared words", "block")
        return Spread.of(blocks, self.preprocessor.vocabulary.words, self.corpus.rows.families)

    def with_words(self, words: Sequence[str]) -> "Prepared":
        """Returns a copy whose vocabulary ends with some further words, which no text had."""
        longer, more = Prepared(self.corpus, self.preprocessor.with_words(words), self.documents), (0, len(words))
        vars(longer)["spread"] = Spread(
            np.pad(self.spread.uses, more), np.pad(self.spread.owners, more, constant_values=-1)
        )
        return longer

    def profile(self) -> Profile:
        """Returns the counts that fresh texts of the same kind would have, from a sample of the labelled ones."""
        numbers = self.corpus.numbers(*self.corpus.labelled_parts)
        firsts = np.unique(self.corpus.rows.families[numbers], return_index=True)[1]
        sample = self.documents.take(np.random.default_rng(0).permutation(numbers[firsts])[:_PROFILED_TEXTS])
        sample = sample.head(max(int(np.searchsorted(sample.offsets, _PROFILED_TOKENS)), _PROFILED_TEXTS // 6))
        # Good and Turing's estimate: a word is unknown if it would not be shared without the text that it is in.
        values = self.preprocessor.features.describe(self.corpus.rows.take(_described(self.corpus, numbers)).features)
        return self.preprocessor.profile(sample, self.spread.uses <= 2) | count_values(values)


def prepare(corpus: Corpus, settings: TopicSettings, run: RunFolder) -> Prepared:
    """Fits the preprocessor and writes every split's records, unless the run already has them."""
    key = records_key(corpus, settings)
    if run.given_records or tfrecords.reuse_or_clear(run.records, key):
        if not run.given_records:
            _log.info("Reusing the records and the topic model in %s.", run.records)
        preprocessor = Preprocessor.load(run.records)
        splits = [SPLITS[part] for part in read_parts(corpus)]
        return Prepared(corpus, preprocessor, tfrecords.read_documents(run.records, splits, len(corpus.rows)))
    prepared = fit_preprocessor(corpus, settings)
    preprocessor = prepared.preprocessor
    for part, split in SPLITS.items():
        rows = corpus.rows.take(numbers := stored_order(corpus, part, settings.seed))
        blocks = prepared.documents.blocks(numbers)
        if part not in read_parts(corpus):
            blocks = preprocessor.vocabulary.encode_in_blocks(rows.texts, preprocessor.tokenizer)
        records = preprocessor.records(numbers.data, blocks, rows, corpus.other_targets)
        tfrecords.write_shards(run.records, split, with_progress(records, "Writing records", total=len(rows)))
    preprocessor.save(run.records, key)
    return prepared


def fit_preprocessor(corpus: Corpus, settings: TopicSettings) -> Prepared:
    """Fits the tokenizer, the vocabulary, the topic model and the features, in this process."""
    tokenizer, numbers = fit_tokenizer(corpus, settings), corpus.numbers(*read_parts(corpus))
    vocabulary, read = index_on_disk(corpus.rows.take(numbers).texts, tokenizer, max_vocabulary=settings.max_vocabulary)
    documents = read.placed(numbers, len(corpus.rows))
    return Prepared(corpus, fit_to_samples(corpus, settings, tokenizer, vocabulary, documents.take), documents)


def fit_tokenizer(corpus: Corpus, settings: TopicSettings) -> Tokenizer:
    """Fits the tokenizer to the texts that may be learned from."""
    return Tokenizer.fit(corpus.select(*_learned_parts(corpus)).texts, settings)


def fit_to_samples(
    corpus: Corpus,
    settings: TopicSettings,
    tokenizer: Tokenizer,
    vocabulary: Vocabulary,
    documents: Callable[[np.ndarray], Documents],
) -> Preprocessor:
    """Fits the topic model and the features to bounded samples. `documents` gives rows' words by their numbers."""
    order = shuffled(corpus.rows, corpus.numbers(*_learned_parts(corpus)), settings.seed)

    def first_blocks() -> Iterator[Documents]:
        start, tokens = 0, 0
        while start < len(order) and tokens < _TOPIC_TOKENS:
            yield (block := documents(order[start : start + _ROWS_AT_ONCE]))
            start, tokens = start + len(block), tokens + len(block.ids)

    if not (whole := StoredDocuments.of(first_blocks())).lengths.any():
        raise TfmodelsError(f"The training texts of {corpus.name} hold no words. Is --text-column right?")
    model, topics, opening = None, dict[str, Any](), settings.for_records.get("opening")
    if settings.uses_topics:
        sample = Documents.join(block.first(opening) for block in whole.blocks())
        if len(sample) < len(order):
            _log.info("The topics are fitted to %s of the %s texts.", f"{len(sample):,}", f"{len(order):,}")
        families = corpus.rows.families[order[: len(sample)]]
        shared = Spread.of(whole.blocks(), vocabulary.words, families).shared
        model, topics = fit_topics(sample, families, vocabulary, shared, settings)
    classes = [view.select(Part.TRAIN, *corpus.learned_later).classes for view in corpus.by_target.values()]
    described = _described(corpus, corpus.numbers(*read_parts(corpus)))
    columns = {name: corpus.rows.take(described).feature(name) for name in corpus.feature_names}
    features = Features.fit(columns, corpus.rows.families[described], sum(map(len, classes)))
    return Preprocessor(vocabulary, model, topics, classes, tokenizer, opening, features)


def stored_order(corpus: Corpus, part: Part, seed: int) -> np.ndarray:
    """Returns a part's row numbers as they are stored and learned from.

    They are shuffled, because tf.data's shuffle buffer sees only some of a large file, and a file may be sorted.
    """
    return shuffled(corpus.rows, corpus.numbers(part), seed)


def records_key(corpus: Corpus, settings: TopicSettings) -> str:
    """Returns a hash of all that the records depend on."""
    return tfrecords.make_key(corpus.fingerprint, settings.uses_topics, settings.for_records)


def read_parts(corpus: Corpus) -> tuple[Part, ...]:
    """Returns the parts whose words training may read."""
    return *corpus.labelled_parts, Part.UNLABELED


def _learned_parts(corpus: Corpus) -> tuple[Part, ...]:
    return Part.TRAIN, *(part for part in corpus.learned_later if part != Part.TEST), Part.UNLABELED


def _described(corpus: Corpus, numbers: np.ndarray) -> np.ndarray:
    return shuffled(corpus.rows, numbers, 0)[:_MOST_DESCRIBED]
