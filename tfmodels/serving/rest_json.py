"""TF Serving's JSON rules, for signatures whose inputs are vectors of strings."""

import base64
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmodels.errors import TfmodelsError
from tfmodels.exports.batching import Inputs, Outputs, rows_per_answer

MAX_REQUEST_TEXTS = 10_000  # as in savedmodels/batching.config


@dataclass(frozen=True)
class PredictRequest:
    """The body of a `:predict` call. It is answered `by_row` if it had "instances", and by column for "inputs"."""

    signature: str
    inputs: Inputs
    by_row: bool


def read_request(body: bytes, signatures: dict[str, Any]) -> PredictRequest:
    """Parses a request, or raises `TfmodelsError` with what is wrong, in TF Serving's words where it has some."""
    try:
        # TF Serving hands invalid UTF-8 inside a string on to the model.
        document = json.loads(body.decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise TfmodelsError(f"JSON Parse error: {error if body else 'The document is empty'}") from None
    if not isinstance(document, dict):
        raise TfmodelsError("JSON Value: Is not object")
    signature = document.get("signature_name", "")
    if not isinstance(signature, str):
        raise TfmodelsError("'signature_name' key must be a string value.")
    signature = signature or "serving_default"
    if signature not in signatures:
        raise TfmodelsError(f'Serving signature name: "{signature:.200}" not found in signature def')
    names = list(signatures[signature]["inputs"])
    if "instances" in document and "inputs" in document:
        raise TfmodelsError("Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist")
    if "instances" in document:
        columns = _from_rows(document["instances"], names)
    elif "inputs" in document:
        columns = _from_columns(document["inputs"], names)
    else:
        raise TfmodelsError("Missing 'inputs' or 'instances' key")
    if (rows := len(columns[names[0]])) > (limit := min(MAX_REQUEST_TEXTS, rows_per_answer(signatures[signature]))):
        reason = "" if limit == MAX_REQUEST_TEXTS else f" to {signature}, whose answers are large,"
        raise TfmodelsError(f"A request{reason} may hold {limit:,} texts; received {rows:,}. Send several.")
    inputs = {name: [_to_bytes(value, place) for place, value in enumerate(columns[name])] for name in names}
    return PredictRequest(signature, inputs, by_row="instances" in document)


def write_response(outputs: Outputs, *, by_row: bool) -> dict[str, Any]:
    """Returns the answer to a request. A signature's only output goes without its name."""
    columns = {name: _to_lists(output) for name, output in outputs.items()}
    if len(columns) == 1:
        return {"predictions" if by_row else "outputs": columns.popitem()[1]}
    if by_row:
        return {"predictions": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]}
    return {"outputs": columns}


def write_signatures(signatures: dict[str, Any]) -> dict[str, Any]:
    """Returns the signatures of tfmodels.json with the default values that TF Serving spells out."""

    def spell_out(tensors: dict[str, Any]) -> dict[str, Any]:
        described = {}
        for name, tensor in tensors.items():
            shape = tensor.get("tensor_shape", {})
            sizes = [{"size": "0", "name": "", **size} for size in shape.get("dim", ())]
            described[name] = {**tensor, "tensor_shape": {"unknown_rank": False, **shape, "dim": sizes}}
        return described

    return {
        name: {**signature, "inputs": spell_out(signature["inputs"]), "outputs": spell_out(signature["outputs"])}
        for name, signature in signatures.items()
    }


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _names_inputs(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _from_rows(rows: Any, names: list[str]) -> dict[str, list[Any]]:
    if not isinstance(rows, list):
        raise TfmodelsError("Expecting 'instances' to be a list/array")
    if not rows:
        raise TfmodelsError("No values in 'instances' array")
    if len(names) == 1 and not _names_inputs(rows[0]):
        return {names[0]: rows}
    for position, row in enumerate(rows):
        if not isinstance(row, dict) or row.keys() != set(names):
            keys = ", ".join(names)
            raise TfmodelsError(
                f"Failed to process element: {position} of 'instances' list. Its keys must be equal to: {keys}"
            )
    return {name: [row[name] for row in rows] for name in names}


def _from_columns(columns: Any, names: list[str]) -> dict[str, list[Any]]:
    if not _names_inputs(columns):
        columns = {"text" if len(names) > 1 else names[0]: columns}
    for name in names:
        if name not in columns:
            raise TfmodelsError(f"Missing named input: {name} in 'inputs' object.")
        if not isinstance(columns[name], list):
            raise TfmodelsError(f"Expecting '{name}' to be a list/array, even for one text")
    if len({len(columns[name]) for name in names}) > 1:
        raise TfmodelsError(f"Expecting {', '.join(names)} to be lists of one length")
    return columns


def _to_bytes(value: Any, position: int) -> bytes:
    try:
        if isinstance(value, str):
            return value.encode(errors="surrogateescape")
        if _is_base64(value):  # TF Serving needs no padding, and skips white space.
            digits = "".join(value["b64"].split())
            return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except UnicodeEncodeError:
        raise TfmodelsError(f"JSON Parse error: The surrogate pair in string {position} is invalid.") from None
    except ValueError:
        raise TfmodelsError(f"Failed to process element: {position}. Unable to base64 decode") from None
    raise TfmodelsError(f"Failed to process element: {position}. JSON Value is not of expected type: string")


def _to_lists(output: np.ndarray) -> list[Any]:
    if output.dtype == np.float32:  # Through text, 0.2 stays 0.2 instead of becoming 0.20000000298023224.
        output = output.astype("S20").astype(np.float64)
    return output.tolist()
