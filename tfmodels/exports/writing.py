"""Writes a model as a SavedModel, and publishes it as the next version of an export folder."""

import functools
import json
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfmodels.errors import TfmodelsError
from tfmodels.exports import versions
from tfmodels.exports.check import EXAMPLES_SIGNATURE, all_nodes, check_model, signature_inputs
from tfmodels.exports.loading import FORMAT_VERSION, GRAPH_FILE, METADATA_FILE, describe_file, read_metadata

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

_WARMUP_TEXTS = (b"This request warms the model up.", b"So does this second one, which is 1 or 2 words longer!")
_OWN_KEYS = {"kind", "format_version", "signatures", "files"}


@dataclass(frozen=True)
class Servable:
    """All that a model hands over to be exported.

    Attributes:
        kind: What the model is. An export folder holds one kind.
        module: Tracks every plain `tf.Variable` and lookup table that the signatures use.
        signatures: Functions from a string vector to dense tensors, by name; one is "serving_default". They are
            traced without AutoGraph, so they branch and loop with `tf.cond` and `tf.while_loop`.
        metadata: JSON values for the top level of tfmodels.json, such as "labels" and "settings".
        files: Contents of further files in assets.extra, by name.
        parts: Further signatures that give just some of the outputs of "serving_default", by name.
    """

    kind: str
    module: tf.Module
    signatures: Mapping[str, Callable[[tf.Tensor], Mapping[str, tf.Tensor]]]
    metadata: Mapping[str, Any]
    files: Mapping[str, bytes] = field(default_factory=dict)
    parts: Mapping[str, Collection[str]] = field(default_factory=dict)


def write_model(servable: Servable, folder: str | os.PathLike[str]) -> None:
    """Writes one SavedModel into a new or empty local folder. It is unchecked: `publish` makes it a version."""
    if taken := _OWN_KEYS.intersection(servable.metadata):
        raise ValueError(f"The metadata keys {sorted(taken)} are written by write_model itself.")
    folder = Path(folder)
    functions = _trace(servable)
    try:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(servable.module, str(folder), signatures=functions, options=options)
        signatures = _finish_graph(folder)
        (folder / METADATA_FILE).parent.mkdir(exist_ok=True)
        for name, content in servable.files.items():
            (folder / METADATA_FILE).with_name(name).write_bytes(content)
        # The warm-up file is written after this listing, so that users may put their own in its place.
        files = {str(path.relative_to(folder)): describe_file(path) for path in folder.rglob("*") if path.is_file()}
        _write_warmup(folder / WARMUP_FILE, signatures)
        head = {"kind": servable.kind, "format_version": FORMAT_VERSION}
        tail = {"signatures": signatures, "files": dict(sorted(files.items()))}
        (folder / METADATA_FILE).write_text(json.dumps({**head, **servable.metadata, **tail}, indent=1) + "\n")
    except OSError as error:
        raise TfmodelsError(f"Cannot write the model to {folder}: {error.strerror}.") from None
    except tf.errors.OpError as error:
        raise TfmodelsError(f"Cannot write the model to {folder}: {error.message:.400}") from None


def publish(folder: str | os.PathLike[str], export_dir: str | os.PathLike[str]) -> Path:
    """Copies a written model into `export_dir`, checks the copy, gives it the next version number and returns it.

    Whatever happens, the version is whole or absent, and no other version is touched.
    """
    return versions.add_version(Path(folder), export_dir, read_metadata(folder)["kind"], check_model)


def _trace(servable: Servable) -> dict[str, Any]:
    def trace(function: Callable[[tf.Tensor], Mapping[str, tf.Tensor]], input_name: str) -> Any:
        spec = tf.TensorSpec([None], tf.string, name=input_name)
        return tf.function(lambda strings: dict(function(strings)), autograph=False).get_concrete_function(spec)

    def from_examples(examples: tf.Tensor) -> Mapping[str, tf.Tensor]:
        features = tf.io.parse_example(examples, {"text": tf.io.FixedLenFeature([], tf.string, default_value="")})
        return functions["serving_default"](features["text"])

    functions = {name: trace(function, "text") for name, function in servable.signatures.items()}
    for name, function in functions.items():
        for output, value in function.structured_outputs.items():
            if not isinstance(value, tf.Tensor):
                raise TfmodelsError(f"The model is not fit for TF Serving: {output} of {name} is not a dense tensor.")
    for name, outputs in servable.parts.items():
        functions[name] = trace(functools.partial(_some_outputs, functions["serving_default"], outputs), "text")
    # Were this input called "text" too, TFMA would feed it the feature of that name instead of whole examples.
    return {**functions, EXAMPLES_SIGNATURE: trace(from_examples, "examples")}


def _some_outputs(function: Any, names: Collection[str], texts: tf.Tensor) -> dict[str, tf.Tensor]:
    return {name: value for name, value in function(texts).items() if name in names}


def _finish_graph(folder: Path) -> dict[str, Any]:
    """Frees the saved graph from the devices it was traced on, and returns its SignatureDefs as JSON."""
    saved = saved_model_pb2.SavedModel.FromString((folder / GRAPH_FILE).read_bytes())
    for node in all_nodes(saved.meta_graphs[0].graph_def):
        node.ClearField("device")
        # Lowered, a branch that is not taken still costs a visit to each of its nodes, and slows all the others.
        if node.op in ("If", "StatelessIf"):
            node.attr["_lower_using_switch_merge"].b = False
    (folder / GRAPH_FILE).write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and describes the graph as it was.
    signatures = {
        name: json_format.MessageToDict(signature, preserving_proto_field_name=True)
        for name, signature in saved.meta_graphs[0].signature_def.items()
        if signature.inputs  # The one without is the loader's own, which fills the lookup tables.
    }
    return json.loads(json.dumps(signatures, sort_keys=True))


def _write_warmup(path: Path, signatures: dict[str, Any]) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, signature in signatures.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            (input_name,) = signature["inputs"]
            texts = tf.make_tensor_proto(signature_inputs(name, _WARMUP_TEXTS), tf.string)
            log.predict_log.request.inputs[input_name].CopyFrom(texts)
            writer.write(log.SerializeToString())
