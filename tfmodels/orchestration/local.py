"""Running a pipeline on this machine, and reading what it did out of ML Metadata."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ml_metadata.proto import metadata_store_pb2
from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import v1 as tfx
from tfx.orchestration.metadata import Metadata

from tfmodels.exports import migrations
from tfmodels.exports.versions import live_version
from tfmodels.orchestration.builder import build
from tfmodels.orchestration.drift import PROFILE_FILE
from tfmodels.orchestration.evaluation import read_scores
from tfmodels.orchestration.plan import Plan
from tfmodels.system.storage import lock, read_bytes, read_json, remove, write_json
from tfmodels.upkeep.gate import Verdict


class _Step(NamedTuple):
    """One component's part in a run: whether it was cached, and its artifacts by their keys."""

    cached: bool
    outputs: dict[str, Any]


def run_locally(plan: Plan) -> tuple[dict[str, Any], Verdict | None]:
    """Runs the pipeline under LocalDagRunner. Returns its summary.json, and the gate's verdict if it got that far."""
    with lock(plan.root, announce=True):
        remove(path := os.path.join(plan.root, "summary.json"))  # a run that fails must not leave the last one's
        pipeline, live = build(plan), live_version(plan.export_dir)
        tfx.orchestration.LocalDagRunner().run(pipeline)
        with Metadata(pipeline.metadata_connection_config) as metadata:
            steps = dict(_steps_of_last_run(metadata.store))
        outcome, verdict = _outcome(plan, steps)
        summary = {
            **migrations.stamp("summary"),
            "export_dir": plan.export_dir,
            "previous_version": live and str(live),
            **outcome,
            "drift": read_json(os.path.join(steps["DriftCheck"].outputs["profile"].uri, PROFILE_FILE))["drift"],
            "anomalies": list(_anomalies(steps["ExampleValidator"].outputs["anomalies"].uri)),
            "run_dir": steps["Trainer"].outputs["model_run"].uri,
            "cached": [name for name, step in steps.items() if step.cached],
        }
        write_json(path, summary)
        return summary, verdict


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


def _outcome(plan: Plan, steps: dict[str, _Step]) -> tuple[dict[str, Any], Verdict | None]:
    refused: dict[str, Any] = {"outcome": "refused", "reasons": [], "version": None, "held": None, "gate": None}
    if reason := steps["ServerCheck"].outputs["blessing"].custom_properties["reason"].string_value:
        return refused | {"reasons": [reason], "against": {}}, None
    scored = steps["Scorer"].outputs["scores"].custom_properties
    scores = read_scores(steps["Evaluator"].outputs["evaluation"].uri, bool(scored["compared"].int_value))
    push = steps["Pusher"].outputs["pushed_model"].custom_properties
    found = json.loads(push["verdict"].string_value)
    if found["reasons"]:
        outcome = {"reasons": list(found["reasons"].values()), "held": found["version"]}
    else:
        outcome = {"outcome": "pushed" if push["pushed"].int_value else "unchanged", "version": found["version"]}
    outcome["gate"] = {"measure": scored["measure"].string_value, **dataclasses.asdict(plan.bounds), **scores}
    verdict = Verdict(Path(found["version"]), live_version(plan.export_dir), found["reasons"])
    return refused | outcome | {"against": found["against"]}, verdict


def _anomalies(folder: str) -> Iterator[str]:
    """Yields what ExampleValidator found in the other splits that the training rows' schema does not allow."""
    for split in sorted(os.listdir(folder)):
        found = anomalies_pb2.Anomalies.FromString(read_bytes(os.path.join(folder, split, "SchemaDiff.pb")))
        for feature, anomaly in sorted(found.anomaly_info.items()):
            yield f"{split.removeprefix('Split-')} rows, {feature}: {anomaly.description.strip():.300}"
