"""The container's start script and health check, with a stand-in for TF Serving on PATH."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tfmodels.serving.tf_serving import FLAGS

FILES = Path(__file__).parents[2] / "savedmodels"


class Container:
    def __init__(self, folder):
        self.models, self.config, self.served = folder / "models", folder / "config", folder / "served.config"
        shutil.copytree(FILES, self.config, ignore=lambda _, names: [name for name in names if (FILES / name).is_dir()])
        self.environment = {"MODEL_BASE_PATH": str(self.models), "TMPDIR": str(folder)}
        self.environment["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
        waits = "import json, sys; print(json.dumps(sys.argv[1:]), flush=True); sys.stdin.read()"
        programs = {
            "tensorflow_model_server": f'"{sys.executable}" -c "{waits}" "$@"',
            "sleep": f"{shutil.which('sleep')} 0.05",
        }
        for name, command in programs.items():
            (folder / name).write_text(f"#!/bin/sh\nexec {command}\n")
            (folder / name).chmod(0o755)

    def push(self, *versions):
        for version in versions:
            (self.models / version).mkdir(parents=True)
            (self.models / version / "saved_model.pb").touch()

    def name_in_config(self, *names):
        entries = "".join(f'config {{ name: "{name}" base_path: "{self.models / name}" }} ' for name in names)
        self.configure(entries)

    def configure(self, entries):
        (self.config / "new").write_text(f'# base_path: "/only/a/comment"\nmodel_config_list {{ {entries}}}\n')
        (self.config / "new").replace(self.config / "models.config")

    def run(self, script, *words):
        command = ["bash", self.config / script, *words]
        return subprocess.run(command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    @contextlib.contextmanager
    def started(self, *flags):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = ["bash", self.config / "start.sh", *flags]
        with subprocess.Popen(command, env=self.environment, text=True, start_new_session=True, **pipes) as process:
            try:
                process.flags = json.loads(process.stdout.readline())
                yield process
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def configured(self):
        config = text_format.Parse(self.served.read_text(), ModelServerConfig())
        return {model.name: Path(model.base_path).name for model in config.model_config_list.config}


@pytest.fixture
def container(tmp_path):
    return Container(tmp_path)


def test_the_folders_that_hold_a_model_are_served_as_they_come_and_go(container, wait_for):
    container.push("tickets/3", 'my "odd" one/1', "unfinished/.unfinished-x", "renamed/old", "held/held-2")
    (container.models / "tickets/.versions.json").touch()
    with container.started("--port=1") as server:
        assert container.configured() == {"tickets": "tickets", "my-odd-one": 'my "odd" one'}
        assert server.flags[-len(FLAGS) - 1 :] == [*FLAGS, "--port=1"]
        files = [flag.partition("_file=")[2] for flag in server.flags if "_file=" in flag]
        assert [Path(file).name for file in files if Path(file).is_file()] == [
            f"{name}.config" for name in ("served", "batching", "monitoring")
        ]
        container.push("later/1")
        shutil.rmtree(container.models / "tickets")
        wait_for(lambda: set(container.configured()) == {"later", "my-odd-one"})


def test_a_config_of_ones_own_is_used_and_a_bad_edit_is_not(container):
    container.push("tickets/1", "other/1")
    container.name_in_config("tickets")
    with container.started() as server:
        container.name_in_config("tickets", "typo")
        assert "typo, which holds no version" in server.stderr.readline()
        assert container.configured() == {"tickets": "tickets"}


@pytest.mark.parametrize(("names", "cause"), [([], "holds no model"), (["sample"], "sample, which holds no version")])
def test_with_nothing_to_serve_it_fails_with_the_cause(container, names, cause):
    container.name_in_config(*names)
    result = container.run("start.sh")
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("model_version_policy { specific { versions: 2 } }", "no version 2"),  # which only the other model has
        ("model_version_policy { specific { versions: 4 } }", "no version 4"),  # which is held
        ("model_version_policy: <\n specific: < versions: [3,\n 1] > >", "no version 1"),
        ('version_labels { key: "canary" value: 9 }', "no version 9"),
        ("model_version_policy { specific { } }", "no versions"),
        ("model_version_policy { specific { versions: [] } }", "no versions"),
    ],
)
def test_a_pin_to_a_missing_version_is_refused_while_running_and_at_the_start(container, policy, cause):
    def pin(policy):
        container.configure(
            f'config {{ {policy} name: "tickets" base_path: "{container.models}/tickets" }}\n'
            f'config {{ name: "other" base_path: "{container.models}/other" '
            "model_version_policy { latest { num_versions: 5 } } }"
        )

    container.push("tickets/3", "tickets/11", "tickets/held-4", "other/2")
    pin('model_version_policy { specific { versions: 3 versions: 11 } } version_labels { key: "9" value: 3 }')
    with container.started() as server:
        good = container.served.read_text()
        pin(policy)
        assert cause in server.stderr.readline()
        assert container.served.read_text() == good
    result = container.run("start.sh")
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_it_is_healthy_only_while_every_model_answers(container, toy_server, server_choice, closed_port):
    def status(port, *names):
        container.name_in_config(*names)
        shutil.copy(container.config / "models.config", container.served)
        return container.run("check_health.sh", str(port)).returncode

    port = urllib.parse.urlsplit(toy_server(server_choice).url).port
    assert (status(port, "toy"), status(port, "toy", "absent"), status(closed_port, "toy")) == (0, 1, 1)
