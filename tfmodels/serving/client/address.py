"""The URL of a model in a server."""

import ipaddress
import re
import urllib.parse
from dataclasses import dataclass

from tfmodels.errors import TfmodelsError

_MODEL = r"/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
_REST_PATH = re.compile(rf"(?P<path>.*/v1/models{_MODEL})(?::predict|/metadata)?/?")
_GRPC_PATH = re.compile(rf"(?P<path>(?:/v1/models)?{_MODEL})/?")
_PATHS = {"http": _REST_PATH, "https": _REST_PATH, "grpc": _GRPC_PATH, "grpcs": _GRPC_PATH}


class TransientError(Exception):
    """The server did not answer, but may if it is asked again."""


class RefusedError(Exception):
    """Asking the server again would not help."""


class TooLargeError(RefusedError):
    """The request or its answer is more than the server, or a proxy before it, allows."""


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

    @property
    def url(self) -> str:
        """The whole URL, with any password. `str` gives it without."""
        return f"{self.scheme}://{self.authority}{self.path}"

    def __str__(self) -> str:
        return _without_password(self.url)


def _without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url, count=1)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
