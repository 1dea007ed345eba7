"""The serve command's choice of server. PATH holds only stand-ins, so no real Docker engine is ever asked."""

import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from tfmodels import serve
from tfmodels.serving import Client
from tfmodels.serving.tf_serving import IMAGE

# Notes how it was called, then answers in the real server's place.
STAND_IN = """
import json, os, pathlib, sys
if sys.argv[1] == "version":
    print(os.environ["ENGINE"])
    sys.exit(not os.environ["ENGINE"])
flags = dict(word[2:].split("=", 1) for word in sys.argv if word.startswith("--") and "=" in word)
pathlib.Path(sys.argv[0]).with_name("call.json").write_text(json.dumps([os.getpid(), sys.argv[1:]]))
model = os.environ.get("MOUNTED", flags["model_base_path"])
arguments = ["--server", "development", "--port", flags["rest_api_port"], "--name", flags["model_name"]]
os.execv(sys.executable, [sys.executable, "-m", "tfmodels.serve", model, *arguments])
"""


@pytest.fixture
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def version(written, tmp_path):
    return shutil.copytree(written(), tmp_path / 'my "toy", model' / "7")


def install(program, source=STAND_IN):
    program.with_suffix(".py").write_text(source)
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"\n')
    program.chmod(0o755)


def test_plain_serve_passes_over_the_program_on_path_and_ends_on_ctrl_c(programs, version, start_server):
    install(programs / "tensorflow_model_server")
    install(programs / "docker")
    with start_server(version, ENGINE="") as server, Client(server.url) as client:
        assert server.url.endswith("/v1/models/my-toy-model")
        assert client.metadata["version"] == 7
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 130
    warning, _, last = server.log.read_text().splitlines()
    assert "development server (REST only, for this machine only), because no Docker engine answers" in warning
    assert not (programs / "call.json").exists()
    assert last == "Interrupted."


def test_the_program_on_path_serves_one_version_and_stops_with_the_command(programs, version, start_server):
    install(programs / "tensorflow_model_server")
    shutil.copytree(version, version.with_name("8"))
    with start_server(version, "--server", "path", "--name", "toy") as server, Client(server.url) as client:
        assert client.metadata["version"] == 7
        assert server.process.stdout.readline().startswith("grpc://127.0.0.1:")
    assert "every network interface" in server.log.read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(json.loads((programs / "call.json").read_text())[0], 0)


def test_docker_gets_a_read_only_mount_and_loopback_ports(programs, version, start_server):
    install(programs / "docker")
    with start_server(version, "--name", "toy", ENGINE="linux/amd64", MOUNTED=str(version)):
        _, words = json.loads((programs / "call.json").read_text())
    (mount,) = csv.reader([words[words.index("--mount") + 1]])
    assert mount == ["type=bind", f"source={version}", "target=/models/toy/7", "readonly"]
    assert [words[at + 1][:10] for at, word in enumerate(words) if word == "--publish"] == ["127.0.0.1:"] * 2
    assert "--model_base_path=/models/toy" in words[words.index(IMAGE) :]


def test_a_real_server_that_fails_is_reported(programs, version, capfd):
    install(programs / "tensorflow_model_server", "raise SystemExit(3)")
    assert serve.main([str(version), "--port", "0", "--server", "path"]) == 2
    assert "tensorflow_model_server ended with status 3" in capfd.readouterr().err


def test_a_later_server_is_stopped_when_it_cannot_normalise(programs, version, capfd):
    source = """
import sys, time
print("Loading servable failed: U_FILE_ACCESS_ERROR: Could not retrieve ICU NFKC_CaseFold normalizer", file=sys.stderr)
time.sleep(300)
"""
    install(programs / "tensorflow_model_server", source)
    assert serve.main([str(version), "--port", "0", "--server", "path"]) == 2
    *_, log, error = capfd.readouterr().err.splitlines()
    assert log.startswith("Loading servable failed")
    assert error.startswith("error: This TF Serving lacks")
    assert IMAGE in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--server", "docker"], "no official image for linux/arm64"),
        (["--server", "path", "--port", "0"], "not on PATH"),
        (["--name", "a/b"], "--name may hold"),
        (["--port", "70000"], "--port must be"),
        ([], "Choose another with --port"),
    ],
)
def test_bad_flags_exit_with_2(programs, version, flags, message, capsys, monkeypatch):
    install(programs / "docker")
    monkeypatch.setenv("ENGINE", "linux/arm64")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert serve.main([str(version), "--port", str(taken.getsockname()[1]), *flags]) == 2
    assert message in capsys.readouterr().err


def test_help_and_the_rest_client_import_nothing_slow():
    program = (
        "import sys, tfmodels.serve; assert 'numpy' not in sys.modules;"
        "from tfmodels.serving import Client; assert 'tensorflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
