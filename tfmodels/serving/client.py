"""The client for a model in TF Serving."""

import math
import numbers
import random
import re
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, Self, TypeVar

import numpy as np

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.batching import (
    Inputs,
    Outputs,
    count_rows,
    encode_inputs,
    join,
    make_batches,
    rows_per_answer,
    run_batches,
    take_rows,
)
from tfmodels.exports.loading import choose_outputs
from tfmodels.serving.tf_serving import ICU_ERROR, LACKS_ICU_DATA
from tfmodels.serving.transport import Address, RefusedError, RestTransport, TooLargeError, TransientError
from tfmodels.system.quiet import load_tensorflow

_Result = TypeVar("_Result")

_BATCH_BYTES = 1 << 20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 5.0
# TF Serving joins requests unchecked, so one caller's wrong shape, type or tf.Example fails all in its batch.
_SPOILED_BATCH = re.compile("from different tasks|Tensor concat operation failed|Could not parse example")
_KIND_BY_OUTPUT = {"label": "classifier", "embedding": "bhsg", "topics": "btm"}


class Client:
    """Asks a model in TF Serving, over REST or gRPC. It connects on first use, and threads may share it.

    Args:
        url: `http://HOST:8501/v1/models/NAME` or `grpc://HOST:8500/NAME` (`https` and `grpcs` for TLS). Add
            `/versions/N` or `/labels/LABEL` for another version than the newest.
        batch_size: The most texts in one request. Fewer are sent where the texts or their answers are large.
        timeout: Seconds to wait for the answer to one request.
        retries: How many more times to send a request after a lost connection, a time-out, an overloaded server
            or another caller's malformed request in the same batch.
    """

    def __init__(self, url: str, *, batch_size: int = 128, timeout: float = 30.0, retries: int = 3) -> None:
        _check_limits(batch_size, timeout, retries)
        self._address = Address.parse(url)
        self._batch_size, self._retries = batch_size, retries
        self._metadata: dict[str, Any] | None = None
        if self._address.scheme.startswith("grpc"):
            load_tensorflow()  # The gRPC messages bring it with them.
            from tfmodels.serving.grpc import GrpcTransport

            self._transport: GrpcTransport | RestTransport = GrpcTransport(self._address, float(timeout))
        else:
            self._transport = RestTransport(self._address, float(timeout))

    @property
    def metadata(self) -> dict[str, Any]:
        """What the server last said of the model: its "version" and "signatures", and the "kind" that they imply."""
        return self._metadata or self._describe()

    @property
    def kind(self) -> str | None:
        """The kind of model: "classifier", "btm", "bhsg", or None for one that tfmodels did not make."""
        return self.metadata["kind"]

    def run(self, texts: Any, signature: str = "serving_default", outputs: Collection[str] | None = None) -> Outputs:
        """Returns a signature's outputs (all, or those named) as arrays with one row for each text, in order.

        For a model with features, `texts` is a DataFrame, a dict of lists or a list of dicts, with every input's name.
        Strings come as `str` in object arrays. If the server changes version between batches, all are sent again.

        Raises:
            TfmodelsError: The server refused a request, or did not answer within the allowed retries.
        """
        texts, outputs = list(texts) if isinstance(texts, Iterator) else texts, list(outputs or ())
        rows = max(map(len, texts.values()), default=0) if isinstance(texts, dict) else len(texts)
        if rows > self._batch_size or signature not in (self._metadata or {}).get("signatures", ()):
            self._describe()
        for last_try in (False, True):
            known = self.metadata
            choose_outputs(known["signatures"], signature, outputs)
            try:
                parts = self._run_batches(texts, known["signatures"], signature, outputs)
            except RefusedError:
                # The request was made for the version that was last seen, and another may lack its signature.
                if last_try or self._describe()["version"] == known["version"]:
                    raise
                continue
            if len(parts) == 1 or self._describe()["version"] == known["version"]:
                break
        else:
            warn(f"{self._address} keeps changing version, so rows may come from several. Add /versions/N to the URL.")
        return join(parts)

    def close(self) -> None:
        """Closes the connections, as leaving a `with` block does."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({str(self._address)!r})"

    def _describe(self) -> dict[str, Any]:
        version, signatures = self._retry(self._transport.describe)
        signatures = {name: each for name, each in signatures.items() if each.get("inputs") and each.get("outputs")}
        self._metadata = metadata = {"kind": _kind_of(signatures), "version": version, "signatures": signatures}
        return metadata

    def _run_batches(self, texts: Any, signatures: dict[str, Any], signature: str, outputs: list[str]) -> list[Outputs]:
        signature = _cheapest_signature(signatures, signature, outputs)
        definition = signatures[signature]
        if {source.get("dtype") for source in definition["inputs"].values()} != {"DT_STRING"}:
            raise TfmodelsError(f"{signature} of {self._address} does not take texts as its input.")
        rows = min(self._batch_size, rows_per_answer(definition))
        batches = make_batches(encode_inputs(texts, definition["inputs"]), max_rows=rows, max_bytes=_BATCH_BYTES)
        return run_batches(lambda batch: self._predict(batch, signature, definition, outputs), batches)

    def _predict(self, batch: Inputs, signature: str, definition: dict[str, Any], outputs: list[str]) -> Outputs:
        fetched = () if signature == "label" else outputs  # It is small, and unfiltered the server may batch it.
        try:
            answer = self._retry(lambda: self._transport.predict(signature, definition, batch, fetched))
        except TooLargeError:  # How long an answer's strings are is not in the signature.
            if not (middle := count_rows(batch) // 2):
                raise
            halves = take_rows(batch, slice(middle)), take_rows(batch, slice(middle, None))
            return join([self._predict(half, signature, definition, outputs) for half in halves])
        if not outputs and answer.keys() != definition["outputs"].keys():  # A newer version has answered.
            definition = self._describe()["signatures"].get(signature, definition)
        try:
            arrays: Outputs = {
                name: np.asarray(answer[name], _numpy_type(definition["outputs"][name]["dtype"]))
                for name in outputs or sorted(answer)
            }
            if all(array.shape[:1] == (count_rows(batch),) for array in arrays.values()):
                return arrays
        except (KeyError, TypeError, ValueError):
            pass
        raise TfmodelsError(f"{self._address} did not answer with one row of {signature}'s outputs for each text.")

    def _retry(self, request: Callable[[], _Result]) -> _Result:
        attempts, pause = 0, _FIRST_PAUSE_SECONDS
        while True:
            try:
                return request()
            except (RefusedError, TransientError) as error:
                cause = f"the server {LACKS_ICU_DATA}." if ICU_ERROR in str(error) else f"{error!s:.500}"
                if isinstance(error, RefusedError) and not _SPOILED_BATCH.search(cause):
                    raise type(error)(f"The request to {self._address} failed: {cause}") from None
                if (attempts := attempts + 1) > self._retries:
                    tries = "1 try" if attempts == 1 else f"{attempts} tries"
                    raise TfmodelsError(f"No answer from {self._address} after {tries}: {cause}") from None
            # Clients that failed together must not return together, whatever seed the program has set.
            time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _numpy_type(name: str) -> str:
    """Returns NumPy's name for a type such as DT_INT64. Only two differ by more than the prefix and the case."""
    return {"DT_STRING": "object", "DT_FLOAT": "float32"}.get(name, name.removeprefix("DT_").lower())


