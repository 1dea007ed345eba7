"""The components that write the TFRecords which training reads."""

import json
import os
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf
from tfx.dsl.component.experimental.annotations import BeamComponentParameter, InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, TransformGraph

from tfmodels.data.corpus import Rows
from tfmodels.data.splits import shuffled
from tfmodels.kinds import KINDS
from tfmodels.orchestration.examples import file_pattern, parse, read_corpus
from tfmodels.records.shards import SHARDS
from tfmodels.settings import Settings, TopicSettings, completed, make_settings
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import SPLITS, fit_preprocessor
from tfmodels.training.run_folder import RunFolder

_SHARD_ROWS = 100_000


@component(use_beam=True)
def TopicGen(  # noqa: N802
    examples: InputArtifact[Examples],
    records: OutputArtifact[TransformGraph],
    settings: Parameter[str] = "{}",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """Fits the vocabulary and the BTM, and has Beam write each row's word ids and topic distribution.

    Args:
        examples: ExampleGen's output.
        records: Holds records/, the same folder as in a run of `train`.
        settings: A classifier's settings, as a JSON object.
        beam_pipeline: Given by TFX.
    """
    corpus, folder = read_corpus(examples.uri), RunFolder(records.uri).records
    chosen: Any = make_settings(completed(json.loads(settings)))
    preprocessor = fit_preprocessor(corpus, chosen).preprocessor
    tf.io.gfile.makedirs(folder)
    with beam_pipeline as pipeline:
        fitted = pipeline | "Preprocessor" >> beam.Create([preprocessor])
        for split in SPLITS:
            if rows := getattr(corpus, split):
                order = shuffled(rows, chosen.seed) if split == "train" else range(len(rows))
                raw = pipeline | f"Read {split}" >> beam.io.ReadFromTFRecord(file_pattern(examples.uri, split))
                _ = raw | f"Write {split}" >> _WriteRecords(fitted, np.argsort(order), os.path.join(folder, split))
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
    chosen: Any = make_settings(completed(json.loads(settings)))
    KINDS[chosen.kind].training.prepare(read_corpus(examples.uri), chosen, RunFolder(records.uri))


def record_settings(settings: Settings) -> dict[str, Any]:
    """Returns the settings that shape the records, so that they stay cached when any other changes."""
    if not isinstance(settings, TopicSettings):
        names = ["model", "max_tokens", "max_vocabulary", "min_count", "validation_fraction", "test_fraction"]
        names.append("keyword_weight")  # without one, passages are held back to choose it by
        return {name: getattr(settings, name) for name in names}
    return {"topic_level": "both" if settings.uses_topics else "none", **settings.for_records}


class _WriteRecords(beam.PTransform):
    """Deals one split's examples to shards by their `places`, and encodes and writes each shard on some worker.

    Beam's own sink keeps no order. This way tf.data reads the rows as `train` would, and the model is the same.
    """

    def __init__(self, preprocessor: beam.PCollection, places: np.ndarray, prefix: str):
        super().__init__()
        self._preprocessor, self._places, self._prefix = preprocessor, places, prefix

    def expand(self, examples: beam.PCollection) -> beam.PCollection:
        shards = SHARDS * (1 + len(self._places) // (SHARDS * _SHARD_ROWS))
        places = beam.pvalue.AsSingleton(examples.pipeline | "Places" >> beam.Create([self._places]))
        return (
            examples
            | beam.Map(_deal, places, shards)
            | beam.GroupByKey()
            | beam.Map(_write_shard, beam.pvalue.AsSingleton(self._preprocessor), self._prefix, shards)
        )


def _deal(example: bytes, places: np.ndarray, shards: int) -> tuple[int, tuple[int, bytes]]:
    place = int(places[parse(example)["row"]])
    return place % shards, (place, example)


def _write_shard(
    dealt: tuple[int, Iterable[tuple[int, bytes]]], preprocessor: Preprocessor, prefix: str, shards: int
) -> None:
    shard, examples = dealt
    parsed = [parse(example) for _, example in sorted(examples)]
    rows = Rows(**{name: [row[name] for row in parsed] for name in ("texts", "labels", "weights")})
    with tf.io.TFRecordWriter(f"{prefix}-{shard:05d}-of-{shards:05d}.tfrecord") as writer:
        for record in preprocessor.records(rows, preprocessor.encode(rows.texts), [row["row"] for row in parsed]):
            writer.write(record)
