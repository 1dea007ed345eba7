"""The gate in TFMA's terms: the scored rows that it reads, its thresholds, and its results.

Each row carries both models' scores, from 0 for wrong to 1 for right. Scoring them beforehand lets one Evaluator
judge models with different labels, multi-label models and embeddings.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.proto import config_pb2  # TFMA 0.52 no longer has these at its top level
from tfx.types.standard_artifacts import Examples

from tfmodels.orchestration.artifacts import split_file
from tfmodels.orchestration.plan import Gate
from tfmodels.upkeep.drift import LENGTHS, length_range

SPLIT = "gate"

_ROUNDING = 1e-9


def scored_example(labels: Sequence[str], tokens: int, scores: Mapping[str, float]) -> bytes:
    """Returns the example of one row, with the scores of the "candidate" and of the "blessed" model, if any."""
    example = tf.train.Example()
    features = example.features.feature
    features["class"].bytes_list.value.extend(label.encode(errors="replace") for label in labels)
    features["length"].bytes_list.value.append(length_range(tokens).encode())
    for name, score in {"best": 1.0, **scores}.items():
        features[name].float_list.value.append(score)
    return example.SerializeToString(deterministic=True)


def begin_scores(scores: Examples, measure: str) -> str:
    """Describes a scorer's output, and returns the prefix of the gzipped files that it is to write."""
    scores.split_names = json.dumps([SPLIT])
    scores.set_string_custom_property("measure", measure)
    return split_file(scores, SPLIT, "scores")


def eval_config(gate: Gate) -> config_pb2.EvalConfig:
    """Returns the Evaluator's configuration. Without a blessed model, it drops the comparison."""
    threshold = config_pb2.MetricThreshold(
        value_threshold=config_pb2.GenericValueThreshold(lower_bound={"value": gate.floor - _ROUNDING}),
        change_threshold=config_pb2.GenericChangeThreshold(
            direction=config_pb2.MetricDirection.HIGHER_IS_BETTER, absolute={"value": -gate.tolerance - _ROUNDING}
        ),
    )
    # A plain threshold would have to hold in every slice, however small.
    overall = config_pb2.PerSliceMetricThreshold(slicing_specs=[config_pb2.SlicingSpec()], threshold=threshold)
    metrics = [
        config_pb2.MetricConfig(class_name="ExampleCount"),
        config_pb2.MetricConfig(
            class_name="MeanPrediction", config='{"name": "score"}', per_slice_thresholds=[overall]
        ),
    ]
    models = [
        config_pb2.ModelSpec(
            name=name,
            is_baseline=name == "blessed",
            model_type=tfma.constants.MATERIALIZED_PREDICTION,
            label_key="best",
            prediction_key=name,
        )
        for name in ("candidate", "blessed")
    ]
    return config_pb2.EvalConfig(
        model_specs=models,
        metrics_specs=[config_pb2.MetricsSpec(metrics=metrics)],
        slicing_specs=[config_pb2.SlicingSpec(feature_keys=keys) for keys in ([], ["class"], ["length"])],
    )


def read_scores(evaluation: str) -> dict[str, Any]:
    """Returns the "rows" and the "candidate" and "blessed" scores: "overall", and by "class" and "length"."""
    found: dict[str, Any] = {"class": {}, "length": {}}
    for metrics in tfma.load_metrics(evaluation):
        row: dict[str, Any] = {}
        for entry in metrics.metric_keys_and_values:
            if entry.key.is_diff:
                continue
            if entry.key.name == "example_count":
                row["rows"] = int(entry.value.double_value.value)
            else:
                row[entry.key.model_name or "candidate"] = entry.value.double_value.value
        if keys := metrics.slice_key.single_slice_keys:
            found[keys[0].column][keys[0].bytes_value.decode()] = row
        else:
            found["overall"] = row
    by_length = {name: found["length"][name] for name in LENGTHS if name in found["length"]}
    return {"overall": found["overall"], "class": dict(sorted(found["class"].items())), "length": by_length}


def read_refusals(evaluation: str, measure: str, gate: Gate, overall: Mapping[str, float]) -> list[str]:
    """Returns a sentence for each threshold that TFMA found the model to miss."""
    reasons, own = [], f"Its {measure}, {overall['candidate']:.1%}, is"
    for part in tfma.load_validation_result(evaluation).metric_validations_per_slice:
        for failure in part.failures:
            if failure.metric_threshold.HasField("value_threshold"):
                reasons.append(f"{own} below the floor of {gate.floor:.1%} (--min-accuracy).")
            else:
                reasons.append(
                    f"{own} a regression: the blessed model has {overall['blessed']:.1%}, and the tolerance is "
                    f"{100 * gate.tolerance:.1f} points (--tolerance)."
                )
    return reasons
