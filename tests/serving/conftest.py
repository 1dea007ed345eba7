import contextlib
import os
import shutil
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
    """The real server if it is on PATH. Docker downloads an image, so it must be asked for."""
    return os.environ.get("TFMODELS_TEST_SERVER") or (
        "path" if shutil.which("tensorflow_model_server") else "development"
    )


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
