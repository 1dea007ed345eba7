"""The URL of a served model, the ways in which a request to it fails, and single requests over REST."""

import base64
import ipaddress
import json
import re
import urllib.parse
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from tfmodels.errors import TfmodelsError

MODEL_PATH = r"/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
_REST_PATH = re.compile(rf"(?P<path>.*/v1/models{MODEL_PATH})(?::predict|/metadata)?/?")
_GRPC_PATH = re.compile(rf"(?P<path>(?:/v1/models)?{MODEL_PATH})/?")
_PATHS = {"http": _REST_PATH, "https": _REST_PATH, "grpc": _GRPC_PATH, "grpcs": _GRPC_PATH}
_NOT_TF_SERVING = "the answer is not TF Serving's. Is this its REST port (usually 8501)?"


class TransientError(TfmodelsError):
    """The server did not answer, but may if it is asked again."""


class RefusedError(TfmodelsError):
    """The server answered with an error."""


class TooLargeError(RefusedError):
    """The request or its answer is more than the server, or a proxy before it, allows."""


_FAILURES = {413: TooLargeError, **dict.fromkeys((429, 502, 503, 504), TransientError)}


@dataclass(frozen=True)
class Address:
    """Where a model is served. `authority` is the host and port, after any user name and password."""

    scheme: str
    authority: str
    path: str
    name: str
    version: int | None
    label: str | None
    is_loopback: bool

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Reads a URL such as http://localhost:8501/v1/models/NAME or grpc://localhost:8500/NAME/labels/canary."""
        try:
            parts = urllib.parse.urlsplit(url)
            match = _PATHS[parts.scheme].fullmatch(parts.path)
            if not match or not parts.hostname or parts.port == 0 or parts.query or parts.fragment:
                raise ValueError(url)
        except (KeyError, ValueError):
            raise TfmodelsError(
                "A model's URL looks like http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME, with /versions/N "
                f"or /labels/LABEL after it if you wish; received {_without_password(url)!r}."
            ) from None
        return cls(
            scheme=parts.scheme,
            authority=parts.netloc,
            path=match["path"],
            name=urllib.parse.unquote(match["name"]),
            version=int(match["version"]) if match["version"] else None,
            label=urllib.parse.unquote(match["label"]) if match["label"] else None,
            is_loopback=_is_loopback(parts.hostname),
        )

    def __str__(self) -> str:
        return _without_password(f"{self.scheme}://{self.authority}{self.path}")


class RestTransport:
    """Keeps connections to one server open between requests."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._url, self._timeout = f"{address.scheme}://{address.authority}{address.path}", timeout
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
        self, signature: str, definition: dict[str, Any], inputs: dict[str, list[bytes]], outputs: Collection[str]
    ) -> dict[str, Any]:
        """Returns every output as nested lists, since REST cannot ask for `outputs` alone."""
        # Asked by "inputs", TF Serving would put each value of its answer on an indented line of its own.
        named = [dict(zip(inputs, map(_to_json, row), strict=True)) for row in zip(*inputs.values(), strict=True)]
        instances = named if len(inputs) > 1 else [cell for row in named for cell in row.values()]
        request = {"signature_name": signature, "instances": instances}
        try:
            rows = self._request("POST", ":predict", request)["predictions"]
            if not isinstance(rows[0], dict):  # A signature's only output goes without its name.
                return {next(iter(definition["outputs"])): rows}
            return {name: [row[name] for row in rows] for name in rows[0]}
        except (LookupError, TypeError):
            raise RefusedError(_NOT_TF_SERVING) from None

    def close(self) -> None:
        """Closes the connections."""
        self._session.close()

    def _request(self, method: str, suffix: str, body: dict[str, Any] | None = None) -> Any:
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


def _without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url, count=1)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
