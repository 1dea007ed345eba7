"""Scoring the candidate and the blessed classifier on the same rows, with Beam."""

import operator
from typing import Any

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import BeamComponentParameter, InputArtifact, OutputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from tfmodels.data.splits import normalize
from tfmodels.orchestration import gate
from tfmodels.orchestration.artifacts import saved_model
from tfmodels.orchestration.examples import file_pattern, parse, read_corpus
from tfmodels.orchestration.held_out import unlearned
from tfmodels.orchestration.predict import Predict


@component(use_beam=True)
def ClassifierScorer(  # noqa: N802
    examples: InputArtifact[Examples],
    candidate: InputArtifact[Model],
    scores: OutputArtifact[Examples],
    blessed: InputArtifact[Model] = None,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """Marks each model's answers right or wrong by label name, on the test rows that neither learned from.

    Args:
        examples: ExampleGen's output.
        candidate: The Trainer's output.
        scores: The rows for the Evaluator, as the split "gate".
        blessed: The model to compare with, if there is one.
        beam_pipeline: Given by TFX.
    """
    models = {"candidate": candidate, **({"blessed": blessed} if blessed is not None else {})}
    flags = unlearned(read_corpus(examples.uri).test, candidate.uri, None if blessed is None else blessed.uri)
    with beam_pipeline as pipeline:
        wanted = beam.pvalue.AsSingleton(pipeline | "Wanted" >> beam.Create([flags]))
        rows = pipeline | beam.io.ReadFromTFRecord(file_pattern(examples.uri, "test")) | beam.FlatMap(_read, wanted)
        for name, model in models.items():
            answers = rows | f"Ask {name}" >> Predict(saved_model(model), text=operator.itemgetter("texts"))
            rows = answers | f"Mark {name}" >> beam.Map(_mark, name)
        prefix = gate.begin_scores(scores, "accuracy")
        _ = rows | beam.Map(_serialize) | beam.io.WriteToTFRecord(prefix, file_name_suffix=".gz")


def _read(example: bytes, wanted: Any) -> list[dict[str, Any]]:
    row = parse(example)
    return [{**row, "scores": {}}] if wanted[row["row"]] else []


def _mark(answered: Any, model: str) -> dict[str, Any]:
    row, answer = answered
    chosen = [answer["label"]]
    if "selected" in answer:
        chosen = [label for label, selected in zip(answer["labels"], answer["selected"], strict=True) if selected]
    # A class takes its commonest spelling, which can change as the data grows.
    right = set(map(normalize, chosen)) == set(map(normalize, row["labels"]))
    return {**row, "scores": {**row["scores"], model: float(right)}}


def _serialize(row: dict[str, Any]) -> bytes:
    return gate.scored_example(row["labels"], row["length"], row["scores"])
