"""Finds and runs the real tensorflow_model_server, as a program on PATH or in its official image."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import is_version
from tfmodels.serving.client.client import Client
from tfmodels.serving.image import IMAGE, LACKS_ICU_DATA, is_later, shows_missing_icu_data
from tfmodels.serving.server.version_watcher import version_number

PROGRAM = "tensorflow_model_server"
# Each request stays on the thread that took it: for these models, handing ops to a pool costs more than running them.
THREAD_FLAGS = ("--tensorflow_intra_op_parallelism=1", "--tensorflow_inter_op_parallelism=-1")


@dataclass(frozen=True)
class Plan:
    """What to serve, and where. `path` is absolute: an export folder or one version."""

    path: Path
    name: str
    rest_port: int
    grpc_port: int
    verbose: bool

    @property
    def rest_url(self) -> str:
        """The model's URL for `Client` and `predict`."""
        return f"http://127.0.0.1:{self.rest_port}/v1/models/{self.name}"

    @property
    def grpc_url(self) -> str:
        """The same over gRPC."""
        return f"grpc://127.0.0.1:{self.grpc_port}/{self.name}"


def why_no_program() -> str | None:
    """Returns why the server cannot run from PATH, or None if it can."""
    return None if shutil.which(PROGRAM) else f"{PROGRAM} is not on PATH"


def why_no_docker() -> str | None:
    """Returns why the official image cannot run, or None if it can."""
    if not shutil.which("docker"):
        return "Docker is not installed"
    command = ["docker", "version", "--format", "{{.Server.Os}}/{{.Server.Arch}}"]
    try:
        platform = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return "no Docker engine answers"
    return None if platform == "linux/amd64" else f"TF Serving has no official image for {platform}"


def run_program(plan: Plan, on_ready: Callable[[], None]) -> None:
    """Runs the server from PATH until it, or this process, is stopped."""
    warn(f"{PROGRAM} listens on every network interface, and asks for no password.")
    if is_later(subprocess.run([PROGRAM, "--version"], capture_output=True, text=True, errors="replace").stdout):
        warn(f"The {PROGRAM} on PATH is so new that it probably {LACKS_ICU_DATA}, or its {PROGRAM}.")
    with _base_folder(plan.path) as base:
        _supervise([PROGRAM, *_server_flags(plan, str(base))], plan, on_ready)


def run_image(plan: Plan, on_ready: Callable[[], None]) -> None:
    """Runs the official image, with its ports on loopback, until it, or this process, is stopped."""
    base = f"/models/{plan.name}"
    target = f"{base}/{version_number(plan.path)}" if is_version(plan.path) else base
    source = str(plan.path).replace('"', '""')  # Docker reads the fields of a mount as CSV.
    # The server, as process 1 or under the image's shell script, would never hear a signal.
    command = ["docker", "run", "--rm", "--init", "--entrypoint", PROGRAM, "--env", "TF_CPP_MIN_LOG_LEVEL"]
    command += ["--mount", f'type=bind,"source={source}",target={target},readonly']
    for port in (plan.rest_port, plan.grpc_port):
        command += ["--publish", f"127.0.0.1:{port}:{port}"]
    _supervise([*command, IMAGE, *_server_flags(plan, base)], plan, on_ready)


def _server_flags(plan: Plan, base: str) -> list[str]:
    ports = [f"--port={plan.grpc_port}", f"--rest_api_port={plan.rest_port}"]
    return [*ports, *THREAD_FLAGS, f"--model_name={plan.name}", f"--model_base_path={base}"]


@contextlib.contextmanager
def _base_folder(path: Path) -> Iterator[Path]:
    """Yields a folder of numbered versions, which is all that the server takes."""
    if not is_version(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as base:
        Path(base, str(version_number(path))).symlink_to(path)
        yield Path(base)


def _supervise(command: list[str], plan: Plan, on_ready: Callable[[], None]) -> None:
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0" if plan.verbose else "1"}
    server = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    lacks_data = threading.Event()
    relay = threading.Thread(target=_relay_log, args=(server, lacks_data), daemon=True)
    relay.start()
    # Python's own way with SIGTERM is to end at once, which would leave the server running.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with Client(plan.rest_url, timeout=2, retries=0) as client:
            while server.poll() is None and not _answers(client):
                time.sleep(0.2)
        if server.poll() is None:
            on_ready()
        status = server.wait()
        relay.join(5)
        if lacks_data.is_set():
            raise TfmodelsError(f"This TF Serving {LACKS_ICU_DATA}, or --server development.")
        if status:
            raise TfmodelsError(
                f"{command[0]} ended with status {status}; its messages are above. "
                "--server development needs neither it nor a network."
            )
    finally:
        signal.signal(signal.SIGTERM, handler)
        server.terminate()
        try:
            server.wait(10)
        except subprocess.TimeoutExpired:
            server.kill()


def _relay_log(server: subprocess.Popen[bytes], lacks_data: threading.Event) -> None:
    """Copies the server's log to stderr. A server without ICU data is stopped, or it would try for five minutes."""
    with cast(IO[bytes], server.stdout) as log:
        for raw in log:
            print(line := raw.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            if shows_missing_icu_data(line):
                lacks_data.set()
                server.terminate()


def _answers(client: Client) -> bool:
    try:
        return bool(client.metadata)
    except TfmodelsError:
        return False
