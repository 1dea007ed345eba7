"""Training in real processes: on replicas, on workers, and stopped and resumed."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf

from tfmodels import train
from tfmodels.exports.loading import ServedModel


@pytest.fixture(scope="module")
def flags(tiny):
    settings = tiny | {"epochs": 12, "patience": 99, "max_norm": 3}
    return lambda folder: [
        *(f"--set={name}={value}" for name, value in settings.items()),
        *("--run-dir", str(folder / "run"), "--export-dir", str(folder / "model")),
    ]


@pytest.fixture(scope="module")
def answers(sample):
    return lambda folder: ServedModel(folder / "model").run(sample[0][::4])["probabilities"]


@pytest.fixture(scope="module")
def unbroken(flags, answers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert train.main(flags(folder)) == 0
    return answers(folder)


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def launch(arguments, **environment):
            command = [sys.executable, "-m", "tfmodels.train", *arguments]
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | environment, **options))
            stack.callback(process.kill)
            return process

        yield launch


def finish(process, status=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output


def wait_for_checkpoint(folder, process):
    path = folder / "run/checkpoints/training.npz"
    before, deadline = path.exists() and path.stat().st_mtime_ns, time.monotonic() + 300
    while (path.exists() and path.stat().st_mtime_ns) == before:
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_two_replicas_match_one(flags, start, answers, unbroken, tmp_path):
    output = finish(start([*flags(tmp_path), "--devices", "2"]))
    assert "tensorflow" not in output.lower()
    np.testing.assert_allclose(answers(tmp_path), unbroken, atol=0.01)


def test_a_run_that_is_interrupted_and_killed_ends_the_same(flags, start, answers, unbroken, tmp_path):
    process = start(flags(tmp_path))
    wait_for_checkpoint(tmp_path, process)
    process.send_signal(signal.SIGINT)
    assert "--resume" in finish(process, 130)

    process = start([*flags(tmp_path), "--resume"])
    wait_for_checkpoint(tmp_path, process)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert not (tmp_path / "model").exists()

    assert train.main(["--resume", "--run-dir", str(tmp_path / "run")]) == 0  # the other flags come from there
    np.testing.assert_array_equal(answers(tmp_path), unbroken)


def test_two_workers_survive_the_loss_of_one(flags, start, tmp_path):
    def start_workers(*extra):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other)]}
        configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
        return [start([*flags(tmp_path), *extra], TF_CONFIG=config) for config in configs]

    chief, worker = start_workers()
    wait_for_checkpoint(tmp_path, chief)
    worker.kill()
    assert "--resume" in finish(chief, 2)
    epochs_done = len(json.loads(str(np.load(tmp_path / "run/checkpoints/training.npz")["history"])))

    chief, worker = start_workers("--resume")
    assert f" {13 * epochs_done}/156" in finish(chief)
    assert "Model" not in finish(worker)
    assert [path.name for path in (tmp_path / "model").glob("[0-9]*")] == ["1"]
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test"]["accuracy"] > 0.4


def test_the_run_folder_may_be_on_another_file_system(flags, answers, unbroken, tmp_path):
    assert train.main([*flags(tmp_path), "--run-dir", "ram://run"]) == 0
    assert {"config.json", "metrics.json", "report.html"} <= set(tf.io.gfile.listdir("ram://run"))
    np.testing.assert_array_equal(answers(tmp_path), unbroken)
