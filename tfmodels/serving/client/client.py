"""The client for a model in TF Serving."""

import math
import numbers
import random
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.batching import Outputs, encode_texts, join, make_batches, rows_per_answer, run_batches
from tfmodels.exports.loading import choose_outputs
from tfmodels.quiet import load_tensorflow
from tfmodels.serving.client.address import Address, RefusedError, TooLargeError, TransientError
from tfmodels.serving.client.rest import RestTransport
from tfmodels.serving.image import LACKS_ICU_DATA, shows_missing_icu_data

_Result = TypeVar("_Result")

_BATCH_BYTES = 1 << 20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 5.0
_KIND_BY_OUTPUT = {"label": "classifier", "embedding": "bhsg", "topics": "btm"}
_TYPES = {
    "DT_STRING": object,
    "DT_BOOL": np.bool_,
    "DT_HALF": np.float16,
    "DT_FLOAT": np.float32,
    "DT_DOUBLE": np.float64,
    "DT_UINT8": np.uint8,
    "DT_INT8": np.int8,
    "DT_INT16": np.int16,
    "DT_INT32": np.int32,
    "DT_INT64": np.int64,
}


class _RefusalError(TfmodelsError):
    """The server answered with an error."""


class _Transport(Protocol):
    def describe(self) -> tuple[int, dict[str, Any]]:
        """Returns the version that answers, and its SignatureDefs as JSON."""

    def predict(
        self, signature: str, definition: dict[str, Any], texts: list[bytes], outputs: Collection[str]
    ) -> dict[str, Any]:
        """Returns `outputs`, and perhaps others, as arrays or as nested lists; all, if none is named."""

    def close(self) -> None:
        """Closes the connections."""


class Client:
    """Asks a model in TF Serving, over REST or gRPC. It connects on first use, and threads may share it.

    Args:
        url: `http://HOST:8501/v1/models/NAME` or `grpc://HOST:8500/NAME` (`https` and `grpcs` for TLS). Add
            `/versions/N` or `/labels/LABEL` for another version than the newest.
        batch_size: The most texts in one request. Fewer are sent where the texts or their answers are large.
        timeout: Seconds to wait for the answer to one request.
        retries: How many more times to send a request after a lost connection, a time-out or an overloaded server.
    """

    def __init__(self, url: str, *, batch_size: int = 128, timeout: float = 30.0, retries: int = 3) -> None:
        _check_limits(batch_size, timeout, retries)
        self._address = Address.parse(url)
        self._batch_size, self._retries = batch_size, retries
        self._metadata: dict[str, Any] | None = None
        self._transport: _Transport
        if self._address.scheme.startswith("grpc"):
            load_tensorflow()  # The gRPC messages bring it with them.
            from tfmodels.serving.client.grpc import GrpcTransport

            self._transport = GrpcTransport(self._address, float(timeout))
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

    def run(
        self,
        texts: Iterable[str | bytes],
        signature: str = "serving_default",
        outputs: Collection[str] | None = None,
    ) -> Outputs:
        """Returns a signature's outputs (all, or those named) as arrays with one row for each text, in order.

        Strings come as `str` in object arrays. If the server changes version between batches, all are sent again.

        Raises:
            TfmodelsError: The server refused a request, or did not answer within the allowed retries.
        """
        encoded, outputs = encode_texts(texts), list(outputs or ())
        if len(encoded) > self._batch_size or signature not in (self._metadata or {}).get("signatures", ()):
            self._describe()
        for last_try in (False, True):
            known = self.metadata
            choose_outputs(known["signatures"], signature, outputs)
            try:
                parts = self._run_batches(encoded, known["signatures"], signature, outputs)
            except _RefusalError:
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
        signatures = {name: definition for name, definition in signatures.items() if _is_callable(definition)}
        kind = _kind_of(signatures)
        self._metadata = metadata = {"kind": kind, "version": version, "signatures": signatures}
        return metadata

    def _run_batches(
        self, texts: list[bytes], signatures: dict[str, Any], signature: str, outputs: list[str]
    ) -> list[Outputs]:
        signature = _cheapest_signature(signatures, signature, outputs)
        definition = signatures[signature]
        if [source.get("dtype") for source in definition["inputs"].values()] != ["DT_STRING"]:
            raise TfmodelsError(f"{signature} of {self._address} does not take texts as its one input.")
        rows = min(self._batch_size, rows_per_answer(definition))
        batches = make_batches(texts, max_rows=rows, max_bytes=_BATCH_BYTES)
        return run_batches(lambda batch: self._predict(batch, signature, definition, outputs), batches)

    def _predict(self, batch: list[bytes], signature: str, definition: dict[str, Any], outputs: list[str]) -> Outputs:
        fetched = () if signature == "label" else outputs  # It is small, and unfiltered the server may batch it.
        try:
            answer = self._retry(lambda: self._transport.predict(signature, definition, batch, fetched))
        except _RefusalError as error:
            # How long an answer's strings are is not in the signature.
            if len(batch) == 1 or not isinstance(error.__context__, TooLargeError):
                raise
            halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
            return join([self._predict(half, signature, definition, outputs) for half in halves])
        if not outputs and answer.keys() != definition["outputs"].keys():  # A newer version has answered.
            definition = self._describe()["signatures"].get(signature, definition)
        try:
            arrays: Outputs = {
                name: np.asarray(answer[name], _TYPES[definition["outputs"][name]["dtype"]])
                for name in outputs or sorted(answer)
            }
            if all(array.shape[:1] == (len(batch),) for array in arrays.values()):
                return arrays
        except (KeyError, TypeError, ValueError):
            pass
        raise TfmodelsError(f"{self._address} did not answer with one row of {signature}'s outputs for each text.")

    def _retry(self, request: Callable[[], _Result]) -> _Result:
        attempts, pause = 0, _FIRST_PAUSE_SECONDS
        while True:
            try:
                return request()
            except RefusedError as error:
                cause = f"the server {LACKS_ICU_DATA}." if shows_missing_icu_data(str(error)) else error
                raise _RefusalError(f"The request to {self._address} failed: {cause!s:.500}") from None
            except TransientError as error:
                if (attempts := attempts + 1) > self._retries:
                    tries = "1 try" if attempts == 1 else f"{attempts} tries"
                    raise TfmodelsError(f"No answer from {self._address} after {tries}: {error!s:.500}") from None
            # Clients that failed together must not return together, whatever seed the program has set.
            time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _is_callable(definition: dict[str, Any]) -> bool:
    return bool(definition.get("inputs") and definition.get("outputs"))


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