def _kind_of(signatures: dict[str, Any]) -> str | None:
    outputs = signatures.get("serving_default", {}).get("outputs", ())
    if "examples" not in signatures or "truncated" not in outputs:  # Other people's models have a `label` too.
        return None
    return next((kind for output, kind in _KIND_BY_OUTPUT.items() if output in outputs), None)


def _cheapest_signature(signatures: dict[str, Any], signature: str, outputs: Collection[str]) -> str:
    """Returns `label` in place of `serving_default` where it will do.

    REST cannot ask for some outputs only, and TF Serving does not batch a gRPC request that does.
    """
    if signature != "serving_default" or "label" not in signatures or _kind_of(signatures) != "classifier":
        return signature
    return "label" if outputs and set(outputs) <= signatures["label"]["outputs"].keys() else signature


def _check_limits(batch_size: object, timeout: object, retries: object) -> None:
    for name, value, least in (("batch_size", batch_size, 1), ("retries", retries, 0)):
        if not isinstance(value, numbers.Integral) or int(value) < least:
            raise TfmodelsError(f"{name} must be a whole number of at least {least}; received {value!r}.")
    if not isinstance(timeout, numbers.Real) or not 0 < float(timeout) < math.inf:
        raise TfmodelsError(f"timeout must be a number of seconds above 0; received {timeout!r}.")
