"""Starts the best server that this machine has."""

import logging
import os
import re
import socket
from collections.abc import Callable
from pathlib import Path

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import is_version, read_metadata, resolve_version, verify_files
from tfmodels.serving.image import IMAGE
from tfmodels.serving.server import development as development_server
from tfmodels.serving.server import tf_serving as model_server
from tfmodels.serving.server.version_watcher import VersionWatcher

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_.-]+")
_OBSTACLES = {"path": model_server.why_no_program, "docker": model_server.why_no_docker}


def serve(
    model: str | os.PathLike[str],
    *,
    port: int,
    name: str | None,
    server: str,
    verbose: bool,
    on_ready: Callable[[list[str]], None],
) -> None:
    """Serves a model until the process is interrupted.

    Args:
        model: An export folder, whose new versions are picked up, or one version.
        port: The REST port; the real server takes the one below it for gRPC. With 0, any free ones.
        name: The model's name in URLs; by default, its export folder's.
        server: "path", "docker", "development", or "auto" for the first of these that can run.
        verbose: Whether the server logs all that it does.
        on_ready: Called with the model's URLs, REST first, once they answer.
    """
    newest = resolve_version(model)
    verify_files(newest, read_metadata(newest))
    path = Path(model).expanduser().resolve()
    name = _default_name(path) if name is None else name
    if _NOT_IN_A_NAME.search(name) or not name.strip("."):
        raise TfmodelsError(f"--name may hold letters, digits, '_', '-' and '.'; received {name!r}.")
    if not 0 <= port <= 65535:
        raise TfmodelsError(f"--port must be from 0 to 65535; received {port}.")
    server = _choose(server)
    with _listen(port) as listener:
        rest_port = listener.getsockname()[1]
        if server == "development":
            watcher = VersionWatcher(path)
            on_ready([f"http://127.0.0.1:{rest_port}/v1/models/{name}"])
            development_server.run_server(watcher, name, listener, verbose=verbose)
            return
        with _listen(max(port - 1, 0)) as second:
            plan = model_server.Plan(path, name, rest_port, second.getsockname()[1], verbose)
    source = f"the image {IMAGE}" if server == "docker" else "PATH"
    logging.getLogger(__name__).info("Starting TF Serving from %s.", source)
    run = model_server.run_image if server == "docker" else model_server.run_program
    run(plan, lambda: on_ready([plan.rest_url, plan.grpc_url]))


def _default_name(path: Path) -> str:
    folder = path.parent if is_version(path) and path.name.isdigit() else path
    return _NOT_IN_A_NAME.sub("-", folder.name).strip("-.") or "model"


def _choose(server: str) -> str:
    if server != "auto":
        if server in _OBSTACLES and (obstacle := _OBSTACLES[server]()):
            raise TfmodelsError(f"--server {server} cannot start: {obstacle}.")
        return server
    obstacles = []
    for candidate, find_obstacle in _OBSTACLES.items():
        if not (obstacle := find_obstacle()):
            return candidate
        obstacles.append(obstacle)
    warn(f"{' and '.join(obstacles)}, so this is the built-in development server: REST only, for this machine only.")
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
