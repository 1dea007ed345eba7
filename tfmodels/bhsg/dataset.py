"""The vocabulary and the TFRecords that BHSG learns from, and the batches that tf.data makes of them."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError
from tfmodels.linear.tfidf import count_terms
from tfmodels.settings import BHSGSettings
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary, index_texts
from tfmodels.training import tfrecords

SPAN_NEGATIVES = 8
"""How many negative words the pairs of one span share. Their weight makes up `negatives` for each pair."""

_SPLIT = "train"
_SHUFFLED_RECORDS = 20_000
_BATCH_TOKENS = 8192
_TRAINING_TOKENS = 6_000_000
# In a small corpus the usual threshold falls below one occurrence, and would thin out every word.
_LEAST_THRESHOLD = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Records:
    """A folder of finished records.

    Attributes:
        folder: Where they are.
        tokenizer: How their texts were read.
        vocabulary: Their words.
        document_counts: `[vocabulary]` how many documents hold each word.
        burstiness: `[vocabulary]` about the mean of 1 + log(occurrences) in those documents. A text repeats the
            words that it is about, so this is near 1 for the others.
        documents: How many records there are, which is one for each text with a known word.
    """

    folder: str
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    document_counts: np.ndarray
    burstiness: np.ndarray
    documents: int

    @property
    def tokens(self) -> int:
        """The number of tokens in all the records."""
        return int(self.vocabulary.counts.sum())


def write_records(
    texts: Sequence[str], settings: BHSGSettings, folder: str, tokenizer: Tokenizer | None = None
) -> None:
    """Writes the vocabulary and the records of some texts, unless the folder already holds those of just these."""
    limits = {name: getattr(settings, name) for name in ("max_tokens", "clean_mail", "max_vocabulary", "min_count")}
    if tfrecords.reuse_or_clear(folder, key := tfrecords.make_key(limits, list(texts))):
        _log.info("Reusing the records in %s.", folder)
        return
    tokenizer = tokenizer or Tokenizer.fit(texts, settings)
    vocabulary, encoded = index_texts(
        texts, tokenizer, max_vocabulary=settings.max_vocabulary, min_count=settings.min_count
    )
    encoded = encoded.keep_words(np.arange(len(vocabulary)) != UNKNOWN)
    documents = [ids for ids in encoded if len(ids)]
    if not documents:
        hint = f" that occurs {settings.min_count} times. Lower min_count" if settings.min_count > 1 else ""
        raise TfmodelsError(f"There is nothing to learn from: the {len(texts):,} texts hold no word{hint}.")
    counts = count_terms(encoded, len(vocabulary))
    holders = counts.getnnz(0)
    burstiness = 1 + np.bincount(counts.indices, np.log(counts.data), len(vocabulary)) / (holders + 1)
    # A batch supplies its own negatives, so even a file sorted by topic must give mixed batches.
    order = np.random.default_rng(0).permutation(len(documents)).tolist()
    tfrecords.write_shards(folder, _SPLIT, (tfrecords.serialize(row, documents[row]) for row in order))
    table = np.array([vocabulary.counts, holders, burstiness]).tolist()
    content = {"documents": len(documents), "words": vocabulary.words, "by_word": table, "tokenizer": tokenizer.config}
    tfrecords.write_manifest(folder, key, content)


def read_records(folder: str) -> Records:
    """Returns what `write_records` wrote."""
    manifest = tfrecords.read_manifest(folder)
    counts, holders, burstiness = np.array(manifest["by_word"])
    tokenizer, vocabulary = Tokenizer.from_config(manifest["tokenizer"]), Vocabulary(manifest["words"], counts)
    return Records(folder, tokenizer, vocabulary, holders, burstiness, manifest["documents"])


def keep_probabilities(counts: np.ndarray, subsampling: float) -> np.ndarray:
    """Returns each word's chance of surviving subsampling, by word2vec's formula. A `subsampling` of 0 keeps all."""
    if not subsampling:
        return np.ones(len(counts), np.float32)
    ratio = max(subsampling * counts.sum(), _LEAST_THRESHOLD) / np.maximum(counts, 1)
    return np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)


@dataclass(frozen=True)
class Bags:
    """A few documents as bags of just their own words, whose size depends on neither the vocabulary nor the corpus.

    Attributes:
        words: `[columns]` distinct word ids.
        token_columns: `[tokens]` each token's position in `words`.
        cells: `[cells, 2]` each document and column where a document holds a word.
        counts: `[cells]` how often it does.
        documents: The number of documents.
    """

    words: tf.Tensor
    token_columns: tf.Tensor
    cells: tf.Tensor
    counts: tf.Tensor
    documents: tf.Tensor

    @classmethod
    def of(cls, ids: tf.RaggedTensor, leading_words: tf.Tensor | None = None) -> "Bags":
        """Counts `[documents, None]` int32 ids. The distinct `leading_words`, if any, take the first columns."""
        leading_words = ids.values[:0] if leading_words is None else leading_words
        words, columns = tf.unique(tf.concat([leading_words, ids.values], 0))
        columns = columns[tf.size(leading_words) :]
        cells, _, counts = tf.unique_with_counts(tf.cast(ids.value_rowids(), tf.int32) * tf.size(words) + columns)
        cells = tf.stack([cells // tf.size(words), cells % tf.size(words)], 1)
        return cls(words, columns, cells, tf.cast(counts, tf.float32), ids.nrows(tf.int32))

    def matrix(self, values: tf.Tensor) -> tf.Tensor:
        """Returns `[documents, columns]`, with `values` in the cells and 0 elsewhere."""
        return tf.scatter_nd(self.cells, values, [self.documents, tf.size(self.words)])

    def weighted(self, word_weights: tf.Tensor, settings: BHSGSettings) -> tf.Tensor:
        """Returns the `[cells]` term frequencies, each times its entry in `[vocabulary]` weights."""
        frequencies = 1 + tf.math.log(self.counts) if settings.term_weighting == "tfidf" else self.counts
        return frequencies * tf.gather(word_weights, tf.gather(self.words, self.cells[:, 1]))


class Batch(NamedTuple):
    """Some whole documents. Words are named by their column, which is their position in `words`.

    Attributes:
        rows: `[documents]` the documents' numbers.
        words: `[columns]` the distinct word ids.
        context_words: The first of those, as far as the spans reach.
        counts: `[documents, columns]` occurrences.
        positives: `[documents, columns]` layer one's term frequencies, as expected after subsampling.
        noise: `[columns]` the frequencies by which layer one's negatives are weighted.
        spans: `[spans, length]` layer two's tokens, end to end: those of `window_share` of the documents that
            survived subsampling.
        owners: `[spans, length]` which document each of those came from; -1 for padding.
        span_negatives: `[spans, SPAN_NEGATIVES]` layer two's negative words.
    """

    rows: tf.Tensor
    words: tf.Tensor
    context_words: tf.Tensor
    counts: tf.Tensor
    positives: tf.Tensor
    noise: tf.Tensor
    spans: tf.Tensor
    owners: tf.Tensor
    span_negatives: tf.Tensor

    def share(self, replica: tf.Tensor, replicas: int) -> "Batch":
        """Returns one replica's documents and spans. The gradients of all shares add up to the batch's."""
        divided = ("rows", "counts", "positives", "spans", "owners", "span_negatives")
        return self._replace(**{name: getattr(self, name)[replica::replicas] for name in divided})


@dataclass(frozen=True)
class Schedule:
    """How long training is. Every worker takes `steps` batches of `batch_size` documents in each epoch."""

    epochs: int
    steps: int
    batch_size: int


def plan(records: Records, settings: BHSGSettings, workers: int = 1) -> Schedule:
    """Returns the schedule: short texts get larger batches, and small corpora more epochs."""
    if records.documents < workers:
        raise TfmodelsError(f"{workers} workers cannot share {records.documents} texts. Train on one machine.")
    fitting = int(np.clip(_BATCH_TOKENS * records.documents / records.tokens, 16, 128))
    batch_size = min(settings.batch_size or fitting, records.documents // workers)
    epochs = settings.epochs or int(np.clip(round(_TRAINING_TOKENS / records.tokens), 10, 50))
    return Schedule(epochs, math.ceil(records.documents / (batch_size * workers)), batch_size)


def span_length(window: int) -> int:
    """Returns the tokens in a span. Pairs across two spans are left out, so a span is several windows long."""
    return 16 * math.ceil(3 * window / 16)


def make_batch(
    rows: tf.Tensor, ids: tf.RaggedTensor, keep: tf.Tensor, settings: BHSGSettings, seed: tf.Tensor
) -> Batch:
    """Builds the batch of `[documents, None]` int32 ids, given each word's `keep` probability and a `[2]` seed."""
    bags = Bags.of(ids)
    positives = bags.matrix(bags.weighted(keep, settings))
    # The documents come shuffled, so the first few are a fair sample. Their words are the first columns.
    sampled = ids.row_splits[
        tf.cast(tf.math.ceil(settings.window_share * tf.cast(bags.documents, tf.float32)), tf.int32)
    ]
    draws = tf.random.stateless_uniform([sampled], seed * [1, 2])
    kept = tf.where(draws < tf.gather(keep, ids.values[:sampled]))[:, 0]
    tokens, owners = tf.gather(bags.token_columns, kept), tf.gather(tf.cast(ids.value_rowids(), tf.int32), kept)
    length = span_length(settings.window)
    padding = [[0, length - tf.size(tokens) % length]]
    tokens = tf.pad(tokens, padding)
    places = tf.random.stateless_uniform(
        [tf.size(tokens) // length, SPAN_NEGATIVES], seed * [1, 2] + [0, 1], 0, tf.maximum(tf.size(kept), 1), tf.int32
    )
    return Batch(
        rows=rows,
        words=bags.words,
        context_words=bags.words[: tf.reduce_max(tokens) + 1],
        counts=bags.matrix(bags.counts),
        positives=positives,
        noise=tf.reduce_sum(positives, 0),
        spans=tf.reshape(tokens, [-1, length]),
        owners=tf.reshape(tf.pad(owners, padding, constant_values=-1), [-1, length]),
        span_negatives=tf.gather(tokens, places),
    )


def read_batches(
    records: Records, settings: BHSGSettings, schedule: Schedule, first_epoch: int, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """Returns one worker's batches from `first_epoch` on, each as a share for each of its replicas.

    An epoch's batches depend on the seed, the epoch and the worker alone, so a resumed run sees the same ones.
    """
    worker, workers = context.input_pipeline_id, context.num_input_pipelines
    replicas = context.num_replicas_in_sync // workers
    keep = tf.constant(keep_probabilities(records.vocabulary.counts, settings.subsampling))
    shards = tfrecords.read_shards(records.folder, _SPLIT, worker=worker, workers=workers)

    def read_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        shuffled = tfrecords.shuffle(shards, _SHUFFLED_RECORDS, settings.seed + (epoch + 1) * 2**32)
        return shuffled.repeat().batch(schedule.batch_size).take(schedule.steps)

    def build(step: tf.Tensor, serialized: tf.Tensor) -> Batch:
        features = tfrecords.parse(serialized)
        seed = tf.stack([tf.constant(settings.seed, tf.int64), step * workers + worker])
        return make_batch(tf.cast(features["row"], tf.int32), tf.cast(features["ids"], tf.int32), keep, settings, seed)

    epochs = tf.data.Dataset.range(first_epoch, schedule.epochs).flat_map(read_epoch)
    batches = epochs.enumerate(first_epoch * schedule.steps).map(build)
    if replicas > 1:
        batches = batches.flat_map(
            lambda batch: tf.data.Dataset.range(replicas).map(lambda i: batch.share(i, replicas))
        )
    return tfrecords.read_ahead(batches, 2 * replicas)
