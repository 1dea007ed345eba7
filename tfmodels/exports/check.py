"""Refuses a model that stock TF Serving could not load, batch or answer with repeatably."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfmodels.errors import TfmodelsError
from tfmodels.exports import session
from tfmodels.exports.loading import GRAPH_FILE, read_metadata, resolve_version, tensor_names, verify_files

EXAMPLES_SIGNATURE = "examples"

# The batches differ in size and in their longest text, so that an output shaped by either gives itself away.
_BATCHES = (
    [b"hello"],
    [b"", b" "],
    [b"where is my card?", "déjà vu 💳 我的卡".encode(), b"caf\xc3 \x00", b"", b"one two three four five " * 80],
)
_ABSENT_FROM_SERVER = {
    re.compile(r"PyFunc"): "calls back into Python",
    re.compile(r"^Cudnn"): "needs cuDNN",
}
_RANDOM = re.compile(r"Random|Multinomial|TruncatedNormal|CandidateSampler|^Rng")
_WRITE = re.compile(
    r"^Assign|^(Resource|Ref)(Scatter|Apply|SparseApply|StridedSliceAssign|CountUpTo)|^Destroy|^InitializeTable"
    r"|^LookupTable(Insert|Import|Remove)|^(WriteFile|Save|SaveV2|SaveSlices)$|^Write.*Summary$|^Queue(En|De)queue"
)


def check_model(path: str | os.PathLike[str]) -> None:
    """Reads the graph, then loads the model and runs every signature in a process that never imports tfmodels.

    Raises:
        TfmodelsError: Naming what would go wrong in a server.
    """
    folder = resolve_version(path)
    metadata = read_metadata(folder)
    verify_files(folder, metadata)
    graph = saved_model_pb2.SavedModel.FromString((folder / GRAPH_FILE).read_bytes()).meta_graphs[0].graph_def
    _check_ops(graph, metadata["signatures"])
    _check_outputs(folder, metadata["signatures"])


def trial_inputs(signature: Mapping[str, Any], texts: Sequence[bytes]) -> dict[str, list[bytes]]:
    """Returns `texts` as a SignatureDef takes them. They stand in for any features too."""
    if list(signature["inputs"]) != [EXAMPLES_SIGNATURE]:
        return {name: list(texts) for name in signature["inputs"]}
    examples = [tf.train.Example() for _ in texts]
    for example, text in zip(examples, texts, strict=True):
        example.features.feature["text"].bytes_list.value.append(text)
    return {EXAMPLES_SIGNATURE: [example.SerializeToString() for example in examples]}


def all_nodes(graph: Any) -> Iterator[Any]:
    """Yields the nodes of a GraphDef and of its functions."""
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def _refusal(cause: str) -> TfmodelsError:
    return TfmodelsError(f"The model is not fit for TF Serving: {cause}.")


def _check_ops(graph: Any, signatures: dict[str, Any]) -> None:
    for op in sorted({node.op for node in all_nodes(graph)}):
        for pattern, cause in _ABSENT_FROM_SERVER.items():
            if pattern.search(op):
                raise _refusal(f"its op {op} {cause}, which the server lacks")
    for name in sorted(signatures, key=EXAMPLES_SIGNATURE.__eq__):
        for op in sorted(_reachable_ops(graph, tensor_names(signatures[name])[1].values())):
            if _RANDOM.search(op):
                raise _refusal(f"{name} draws random numbers ({op}), so its answers would vary")
            if _WRITE.search(op):
                raise _refusal(f"{name} writes while it answers ({op}), so one request would affect the next")


def _reachable_ops(graph: Any, tensors: Iterable[str]) -> set[str]:
    """Returns the types of the ops that computing `tensors` may run, in functions, loops and branches too."""
    nodes = {node.name: node for node in graph.node}
    functions = {function.signature.name: function for function in graph.library.function}
    pending = [nodes.pop(name) for name in {tensor.partition(":")[0] for tensor in tensors}]
    reached = []
    while pending:
        reached.append(node := pending.pop())
        sources = {source.lstrip("^").partition(":")[0] for source in node.input}
        pending += [nodes.pop(name) for name in sources if name in nodes]
    for node in reached:  # The list grows as functions are entered.
        called = [target.name for value in node.attr.values() for target in (value.func, *value.list.func)]
        for name in (node.op, *called):
            if name in functions:
                reached += functions.pop(name).node_def
    return {node.op for node in reached}


def _check_outputs(folder: Path, signatures: dict[str, Any]) -> None:
    # The signatures run together, since setting a graph up takes far longer than these batches do.
    names = sorted(signatures, key=EXAMPLES_SIGNATURE.__eq__)
    feeds = {tensor: tensor for name in names for tensor in tensor_names(signatures[name])[0].values()}
    fetches = {
        f"{key} of {name}": tensor for name in names for key, tensor in tensor_names(signatures[name])[1].items()
    }
    batches = [
        {
            signatures[name]["inputs"][source]["name"]: [cell.hex() for cell in cells]
            for name in names
            for source, cells in trial_inputs(signatures[name], batch).items()
        }
        for batch in _BATCHES
    ]
    widths: dict[str, list[int]] = {}
    for batch, shapes in zip(_BATCHES, _run_apart(folder, [feeds, fetches, batches]), strict=True):
        for output, shape in shapes.items():
            if shape[:1] != [len(batch)]:
                raise _refusal(f"{output} has no batch dimension (shape {shape} for a batch of {len(batch)})")
            if (first := widths.setdefault(output, shape[1:])) != shape[1:]:
                raise _refusal(f"the width of {output} depends on the batch ({first}, then {shape[1:]})")


def _run_apart(folder: Path, request: list[Any]) -> list[dict[str, list[int]]]:
    # -P keeps this package's own files off the child's import path.
    command = [sys.executable, "-P", session.__file__, str(folder)]
    child = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, errors="replace")
    if child.returncode:
        last_words = child.stderr.strip().rpartition("\n")[2]
        raise _refusal(f"the process that loaded it ended with status {child.returncode} ({last_words:.400})")
    report = json.loads(child.stdout.splitlines()[-1])
    if "error" not in report:
        return report["shapes"]
    if unknown := re.search(r"Op type not registered '([^']+)'", report["error"]):
        raise _refusal(f"its op {unknown[1]} is not one that every stock server has")
    raise _refusal(f"the server's loader could not load and run it ({report['error']:.600})")
