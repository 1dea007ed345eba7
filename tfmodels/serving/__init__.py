"""Starting a server, and calling one."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfmodels.serving.client.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    # Importing on first use spares those who only load a model the HTTP libraries.
    if name != "Client":
        raise AttributeError(f"module 'tfmodels.serving' has no attribute {name!r}")
    from tfmodels.serving.client.client import Client

    return Client
