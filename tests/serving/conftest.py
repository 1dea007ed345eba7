import contextlib
import functools
import os
import shutil
import socket
import subprocess
import sys
import time
import types

import pytest


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    return wait


@pytest.fixture(scope="session")
def server_choice():
    """TF Serving must be asked for: "docker" downloads an image, and "path" listens on every network interface."""
    return os.environ.get("TFMODELS_TEST_SERVER") or "development"


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Returns a context manager that runs the serve command on a free port."""

    @contextlib.contextmanager
    def start(model, *flags, **environment):
        log = tmp_path_factory.mktemp("server") / "stderr.txt"
        command = [sys.executable, "-m", "tfmodels.serve", str(model), "--port", "0", *flags]
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=stderr, text=True, env={**os.environ, **environment}
            ) as process,
        ):
            try:
                url = process.stdout.readline().strip()
                assert url.startswith("http://127.0.0.1:"), log.read_text()
                yield types.SimpleNamespace(url=url, process=process, log=log)
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def toy_server(written, start_server, tmp_path_factory):
    """Returns the running server of a given choice, for version 1 of the model "toy". Tests must not change it."""
    export_dir = shutil.copytree(written(), tmp_path_factory.mktemp("exports") / "toy" / "1").parent
    export_dir.joinpath("1").chmod(0o755)
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda choice: stack.enter_context(start_server(export_dir, "--server", choice)))


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
