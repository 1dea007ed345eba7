"""Single requests to TF Serving's REST routes."""

import base64
import json
from collections.abc import Collection
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from tfmodels.serving.client.address import Address, RefusedError, TooLargeError, TransientError

_FAILURES = {413: TooLargeError, **dict.fromkeys((429, 502, 503, 504), TransientError)}
_NOT_TF_SERVING = "the answer is not TF Serving's. Is this its REST port (usually 8501)?"


class RestTransport:
    """Keeps connections to one server open between requests."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._url, self._timeout = address.url, timeout
        self._session = requests.Session()
        self._session.mount(f"{address.scheme}://", HTTPAdapter(pool_maxsize=64))
        # A proxy named in the environment could not reach this machine's loopback, and should not see its texts.
        self._session.trust_env = not (address.is_loopback and address.scheme == "http")

    def describe(self) -> tuple[int, dict[str, Any]]:
        """Returns the version that answers, and its SignatureDefs as JSON."""
        answer = self._request("GET", "/metadata")
        try:
            return int(answer["model_spec"]["version"]), dict(answer["metadata"]["signature_def"]["signature_def"])
        except (KeyError, TypeError, ValueError):
            raise RefusedError(_NOT_TF_SERVING) from None

    def predict(
        self, signature: str, definition: dict[str, Any], texts: list[bytes], outputs: Collection[str]
    ) -> dict[str, Any]:
        """Returns every output as nested lists, since REST cannot ask for `outputs` alone."""
        answer = self._request("POST", ":predict", {"signature_name": signature, "inputs": list(map(_to_json, texts))})
        if "outputs" not in answer:
            raise RefusedError(_NOT_TF_SERVING)
        columns = answer["outputs"]
        return columns if isinstance(columns, dict) else {next(iter(definition["outputs"])): columns}

    def close(self) -> None:
        """Closes the connections."""
        self._session.close()

    def _request(self, method: str, suffix: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            response = self._session.request(
                method, self._url + suffix, json=body, timeout=self._timeout, allow_redirects=False
            )
        except requests.Timeout:
            raise TransientError(f"it timed out after {self._timeout:g} s.") from None
        except requests.exceptions.SSLError as error:
            raise RefusedError(f"TLS failed ({_first_cause(error)}).") from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
            raise TransientError(f"{_first_cause(error)}. Is the server running, with REST on this port?") from None
        except requests.RequestException as error:
            raise RefusedError(f"{type(error).__name__}.") from None
        try:
            answer = json.loads(response.content.decode(errors="replace"))
        except ValueError:
            answer = None
        if response.status_code != 200:
            cause = answer.get("error", response.reason) if isinstance(answer, dict) else response.reason
            raise _FAILURES.get(response.status_code, RefusedError)(f"{cause} (HTTP {response.status_code})")
        if not isinstance(answer, dict):
            raise RefusedError(_NOT_TF_SERVING)
        return answer


def _to_json(text: bytes) -> str | dict[str, str]:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(text).decode()}


def _first_cause(error: BaseException) -> str:
    """Returns the system's few words, such as "Connection refused", from under the HTTP libraries' wrappers."""
    while cause := error.__cause__ or error.__context__:
        error = cause
        if isinstance(error, OSError) and error.strerror:
            return error.strerror
    return type(error).__name__
