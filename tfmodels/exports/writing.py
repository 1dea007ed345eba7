"""Writes a model as a SavedModel."""

import functools
import json
import keyword
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.exports.check import EXAMPLES_SIGNATURE, all_nodes, trial_inputs
from tfmodels.exports.loading import GRAPH_FILE, METADATA_FILE, describe_file

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

_WARMUP_TEXTS = (b"This request warms the model up.", b"So does this second one, which is 1 or 2 words longer!")
_OWN_KEYS = {"kind", "format_version", "signatures", "files"}
_ORDERED = {"Assert", "If", "While", "PartitionedCall", "StatefulPartitionedCall"}
_LONG_LOOP = 300  # nodes in its body, as the encoder's has. A shorter one is lowered, to spare a call for each turn.


@dataclass(frozen=True)
class Servable:
    """All that a model hands over to be exported.

    Attributes:
        kind: What the model is. An export folder holds one kind.
        module: Tracks every plain `tf.Variable` and lookup table that the signatures use.
        signatures: Functions from a string vector for each input to dense tensors, by name; one is "serving_default".
            They are traced without AutoGraph, so they branch and loop with `tf.cond` and `tf.while_loop`.
        metadata: JSON values for the top level of tfmodels.json, such as "labels" and "settings".
        files: The contents of further files in assets.extra, by their paths in the folder.
        parts: Further signatures that give just some of the outputs of "serving_default", by name.
        features: The names of the inputs after "text".
    """

    kind: str
    module: tf.Module
    signatures: Mapping[str, Callable[..., Mapping[str, tf.Tensor]]]
    metadata: Mapping[str, Any]
    files: Mapping[str, bytes] = field(default_factory=dict)
    parts: Mapping[str, Collection[str]] = field(default_factory=dict)
    features: Sequence[str] = ()


def write_model(servable: Servable, folder: str | os.PathLike[str]) -> None:
    """Writes one SavedModel into a new or empty local folder. It is unchecked: the gate checks and publishes it."""
    if taken := _OWN_KEYS.intersection(servable.metadata):
        raise ValueError(f"The metadata keys {sorted(taken)} are written by write_model itself.")
    folder = Path(folder)
    functions = _trace(servable)
    try:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(servable.module, str(folder), signatures=functions, options=options)
        signatures = _finish_graph(folder, servable.features)
        (folder / METADATA_FILE).parent.mkdir(exist_ok=True)
        for name, content in servable.files.items():
            (folder / name).write_bytes(content)
        # The warm-up file is written after this listing, so that users may put their own in its place.
        files = {str(path.relative_to(folder)): describe_file(path) for path in folder.rglob("*") if path.is_file()}
        _write_warmup(folder / WARMUP_FILE, signatures)
        head = {"kind": servable.kind, **migrations.stamp("export")}
        tail = {"signatures": signatures, "files": dict(sorted(files.items()))}
        (folder / METADATA_FILE).write_text(json.dumps({**head, **servable.metadata, **tail}, indent=1) + "\n")
    except OSError as error:
        raise TfmodelsError(f"Cannot write the model to {folder}: {error.strerror}.") from None
    except tf.errors.OpError as error:
        raise TfmodelsError(f"Cannot write the model to {folder}: {error.message:.400}") from None


def _trace(servable: Servable) -> dict[str, Any]:
    names = ["text", *servable.features]

    def trace(function: Callable[..., Mapping[str, tf.Tensor]], inputs: Sequence[str] = names) -> Any:
        specs = [tf.TensorSpec([None], tf.string, name=_traced_name(name)) for name in inputs]
        return tf.function(lambda *strings: dict(function(*strings)), autograph=False).get_concrete_function(*specs)

    def from_examples(examples: tf.Tensor) -> Mapping[str, tf.Tensor]:
        parsed = tf.io.parse_example(examples, dict.fromkeys(names, tf.io.FixedLenFeature([], tf.string, "")))
        return functions["serving_default"](*map(parsed.get, names))

    functions = {name: trace(function) for name, function in servable.signatures.items()}
    for name, function in functions.items():
        for output, value in function.structured_outputs.items():
            if not isinstance(value, tf.Tensor):
                raise TfmodelsError(f"The model is not fit for TF Serving: {output} of {name} is not a dense tensor.")
    for name, outputs in servable.parts.items():
        functions[name] = trace(functools.partial(_some_outputs, functions["serving_default"], outputs))
    # Were this input called "text" too, TFMA would feed it the feature of that name instead of whole examples.
    return {**functions, EXAMPLES_SIGNATURE: trace(from_examples, [EXAMPLES_SIGNATURE])}


def _traced_name(name: str) -> str:
    """Returns a name that both Python and TensorFlow take for an argument. A SignatureDef takes any."""
    is_plain = re.fullmatch(r"[a-z][a-z0-9_]*", name) and not keyword.iskeyword(name) and name != "self"
    return name if is_plain else f"input__{name.encode().hex()}"


def _some_outputs(function: Any, names: Collection[str], *inputs: tf.Tensor) -> dict[str, tf.Tensor]:
    return {name: value for name, value in function(*inputs).items() if name in names}


def _finish_graph(folder: Path, features: Sequence[str]) -> dict[str, Any]:
    """Shortens the saved graph, and returns its SignatureDefs as JSON."""
    saved = saved_model_pb2.SavedModel.FromString((folder / GRAPH_FILE).read_bytes())
    _shorten(saved.meta_graphs[0].graph_def)
    for signature in saved.meta_graphs[0].signature_def.values():
        for name in features:
            if name != (traced := _traced_name(name)) and traced in signature.inputs:
                signature.inputs[name].CopyFrom(signature.inputs.pop(traced))
    (folder / GRAPH_FILE).write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and describes the graph as it was.
    signatures = {
        name: json_format.MessageToDict(signature, preserving_proto_field_name=True)
        for name, signature in saved.meta_graphs[0].signature_def.items()
        if signature.inputs  # The one without is the loader's own, which fills the lookup tables.
    }
    return json.loads(json.dumps(signatures, sort_keys=True))


def _shorten(graph: Any) -> None:
    """Takes out the devices, and the nodes that a server would only visit."""
    functions = {function.signature.name: function for function in graph.library.function}
    for node in all_nodes(graph):
        node.ClearField("device")
        parts = [
            functions[node.attr[key].func.name] for key in ("then_branch", "else_branch", "body") if key in node.attr
        ]
        if not parts or ("body" in node.attr and len(parts[0].node_def) < _LONG_LOOP):
            continue
        # Lowered, a branch that is not taken still costs a visit to each of its nodes, and slows all the others.
        node.attr["_lower_using_switch_merge"].b = False
        # Signatures only read, so their reads need no order. But an assertion runs, and a call is inlined, only by it.
        for part in (part for part in parts if _ORDERED.isdisjoint(each.op for each in part.node_def)):
            del part.signature.control_output[:]
            part.control_ret.clear()
            for each in part.node_def:
                each.input[:] = [source for source in each.input if not source.startswith("^")]


def _write_warmup(path: Path, signatures: dict[str, Any]) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, signature in signatures.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for source, cells in trial_inputs(signature, _WARMUP_TEXTS).items():
                log.predict_log.request.inputs[source].CopyFrom(tf.make_tensor_proto(cells, tf.string))
            writer.write(log.SerializeToString())
