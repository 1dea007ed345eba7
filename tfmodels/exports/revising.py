"""Changes a written model that is not yet published: its metadata, its extra files or its graph's constants.

None of this imports TensorFlow's Python package.
"""

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping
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
    write_metadata(folder, content)


def write_metadata(folder: Path, metadata: Mapping[str, Any]) -> None:
    """Replaces tfmodels.json."""
    content = {**metadata, "files": dict(sorted(metadata["files"].items()))}
    (folder / METADATA_FILE).write_text(json.dumps(content, indent=1) + "\n")


def set_constants(folder: Path, values: Mapping[str, Any]) -> set[str]:
    """Gives new numbers to the float constants whose names end in a key of `values`. Returns the keys it found."""
    found = set()
    with _constants(folder) as constants:
        for node_name, tensor in constants:
            for name in filter(node_name.endswith, values):
                tensor.ClearField("float_val")
                shape = [dimension.size for dimension in tensor.tensor_shape.dim]
                tensor.tensor_content = np.broadcast_to(np.array(values[name], "<f4"), shape).tobytes()
                found.add(name)
    return found


def blank_words(folder: Path, words: Collection[bytes], size: int) -> list[int]:
    """Takes words out of the graph's vocabulary of `size` words, and returns their ids. The others keep theirs."""
    wanted, ids = set(words), []
    with _constants(folder) as constants:
        for vocabulary in (tensor.string_val for _, tensor in constants):
            if len(vocabulary) == size and not vocabulary[0]:
                for place in [place for place, word in enumerate(vocabulary) if word in wanted]:
                    vocabulary[place] = b" %d" % place  # distinct, and never a token
                    ids.append(place)
    return ids


@contextlib.contextmanager
def _constants(folder: Path) -> Iterator[list[tuple[str, Any]]]:
    """Yields the name and the TensorProto of each of the graph's constants, and then writes them back."""
    from google.protobuf import any_pb2
    from tensorboard.compat.proto import meta_graph_pb2

    # Only TensorFlow has the SavedModel message. In `Any` too the second field is bytes, here the one MetaGraphDef;
    # and fields that a message does not know are kept as they are.
    saved = any_pb2.Any.FromString((folder / GRAPH_FILE).read_bytes())
    meta_graph = meta_graph_pb2.MetaGraphDef.FromString(saved.value)
    graph = meta_graph.graph_def
    nodes = (*graph.node, *(node for function in graph.library.function for node in function.node_def))
    yield [(node.name, node.attr["value"].tensor) for node in nodes if node.op == "Const"]
    saved.value = meta_graph.SerializeToString(deterministic=True)
    amend(folder, {}, {GRAPH_FILE: saved.SerializeToString()})
