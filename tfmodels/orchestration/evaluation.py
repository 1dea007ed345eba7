"""The Evaluator's side: the scored rows that TFMA reads, its thresholds, and its results.

Each row carries both models' scores, from 0 for wrong to 1 for right. Scoring them beforehand lets one Evaluator
judge models with different labels, multi-label models and embeddings. The live version is TFMA's "blessed" model.
"""

import contextlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.proto import config_pb2  # TFMA 0.52 no longer has these at its top level
from tfx.types.standard_artifacts import Examples, Model
from tfx.utils.path_utils import serving_model_dir

from tfmodels.data.corpus import Rows
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import LENGTHS, length_range
from tfmodels.exports.versions import live_version
from tfmodels.orchestration.examples import split_writer, token_counts
from tfmodels.orchestration.plan import Bounds
from tfmodels.orchestration.predict import local_copy, local_export_dir

SPLIT = "gate"

Scored = tuple[str, Rows, Sequence[np.ndarray]]
"""A measure's name, the rows that it is taken on, and each model's score for each row."""

_ROUNDING = 1e-9


def write_scores(
    scores: Examples,
    score: Callable[[Sequence[ServedModel]], Scored],
    candidate: Model,
    blessed: Model | None,
    export_dir: str,
) -> None:
    """Fills a scorer's output with what `score` gives for the candidate, and for the model to compare with, if any."""
    with contextlib.ExitStack() as stack:
        folders = [
            stack.enter_context(local_copy(serving_model_dir(each.uri))) for each in (candidate, blessed) if each
        ]
        if export_dir and not blessed and (live := live_version(stack.enter_context(local_export_dir(export_dir)))):
            folders.append(live)
        models = list(map(ServedModel, folders))
        try:
            measure, rows, columns = score(models)
        except TfmodelsError:  # The two have no fair rows in common, as the gate will say.
            measure, rows, columns = score(models[:1])
    scores.split_names = json.dumps([SPLIT])
    scores.set_string_custom_property("measure", measure)
    scores.set_int_custom_property("compared", len(columns) - 1)
    with split_writer(scores, SPLIT) as writer:
        for place, tokens in enumerate(token_counts(rows.texts)):
            example = tf.train.Example()
            features = example.features.feature
            features["class"].bytes_list.value.extend(label.encode(errors="replace") for label in rows.labels[place])
            features["length"].bytes_list.value.append(length_range(tokens).encode())
            # TFMA always wants a baseline, so a model with none is its own.
            for name, value in {"best": 1.0, "candidate": columns[0][place], "blessed": columns[-1][place]}.items():
                features[name].float_list.value.append(float(value))
            writer.write(example.SerializeToString(deterministic=True))


def eval_config(bounds: Bounds) -> config_pb2.EvalConfig:
    """Returns the Evaluator's configuration."""
    threshold = config_pb2.MetricThreshold(value_threshold={"lower_bound": {"value": bounds.floor - _ROUNDING}})
    if bounds.tolerance is not None:
        threshold.change_threshold.direction = config_pb2.MetricDirection.HIGHER_IS_BETTER
        threshold.change_threshold.absolute.value = -bounds.tolerance - _ROUNDING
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


def read_scores(evaluation: str, compared: bool) -> dict[str, Any]:
    """Returns the "rows", and the "candidate" and any "blessed" scores: "overall", and by "class" and "length"."""
    found: dict[str, Any] = {"class": {}, "length": {}}
    for metrics in tfma.load_metrics(evaluation):
        row: dict[str, Any] = {}
        for entry in metrics.metric_keys_and_values:
            if not entry.key.is_diff and (compared or entry.key.model_name == "candidate"):
                value = entry.value.double_value.value
                row |= {"rows": int(value)} if entry.key.name == "example_count" else {entry.key.model_name: value}
        if keys := metrics.slice_key.single_slice_keys:
            found[keys[0].column][keys[0].bytes_value.decode()] = row
        else:
            found["overall"] = row
    by_length = {name: found["length"][name] for name in LENGTHS if name in found["length"]}
    return {"overall": found["overall"], "class": dict(sorted(found["class"].items())), "length": by_length}


def read_refusals(evaluation: str) -> dict[str, str]:
    """Returns a sentence for each threshold that TFMA found the model to miss, by the threshold's name."""
    reasons = {}
    for part in tfma.load_validation_result(evaluation).metric_validations_per_slice:
        for failure in part.failures:
            value, threshold = failure.metric_value.double_value.value, failure.metric_threshold
            if threshold.HasField("value_threshold"):
                floor = threshold.value_threshold.lower_bound.value + _ROUNDING
                reasons["floor"] = f"Its score, {value:.1%}, is below the floor of {floor:.1%} (--min-accuracy)."
            else:
                reasons["tolerance"] = (
                    f"It is a regression of {-100 * value:.1f} points from the live version, and the tolerance is "
                    f"{-100 * threshold.change_threshold.absolute.value:.1f} points (--tolerance)."
                )
    return reasons
