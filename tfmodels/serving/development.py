"""A stand-in for TF Serving's REST routes, for machines that cannot run the real server."""

import asyncio
import json
import logging
import os
import re
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.batching import Inputs, Outputs, count_rows, join, make_batches, run_batches
from tfmodels.exports.loading import ServedModel, resolve_version
from tfmodels.serving import rest_json
from tfmodels.serving.tf_serving import version_number
from tfmodels.serving.transport import MODEL_PATH

MAX_REQUEST_BYTES = 16 * 1024 * 1024
MAX_ANSWER_CHARACTERS = 32_000_000

_ROUTES = {
    "GET": re.compile(rf"(?i)/v1/models{MODEL_PATH}(?:/(?P<action>metadata))?"),
    "POST": re.compile(rf"(?i)/v1/models{MODEL_PATH}:(?P<action>predict|classify|regress)"),
}


class VersionWatcher:
    """Loads the newest version of a model and follows its folder. Another takes over once it is loaded and warm.

    Attributes:
        current: The number of the version to answer with, and its model.
        ended: The other versions that have been tried, each with the error that kept it from loading, if any.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tried = self._find_newest()
        self.current = _load(self._tried[0])
        self.ended: dict[int, str] = {}

    def watch(self, stop: threading.Event) -> None:
        """Polls every second until `stop` is set."""
        while not stop.wait(1):
            self.poll()

    def poll(self) -> None:
        """Loads the newest version if it is another one than last time, or if any of its files has changed."""
        try:
            newest = self._find_newest()
        except (TfmodelsError, OSError):
            return  # The model in memory is better than none.
        if newest == self._tried:
            return
        self._tried, number, previous = newest, version_number(newest[0]), self.current[0]
        try:
            self.current = _load(newest[0])
        except (TfmodelsError, OSError) as error:
            self.ended = {**self.ended, number: str(error)}
            warn(f"Still serving version {previous} from memory. {error}")
        else:
            self.ended = {**self.ended, previous: ""}
            logging.getLogger(__name__).info("Now serving version %d.", number)

    def _find_newest(self) -> tuple[Path, set[tuple[int, int, int]]]:
        """Returns the newest version's folder, and the identity, size and time of change of each file in it."""
        folder = resolve_version(self._path.resolve())
        return folder, {(file.st_ino, file.st_size, file.st_ctime_ns) for file in map(os.stat, folder.rglob("*"))}


def _load(folder: Path) -> tuple[int, ServedModel]:
    model = ServedModel(folder)
    for name, signature in model.metadata["signatures"].items():
        model.run(dict.fromkeys(signature["inputs"], (b"",)), name)  # The first call optimises its graph.
    return version_number(folder), model


def run_server(watcher: VersionWatcher, name: str, listener: socket.socket, *, verbose: bool) -> None:
    """Answers on a listening socket until the process is interrupted."""
    config = uvicorn.Config(
        _make_application(watcher, name),
        log_level="info" if verbose else "error",
        lifespan="off",
        ws="none",
        timeout_keep_alive=120,
        timeout_graceful_shutdown=5,
    )
    stop = threading.Event()
    thread = threading.Thread(target=watcher.watch, args=(stop,))
    thread.start()
    try:
        uvicorn.Server(config).run([listener])
    finally:
        stop.set()
        thread.join()


def _make_application(watcher: VersionWatcher, name: str) -> Starlette:
    # More threads would only fight for the GIL, and each may hold a large answer.
    threads = ThreadPoolExecutor((os.cpu_count() or 1) + 1)

    async def answer(request: Request) -> Response:
        path = request.scope["path"]
        route = _ROUTES[request.method].fullmatch(path) if request.method in _ROUTES else None
        if not route:
            status = 400 if path.lower().startswith("/v1/") else 404
            raise HTTPException(status, f"Malformed request: {request.method} {path:.200}")
        if not route["action"]:
            return _json(_status(watcher, name, route))
        number, model = watcher.current  # Read once, so that a request stays with the version it began on.
        _require_servable(route, name, number)
        if route["action"].lower() == "metadata":
            signatures = rest_json.write_signatures(model.metadata["signatures"])
            model_spec = {"name": name, "signature_name": "", "version": str(number)}
            return _json({"model_spec": model_spec, "metadata": {"signature_def": {"signature_def": signatures}}})
        if route["action"] != "predict":
            raise HTTPException(400, f"The model has no {route['action']} signature. Use :predict.")
        return await asyncio.get_running_loop().run_in_executor(threads, _predict, model, await _read_body(request))

    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    handlers: dict[Any, Any] = dict.fromkeys((HTTPException, TfmodelsError, ClientDisconnect, Exception), _error)
    return Starlette(routes=[Route("/{path:path}", answer, methods=methods)], exception_handlers=handlers)


def _require_servable(route: re.Match[str], name: str, number: int) -> None:
    if route["label"]:
        raise HTTPException(400, f"Unrecognized servable version label: {route['label']}")
    if route["name"] != name or int(route["version"] or number) != number:
        wanted = f"Specific({route['name']}, {route['version']})" if route["version"] else f"Latest({route['name']})"
        raise HTTPException(404, f"Servable not found for request: {wanted}")


def _status(watcher: VersionWatcher, name: str, route: re.Match[str]) -> dict[str, Any]:
    states = {number: ("END", error) for number, error in watcher.ended.items()}
    states[watcher.current[0]] = ("AVAILABLE", "")
    if route["version"]:
        states = {number: state for number, state in states.items() if number == int(route["version"])}
    if route["name"] != name or not states:
        wanted = f"version {route['version']}" if route["version"] else "any versions"
        raise HTTPException(404, f"Could not find {wanted} of model {route['name']}")
    statuses = [
        {
            "version": str(number),
            "state": state,
            "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
        }
        for number, (state, error) in sorted(states.items(), reverse=True)
    ]
    return {"model_version_status": statuses}


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request may hold {MAX_REQUEST_BYTES:,} bytes. Send fewer or shorter texts.")
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise too_large
    if request.headers.get("content-encoding") != "gzip":
        return bytes(body)
    try:
        unpacked = zlib.decompressobj(wbits=31).decompress(body, MAX_REQUEST_BYTES + 1)
    except zlib.error as error:
        raise HTTPException(400, f"The request is not valid gzip: {error}") from None
    if len(unpacked) > MAX_REQUEST_BYTES:
        raise too_large
    return unpacked


def _predict(model: ServedModel, body: bytes) -> Response:
    request = rest_json.read_request(body, model.metadata["signatures"])
    characters = 0

    def run(batch: Inputs) -> Outputs:
        nonlocal characters
        outputs = model.run(batch, request.signature)
        characters += sum(sum(map(len, output.flat)) for output in outputs.values() if output.dtype == object)
        if characters > MAX_ANSWER_CHARACTERS and count_rows(request.inputs) > 1:
            raise HTTPException(413, f"An answer may hold {MAX_ANSWER_CHARACTERS:,} characters. Send fewer texts.")
        return outputs

    outputs = join(run_batches(run, make_batches(request.inputs, max_rows=256, max_bytes=MAX_REQUEST_BYTES)))
    return _json(rest_json.write_response(outputs, by_row=request.by_row))


async def _error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    return _json({"error": str(error)}, 400 if isinstance(error, TfmodelsError | ClientDisconnect) else 500)


def _json(content: dict[str, Any], status: int = 200) -> Response:
    # Starlette's JSONResponse refuses NaN and Infinity, which TF Serving writes as bare words.
    body = json.dumps(content, ensure_ascii=False).encode(errors="replace") + b"\n"
    return Response(body, status, media_type="application/json")
