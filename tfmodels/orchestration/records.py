"""The components that write the TFRecords which training reads."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf
from tfx.dsl.component.experimental.annotations import BeamComponentParameter, InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, TransformGraph

from tfmodels.data.corpus import Corpus, Part
from tfmodels.orchestration.examples import file_pattern, parse, parse_rows, read_corpus
from tfmodels.orchestration.plan import stored_settings
from tfmodels.runs.kinds import KINDS
from tfmodels.settings import TopicSettings
from tfmodels.system import storage
from tfmodels.text.documents import Documents
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import WordCounts
from tfmodels.topics.dataset import SPLITS, Preprocessor, fit_to_samples, fit_tokenizer, read_parts, stored_order
from tfmodels.training import tfrecords
from tfmodels.training.run_folder import RunFolder

_ROWS_AT_ONCE = 2000

_Placed = tuple[int, bytes]  # a record, after its place among those of its split


@component(use_beam=True)
def TopicGen(  # noqa: N802
    examples: InputArtifact[Examples],
    records: OutputArtifact[TransformGraph],
    settings: Parameter[str] = "{}",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """Has Beam count the words, fits the BTM to a sample, and has Beam write each row's word ids and topics.

    Args:
        examples: ExampleGen's output.
        records: Holds records/, the same folder as in a run of `train`.
        settings: A classifier's settings, as a JSON object.
        beam_pipeline: Given by TFX.
    """
    chosen: Any = stored_settings(json.loads(settings))
    write_records(examples.uri, chosen, RunFolder(records.uri).records, beam_pipeline.options)


def write_records(uri: str, settings: TopicSettings, folder: str, options: beam.pipeline.PipelineOptions) -> None:
    """Writes what `topics.dataset.prepare` would for the examples at `uri`. Here, only a sample is tokenised."""
    corpus = read_corpus(uri)[0]
    tokenizer = fit_tokenizer(corpus, settings)
    counts = _count_words(uri, corpus, tokenizer, os.path.join(folder, "counts.json"), options)
    vocabulary = counts.vocabulary(tokenizer, settings.max_vocabulary)

    def documents(numbers: np.ndarray) -> Documents:
        return vocabulary.encode(corpus.rows.take(numbers).texts, tokenizer)

    preprocessor = fit_to_samples(corpus, settings, tokenizer, vocabulary, documents)
    with beam.Pipeline(options=options) as pipeline:
        fitted = beam.pvalue.AsSingleton(pipeline | "Preprocessor" >> beam.Create([preprocessor]))
        for part, split in SPLITS.items():
            tfrecords.write_shards(folder, split, [])  # Beam comes only to the shards that have rows.
            if len(order := stored_order(corpus, part, settings.seed)):
                places = pipeline | f"Order {split}" >> beam.Create([np.stack([np.argsort(order), np.sort(order)], 1)])
                encoding = fitted, beam.pvalue.AsSingleton(places), list(corpus.other_targets)
                # Beam's own sink keeps no order. This way tf.data reads the rows as in `train`.
                _ = (
                    _read(pipeline, uri, part)
                    | f"Encode {split}" >> beam.FlatMap(_encode, *encoding)
                    | f"Gather {split}" >> beam.GroupByKey()
                    | f"Write {split}" >> beam.Map(_write_shard, tfrecords.shard_paths(folder, split))
                )
    preprocessor.save(folder)


@component
def VocabularyGen(  # noqa: N802
    examples: InputArtifact[Examples], records: OutputArtifact[TransformGraph], settings: Parameter[str]
) -> None:
    """Counts the words and writes the records that BHSG learns from, in one pass.

    Args:
        examples: ExampleGen's output.
        records: Holds records/, the same folder as in a run of `train`.
        settings: BHSG's settings, as a JSON object.
    """
    chosen = stored_settings(json.loads(settings))
    KINDS[chosen.kind].training.prepare(read_corpus(examples.uri)[0], chosen, RunFolder(records.uri))


def _read(pipeline: beam.Pipeline, uri: str, part: Part) -> beam.PCollection:
    """Returns a part's examples, in batches."""
    examples = pipeline | f"Read {part.name}" >> beam.io.ReadFromTFRecord(file_pattern(uri, part))
    return examples | f"Batch {part.name}" >> beam.BatchElements(_ROWS_AT_ONCE, _ROWS_AT_ONCE)


def _count_words(uri: str, corpus: Corpus, tokenizer: Tokenizer, path: str, options: Any) -> WordCounts:
    """Runs a pipeline, whose one result comes back through the file at `path`."""
    with beam.Pipeline(options=options) as pipeline:
        _ = (
            [_read(pipeline, uri, part) for part in read_parts(corpus) if part in corpus.parts]
            | beam.Flatten()
            | beam.Map(_count_batch, tokenizer)
            | beam.CombineGlobally(WordCounts.sum)
            | beam.Map(_write_counts, path)
        )
    found = storage.read_json(path)
    storage.remove(path)
    return WordCounts(Counter(found.pop("words")), **found)


def _count_batch(examples: Sequence[bytes], tokenizer: Tokenizer) -> WordCounts:
    counts = WordCounts()
    list(counts.count((parse(example)["texts"] for example in examples), tokenizer))
    return counts


def _write_counts(counts: WordCounts, path: str) -> None:
    storage.write_json(path, vars(counts))


def _encode(
    examples: Sequence[bytes], preprocessor: Preprocessor, places: np.ndarray, other_targets: Sequence[str]
) -> Iterator[tuple[int, _Placed]]:
    """Yields each example's record, under the number of its shard."""
    in_split, rows = parse_rows(examples)
    own_places, numbers = places[list(in_split)].T.tolist()
    blocks = preprocessor.vocabulary.encode_in_blocks(rows.texts, preprocessor.tokenizer)
    for place, record in zip(own_places, preprocessor.records(numbers, blocks, rows, other_targets), strict=True):
        yield place % tfrecords.SHARDS, (place, record)


def _write_shard(shard: tuple[int, Iterable[_Placed]], paths: Sequence[str]) -> None:
    number, records = shard
    with tf.io.TFRecordWriter(paths[number]) as writer:
        for _, record in sorted(records):
            writer.write(record)
