"""Chooses a server, a name and ports for a model, and starts it."""

import logging
import re
import socket
from collections.abc import Callable
from pathlib import Path

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import is_version, read_metadata, resolve_version, verify_files
from tfmodels.serving import development, tf_serving

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_.-]+")


def serve(
    model: str, *, port: int, name: str | None, server: str, verbose: bool, on_ready: Callable[[list[str]], None]
) -> None:
    """Does as the flags of `serve` say, until interrupted. `on_ready` gets the URLs, REST first, once they answer."""
    newest = resolve_version(model)
    verify_files(newest, read_metadata(newest))
    path = Path(model).expanduser()
    name = _default_name(path.resolve()) if name is None else name
    if _NOT_IN_A_NAME.search(name) or not name.strip("."):
        raise TfmodelsError(f"--name may hold letters, digits, '_', '-' and '.'; received {name!r}.")
    if not 0 <= port <= 65535:
        raise TfmodelsError(f"--port must be from 0 to 65535; received {port}.")
    server = _choose(server)
    with _listen(port) as listener:
        rest_port = listener.getsockname()[1]
        if server == "development":
            watcher = development.VersionWatcher(path)
            on_ready([f"http://127.0.0.1:{rest_port}/v1/models/{name}"])
            development.run_server(watcher, name, listener, verbose=verbose)
            return
        with _listen(max(port - 1, 0)) as second:
            plan = tf_serving.Plan(path.resolve(), name, rest_port, second.getsockname()[1], verbose)
    source = f"the image {tf_serving.IMAGE}" if server == "docker" else "PATH"
    logging.getLogger(__name__).info("Starting TF Serving from %s.", source)
    run = tf_serving.run_image if server == "docker" else tf_serving.run_program
    run(plan, on_ready)


def _default_name(path: Path) -> str:
    folder = path.parent if is_version(path) and path.name.isdigit() else path
    return _NOT_IN_A_NAME.sub("-", folder.name).strip("-.") or "model"


def _choose(server: str) -> str:
    """Never picks the program on PATH by itself, because that listens on every network interface."""
    if server in ("path", "development"):
        return server
    if not (obstacle := tf_serving.why_no_docker()):
        return "docker"
    if server == "docker":
        raise TfmodelsError(f"--server docker cannot start: {obstacle}.")
    warn(f"This is the built-in development server (REST only, for this machine only), because {obstacle}.")
    return "development"


def _listen(port: int) -> socket.socket:
    # asyncio turns off Nagle's algorithm, and its 40 ms wait in every answer, only if the protocol is named.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise TfmodelsError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    return listener
