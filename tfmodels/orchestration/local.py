"""Running a pipeline on this machine, and reading what it did out of ML Metadata."""

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ml_metadata.proto import metadata_store_pb2
from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import v1 as tfx
from tfx.orchestration.metadata import Metadata

from tfmodels.exports.loading import list_versions
from tfmodels.orchestration import gate
from tfmodels.orchestration.builder import build
from tfmodels.orchestration.drift import PROFILE_FILE
from tfmodels.orchestration.plan import Plan
from tfmodels.storage import lock, read_bytes, read_json, write_json

SUMMARY_FORMAT = 1
SUMMARY_FILE = "summary.json"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Step:
    """One component's part in a run: whether it was cached, and its artifacts by their keys."""

    cached: bool
    outputs: dict[str, Any]


def run_locally(plan: Plan) -> dict[str, Any]:
    """Runs the pipeline under LocalDagRunner, and returns what it also writes to summary.json in its root."""
    with lock(plan.root, announce=True):
        with contextlib.suppress(FileNotFoundError):  # a run that fails must not leave the last one's verdict
            os.remove(os.path.join(plan.root, SUMMARY_FILE))
        pipeline, served = build(plan), list_versions(plan.export_dir)
        tfx.orchestration.LocalDagRunner().run(pipeline)
        with Metadata(pipeline.metadata_connection_config) as metadata:
            steps = dict(_steps_of_last_run(metadata.store))
        summary = {
            "format_version": SUMMARY_FORMAT,
            "export_dir": plan.export_dir,
            "previous_version": str(served[max(served)]) if served else None,
            **_verdict(plan, steps),
            "drift": read_json(os.path.join(steps["DriftCheck"].outputs["profile"].uri, PROFILE_FILE))["drift"],
            "anomalies": list(_anomalies(steps["ExampleValidator"].outputs["anomalies"].uri)),
            "run_dir": steps["Trainer"].outputs["model_run"].uri,
            "cached": [name for name, step in steps.items() if step.cached],
        }
        write_json(os.path.join(plan.root, SUMMARY_FILE), summary)
        return summary


def _steps_of_last_run(store: Any) -> Iterator[tuple[str, _Step]]:
    run = max(store.get_contexts_by_type("pipeline_run"), key=lambda context: context.id)
    node_type = store.get_context_type("node").id
    for execution in sorted(store.get_executions_by_context(run.id), key=lambda execution: execution.id):
        (node,) = (each for each in store.get_contexts_by_execution(execution.id) if each.type_id == node_type)
        outputs = {
            event.path.steps[0].key: store.get_artifacts_by_id([event.artifact_id])[0]
            for event in store.get_events_by_execution_ids([execution.id])
            if event.type == metadata_store_pb2.Event.OUTPUT
        }
        cached = execution.last_known_state == metadata_store_pb2.Execution.CACHED
        yield node.name.rpartition(".")[2], _Step(cached, outputs)


def _verdict(plan: Plan, steps: dict[str, _Step]) -> dict[str, Any]:
    if reason := steps["ServerCheck"].outputs["blessing"].custom_properties["reason"].string_value:
        return {"outcome": "refused", "reasons": [reason], "version": None, "gate": None}
    measure = steps["Scorer"].outputs["scores"].custom_properties["measure"].string_value
    evaluation = steps["Evaluator"].outputs["evaluation"].uri
    scores = gate.read_scores(evaluation)
    push = steps["Pusher"].outputs["pushed_model"].custom_properties
    version = push["pushed_destination"].string_value or None
    return {
        "outcome": "pushed" if push["pushed"].int_value else "unchanged" if version else "refused",
        "reasons": gate.read_refusals(evaluation, measure, plan.gate, scores["overall"]),
        "version": version,
        "gate": {"measure": measure, "floor": plan.gate.floor, "tolerance": plan.gate.tolerance, **scores},
    }


def _anomalies(folder: str) -> Iterator[str]:
    """Yields what ExampleValidator found in the other splits that the training rows' schema does not allow."""
    for split in sorted(os.listdir(folder)):
        found = anomalies_pb2.Anomalies.FromString(read_bytes(os.path.join(folder, split, "SchemaDiff.pb")))
        for feature, anomaly in sorted(found.anomaly_info.items()):
            yield f"{split.removeprefix('Split-')} rows, {feature}: {anomaly.description.strip():.300}"
