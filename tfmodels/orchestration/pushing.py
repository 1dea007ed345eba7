"""The last two steps before a server: that the model loads as it will there, and that the gate lets it go live."""

import contextlib
import json
import logging
import os
from pathlib import Path
from typing import Any, ClassVar

from tfx.components import Pusher as StockPusher
from tfx.components.pusher.executor import Executor as StockExecutor
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.proto.pusher_pb2 import PushDestination
from tfx.types import Artifact
from tfx.types.component_spec import ChannelParameter
from tfx.types.standard_artifacts import Examples, InfraBlessing, Model, ModelEvaluation, ModelRun
from tfx.types.standard_component_specs import PusherSpec
from tfx.utils import io_utils, path_utils, proto_utils

from tfmodels.errors import TfmodelsError
from tfmodels.exports import versions
from tfmodels.exports.check import check_model
from tfmodels.exports.loading import METADATA_FILE, list_versions, read_metadata
from tfmodels.orchestration.evaluation import read_refusals
from tfmodels.orchestration.evidence import read_evidence
from tfmodels.orchestration.predict import local_copy, local_export_dir
from tfmodels.runs.jobs import headline
from tfmodels.system.storage import read_json
from tfmodels.upkeep import gate

_Artifacts = dict[str, list[Artifact]]


@component
def ServerCheck(model: InputArtifact[Model], blessing: OutputArtifact[InfraBlessing]) -> None:  # noqa: N802
    """Runs every signature through TF Serving's C++ loader, in a process that never imports tfmodels.

    It stands where TFX's InfraValidator would, and needs no Docker.

    Args:
        model: The Trainer's output.
        blessing: Its property "blessed" is 1 or 0, and "reason" says why not.
    """
    reason = ""
    with local_copy(path_utils.serving_model_dir(model.uri)) as folder:
        try:
            check_model(folder)
        except TfmodelsError as error:
            reason = str(error)
    blessing.set_int_custom_property("blessed", int(not reason))
    blessing.set_string_custom_property("reason", reason)
    io_utils.write_string_file(os.path.join(blessing.uri, "INFRA_NOT_BLESSED" if reason else "INFRA_BLESSED"), reason)


class _PushExecutor(StockExecutor):
    def Do(self, input_dict: _Artifacts, output_dict: _Artifacts, exec_properties: dict[str, Any]) -> None:  # noqa: N802
        destination = proto_utils.json_to_proto(exec_properties["push_destination"], PushDestination())
        export_dir, (pushed,) = destination.filesystem.base_directory, output_dict["pushed_model"]
        self._MarkNotPushed(pushed)
        with local_copy(self.GetModelPath(input_dict)) as model, local_export_dir(export_dir) as folder:
            published, held = _earlier_copies(model, folder)
            verdict = gate.Verdict(published) if published else self._submit(model, folder, held, input_dict)
        version = os.path.join(export_dir, verdict.version.name)
        found = {"version": version, "reasons": verdict.reasons, "against": verdict.comparison}
        pushed.set_string_custom_property("verdict", json.dumps(found))
        if verdict.reasons:
            logging.warning("The model was not pushed. %s", " ".join(verdict.reasons.values()))
        elif published:
            pushed.set_string_custom_property("pushed_destination", version)
        elif "://" in export_dir:  # An object store cannot rename a folder, so TFX copies the graph last.
            super().Do(input_dict, output_dict, exec_properties)
        else:
            io_utils.copy_dir(version, pushed.uri)
            self._MarkPushed(pushed, pushed_destination=version, pushed_version=verdict.version.name)

    def _submit(self, model: Path, export_dir: Path, held: Path | None, inputs: _Artifacts) -> gate.Verdict:
        """Hands a model to the gate, unless it is `held` already and has to stay so."""
        uris = {name: artifacts[0].uri for name, artifacts in inputs.items() if artifacts}
        origin, evidence, refusals = "pipeline", None, {}
        if "examples" in uris:
            evidence = read_evidence(uris["examples"], uris["model"])
            origin = f"pipeline on {evidence.corpus.name}"
        if not self.CheckBlessing(inputs):
            refusals = read_refusals(uris["evaluation"]) if "evaluation" in uris else {}
            refusals = refusals or {"blessing": "An earlier step of the pipeline did not bless it."}
        if held and (verdict := gate.judge_held(held, evidence, refusals)).reasons:
            return verdict
        scores = headline(read_json(os.path.join(uris["model_run"], "metrics.json"))) if "model_run" in uris else None
        with versions.staging(export_dir, read_metadata(model)["kind"]) as staged:
            versions.copy_model(model, staged)
            return gate.submit(staged, origin, evidence, scores=scores, refusals=refusals)


class _PusherSpec(PusherSpec):
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {
        **PusherSpec.INPUTS,
        "examples": ChannelParameter(type=Examples, optional=True),
        "evaluation": ChannelParameter(type=ModelEvaluation, optional=True),
        "model_run": ChannelParameter(type=ModelRun, optional=True),
    }


class Pusher(StockPusher):
    """TFX's Pusher, behind the gate that `train` uses. A model that was ever published is not pushed again.

    Args:
        examples: ExampleGen's output, on whose test rows the model is compared with the live version.
        evaluation: The Evaluator's, which says why a model is not blessed.
        model_run: The Trainer's, whose scores go into the export folder's history.
    """

    EXECUTOR_SPEC = ExecutorClassSpec(_PushExecutor)

    def __init__(self, *stock: Any, examples: Any = None, evaluation: Any = None, model_run: Any = None, **named: Any):
        super().__init__(*stock, **named)
        given = {**self.inputs, **self.outputs, **self.exec_properties}
        self.spec = _PusherSpec(**given, examples=examples, evaluation=evaluation, model_run=model_run)


def _earlier_copies(model: Path, export_dir: Path) -> tuple[Path | None, Path | None]:
    """Returns the last version that this model, or a revision of it, was published as; and where it is held."""
    checksum, entries = versions.checksum(read_metadata(model)), versions.read_history(export_dir)
    for folder in list_versions(export_dir).values():  # The history lacks those that were copied in.
        with contextlib.suppress(OSError, ValueError, LookupError):
            metadata = json.loads((folder / METADATA_FILE).read_bytes())
            entries.setdefault(folder.name, {"checksum": versions.checksum(metadata)})
    copies = [name for name, entry in entries.items() if entry["checksum"] == checksum]
    held = [name for name in copies if not name.isdigit()]
    for name, entry in entries.items():  # A held model also goes live through a revision, such as "calibrate held-1".
        if entry.get("parent") in copies and not entry["parent"].isdigit():
            copies.append(name)
    # A version that was deleted has been rolled back. One that is damaged, or left nothing to serve, is replaced.
    live = versions.live_version(export_dir)
    numbered = [export_dir / name for name in copies if name.isdigit()]
    published = [path for path in numbered if live and (not path.exists() or int(path.name) <= int(live.name))]
    return published[-1] if published else None, next(filter(Path.exists, map(export_dir.joinpath, held)), None)
