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
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import is_version
from tfmodels.serving.transport import Address, RestTransport

PROGRAM = "tensorflow_model_server"
IMAGE = "tensorflow/serving:2.19.1"
# Later releases are built without the data that tensorflow-text's normalising ops need, and fail with this.
ICU_ERROR = "Could not retrieve ICU"
LACKS_ICU_DATA = f"lacks the Unicode (ICU) data with which an export normalises its texts. Use {IMAGE}"

FLAGS = (  # savedmodels/start.sh passes the same, and gives the reasons.
    "--num_load_threads=4",
    "--load_retry_interval_micros=5000000",
    "--tensorflow_intra_op_parallelism=1",
    "--tensorflow_inter_op_parallelism=-1",
)


@dataclass(frozen=True)
class Plan:
    """What to serve, and where. `path` is absolute: an export folder or one version."""

    path: Path
    name: str
    rest_port: int
    grpc_port: int
    verbose: bool

    @property
    def urls(self) -> list[str]:
        """The model's URLs for `Client` and `predict`: over REST, and over gRPC."""
        return [
            f"http://127.0.0.1:{self.rest_port}/v1/models/{self.name}",
            f"grpc://127.0.0.1:{self.grpc_port}/{self.name}",
        ]


def version_number(folder: Path) -> int:
    """Returns the number under which a version is served: its name, or 1 for a folder that has been renamed."""
    return int(folder.name) if folder.name.isascii() and folder.name.isdigit() else 1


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


def run_program(plan: Plan, on_ready: Callable[[list[str]], None]) -> None:
    """Runs the server from PATH until it, or this process, is stopped."""
    if not shutil.which(PROGRAM):
        raise TfmodelsError(f"--server path cannot start: {PROGRAM} is not on PATH.")
    warn(f"{PROGRAM} listens on every network interface, and asks for no password.")
    with tempfile.TemporaryDirectory() as links:
        # The server takes only a folder of numbered versions, so a single version gets one of its own.
        Path(links, str(version_number(plan.path))).symlink_to(plan.path)
        base = links if is_version(plan.path) else str(plan.path)
        _supervise([PROGRAM, *_server_flags(plan, base)], plan, on_ready)


def run_image(plan: Plan, on_ready: Callable[[list[str]], None]) -> None:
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
    return [*ports, *FLAGS, f"--model_name={plan.name}", f"--model_base_path={base}"]


def _supervise(command: list[str], plan: Plan, on_ready: Callable[[list[str]], None]) -> None:
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0" if plan.verbose else "1"}
    server = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    threading.Thread(target=_await_answer, args=(server, plan.urls, on_ready), daemon=True).start()
    # Python's own way with SIGTERM is to end at once, which would leave the server running.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        for raw in cast(IO[bytes], server.stdout):
            print(line := raw.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            if ICU_ERROR in line:
                raise TfmodelsError(f"This TF Serving {LACKS_ICU_DATA}, or --server development.")
        if status := server.wait():
            raise TfmodelsError(
                f"{command[0]} ended with status {status}; its messages are above. "
                "--server development needs neither it nor a network."
            )
    finally:
        signal.signal(signal.SIGTERM, handler)
        server.terminate()
        try:
            server.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            server.kill()


def _await_answer(server: subprocess.Popen[bytes], urls: list[str], on_ready: Callable[[list[str]], None]) -> None:
    with contextlib.closing(RestTransport(Address.parse(urls[0]), timeout=2)) as transport:
        while server.poll() is None:
            with contextlib.suppress(TfmodelsError):
                transport.describe()
                on_ready(urls)
                return
            time.sleep(0.2)
