"""Single requests to TF Serving's gRPC service."""

from collections.abc import Callable, Collection
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis import get_model_metadata_pb2, model_pb2, predict_pb2, prediction_service_pb2_grpc

from tfmodels.serving.transport import Address, RefusedError, TransientError

_TRANSIENT_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.RESOURCE_EXHAUSTED)


class GrpcTransport:
    """Keeps a channel to one server open between requests."""

    def __init__(self, address: Address, timeout: float) -> None:
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", int(not address.is_loopback)),
            # Left alone, a channel waits so long after a failure that every retry would fail without being sent.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
        ]
        target = f"dns:///{address.authority.rpartition('@')[2]}"
        if address.scheme == "grpcs":
            self._channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(), options)
        else:
            self._channel = grpc.insecure_channel(target, options)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)
        self._timeout = timeout
        self._model = model_pb2.ModelSpec(name=address.name)
        if address.version is not None:
            self._model.version.value = address.version
        if address.label is not None:
            self._model.version_label = address.label

    def describe(self) -> tuple[int, dict[str, Any]]:
        """Returns the version that answers, and its SignatureDefs as JSON."""
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=self._model, metadata_field=["signature_def"]
        )
        response = self._request(self._stub.GetModelMetadata, request)
        signatures = get_model_metadata_pb2.SignatureDefMap.FromString(response.metadata["signature_def"].value)
        described = json_format.MessageToDict(signatures, preserving_proto_field_name=True)
        return response.model_spec.version.value, described.get("signature_def", {})

    def predict(
        self, signature: str, definition: dict[str, Any], inputs: dict[str, list[bytes]], outputs: Collection[str]
    ) -> dict[str, Any]:
        """Returns `outputs` as arrays; all, if none is named."""
        # TF Serving refuses a filter that repeats a name.
        request = predict_pb2.PredictRequest(model_spec=self._model, output_filter=sorted(set(outputs)))
        request.model_spec.signature_name = signature
        for name, cells in inputs.items():
            tensor = request.inputs[name]
            tensor.dtype = tf.string.as_datatype_enum
            tensor.tensor_shape.dim.add(size=len(cells))
            tensor.string_val.extend(cells)
        return {name: _to_array(value) for name, value in self._request(self._stub.Predict, request).outputs.items()}

    def close(self) -> None:
        """Closes the channel."""
        self._channel.close()

    def _request(self, method: Callable[..., Any], request: Any) -> Any:
        try:
            return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            failure = TransientError if error.code() in _TRANSIENT_CODES else RefusedError
            raise failure(f"{error.details()} (gRPC {error.code().name})") from None


def _to_array(tensor: Any) -> np.ndarray:
    array = tf.make_ndarray(tensor)
    if array.dtype != object:
        return array
    return np.array([value.decode(errors="replace") for value in array.flat], object).reshape(array.shape)
