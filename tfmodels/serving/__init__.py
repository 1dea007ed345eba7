"""Starting a server, and calling one."""

from tfmodels.serving.client import Client

__all__ = ["Client"]
