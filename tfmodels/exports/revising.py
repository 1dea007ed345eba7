"""Changes a written model that is not yet published: its metadata, its extra files or its graph's constants.

None of this imports TensorFlow's Python package.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfmodels.exports.loading import GRAPH_FILE, METADATA_FILE, describe_file, read_metadata


def amend(folder: Path, metadata: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    """Sets top-level keys of tfmodels.json, and writes files by their paths in the folder. The listing stays true."""
    content = {**read_metadata(folder), **metadata}
    for name, data in files.items():
        (folder / name).write_bytes(data)
        content["files"][name] = describe_file(folder / name)
    content["files"] = dict(sorted(content["files"].items()))
    (folder / METADATA_FILE).write_text(json.dumps(content, indent=1) + "\n")


def set_constants(folder: Path, values: Mapping[str, Any]) -> set[str]:
    """Gives new numbers to the float constants whose names end in a key of `values`. Returns the keys it found."""
    from google.protobuf import any_pb2
    from tensorboard.compat.proto import meta_graph_pb2

    # Only TensorFlow has the SavedModel message. In `Any` too the second field is bytes, here the one MetaGraphDef;
    # and fields that a message does not know are kept as they are.
    saved = any_pb2.Any.FromString((folder / GRAPH_FILE).read_bytes())
    meta_graph, found = meta_graph_pb2.MetaGraphDef.FromString(saved.value), set()
    graph = meta_graph.graph_def
    for node in (*graph.node, *(node for function in graph.library.function for node in function.node_def)):
        for name, value in values.items():
            if node.op == "Const" and node.name.endswith(name):
                tensor = node.attr["value"].tensor
                tensor.ClearField("float_val")
                shape = [dimension.size for dimension in tensor.tensor_shape.dim]
                tensor.tensor_content = np.broadcast_to(np.array(value, "<f4"), shape).tobytes()
                found.add(name)
    saved.value = meta_graph.SerializeToString(deterministic=True)
    amend(folder, {}, {GRAPH_FILE: saved.SerializeToString()})
    return found
