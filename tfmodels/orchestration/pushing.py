"""The last two checks before a server: that the model loads as it will there, and that it arrives whole."""

import os
from pathlib import Path
from typing import Any

from tfx.components import Pusher as StockPusher
from tfx.components.pusher.executor import Executor as StockExecutor
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.proto.pusher_pb2 import PushDestination
from tfx.types import Artifact
from tfx.types.standard_artifacts import InfraBlessing, Model
from tfx.utils import io_utils, proto_utils

from tfmodels.errors import TfmodelsError
from tfmodels.exports.check import check_model
from tfmodels.exports.loading import read_metadata, resolve_version, verify_files
from tfmodels.exports.writing import publish
from tfmodels.orchestration.artifacts import local_copy, saved_model


@component
def ServerCheck(model: InputArtifact[Model], blessing: OutputArtifact[InfraBlessing]) -> None:  # noqa: N802
    """Runs every signature through TF Serving's C++ loader, in a process that never imports tfmodels.

    It stands where TFX's InfraValidator would, and needs no Docker.

    Args:
        model: The Trainer's output.
        blessing: Its property "blessed" is 1 or 0, and "reason" says why not.
    """
    reason = ""
    with local_copy(saved_model(model)) as folder:
        try:
            check_model(folder)
        except TfmodelsError as error:
            reason = str(error)
    blessing.set_int_custom_property("blessed", int(not reason))
    blessing.set_string_custom_property("reason", reason)
    io_utils.write_string_file(os.path.join(blessing.uri, "INFRA_NOT_BLESSED" if reason else "INFRA_BLESSED"), reason)


class _PushExecutor(StockExecutor):
    def Do(  # noqa: N802
        self,
        input_dict: dict[str, list[Artifact]],
        output_dict: dict[str, list[Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        destination = proto_utils.json_to_proto(exec_properties["push_destination"], PushDestination())
        export_dir = destination.filesystem.base_directory
        # An object store cannot rename a folder. TFX's own way there is to copy the graph last.
        if "://" in export_dir or not self.CheckBlessing(input_dict):
            super().Do(input_dict, output_dict, exec_properties)
            return
        (pushed,) = output_dict["pushed_model"]
        with local_copy(self.GetModelPath(input_dict)) as folder:
            if (version := _newest_if_same(export_dir, folder)) is not None:
                self._MarkNotPushed(pushed)
                pushed.set_string_custom_property("pushed_destination", str(version))
                return
            io_utils.copy_dir(str(folder), pushed.uri)
            version = publish(folder, export_dir)
        self._MarkPushed(pushed, pushed_destination=str(version), pushed_version=version.name)


class Pusher(StockPusher):
    """TFX's Pusher, with versions as `train` writes them: numbered one above the highest, and whole or absent.

    A model that is already the newest version is not pushed again.
    """

    EXECUTOR_SPEC = ExecutorClassSpec(_PushExecutor)


def _newest_if_same(export_dir: str, model: Path) -> Path | None:
    wanted = read_metadata(model)  # it holds every file's checksum
    try:
        newest = resolve_version(export_dir)
        verify_files(newest, wanted)
        return newest if read_metadata(newest) == wanted else None
    except TfmodelsError:
        return None
